name: Knapsack solutions
description: The sets of items whose total weight is at most the capacity.
params:
  weights: null
  capacity: null
state:
  variables:
    - x[i] in [0, 1] for i in range(len(weights))
  constraints:
    fits: sum(weights[i] * x[i] for i in range(len(weights))) <= capacity
