name: Knapsack solutions
description: The sets of items whose total weight is at most the capacity.
params:
  weights: null
  capacity: null
require:
  weights must be a list of finite numbers: all(abs(weights[i]) < 1e308 for i in range(len(weights)))
  capacity must be a number: abs(capacity) >= 0
state:
  variables:
    - x[i] in [0, 1] for i in range(len(weights))
  constraints:
    fits: sum(weights[i] * x[i] for i in range(len(weights))) <= capacity
