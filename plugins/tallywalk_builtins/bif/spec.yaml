name: Probability of evidence in a Bayesian network
description: The sum, over the states that agree with the evidence, of the product of all conditional probabilities.
params:
  model: null
  evidence: {data: {}}
require:
  model must be read from a BIF file: len(model.states) >= 0 and len(model.factors) >= 0
  evidence must be a mapping from variables of the network to their states: all(v in model.states and [evidence[v]] for v in evidence)
  the evidence names a state that its variable lacks; states are text, so put "True" or "0" in quotes: >-
    all(evidence[v] in model.states[v] for v in evidence)
state:
  variables:
    - x[v] in model.states[v] for v in model.states
  constraints:
    evidence: x[v] == evidence[v] for v in evidence
weight:
  factors: f.table[tuple(model.positions[v][x[v]] for v in f.scope)] for f in model.factors
