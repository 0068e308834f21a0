"""From a Ladder to an answer, ratio by ratio: pooled particles, `independent`, `naive` and curves."""
