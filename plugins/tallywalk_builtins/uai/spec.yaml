name: Partition function of a graphical model
description: The sum, over the assignments that agree with the evidence, of the product of all factors.
params:
  model: null
  evidence: {data: []}
require:
  model must be read from a UAI file: len(model.sizes) >= 0 and len(model.factors) >= 0
  evidence must be pairs of whole numbers, a variable and its value: all(i % 1 == value % 1 == 0 for i, value in evidence)
  the evidence names a variable that is out of range for the model: all(0 <= i < len(model.sizes) for i, value in evidence)
  the evidence gives a value that is out of range for its variable: all(0 <= value < model.sizes[i] for i, value in evidence)
state:
  variables:
    - x[i] in range(model.sizes[i]) for i in range(len(model.sizes))
  constraints:
    evidence: x[i] == value for i, value in evidence
weight:
  factors: f.table[tuple(x[v] for v in f.scope)] for f in model.factors
