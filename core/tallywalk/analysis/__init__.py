"""Looking at a chain and its target: samples, diagnoses, optima and pictures."""
