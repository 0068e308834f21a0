# A Bayesian network: rain (variable 0) sways the sprinkler (1), and both wet the grass (2).
# Z is the chance of the evidence, and an observable's mean is its mean given the evidence.
name: The chance of wet grass
problem: uai
params:
  model: {file: data/wet_grass.uai}
  evidence: [[2, 1]]
observables:
  rain: x[0]
# The four cases of rain and sprinkler, written out.
expect: 0.7 * (0.5 * 0.02 + 0.5 * 0.85) + 0.3 * (0.95 * 0.75 + 0.05 * 0.99)
