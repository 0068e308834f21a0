"""From replicas to an answer: running them, choosing among routes, the interval, and the cross-checks."""
