# A Bayesian network in BIF, whose evidence is given by the names of its variables and states.
name: The chance that the alarm rings
problem: bif
params:
  model: {file: data/burglary.bif}
  evidence: {alarm: ringing}
expect: 0.01 * (0.1 * 0.95 + 0.9 * 0.9) + 0.99 * (0.1 * 0.2 + 0.9 * 0.001)
