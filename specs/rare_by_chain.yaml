# The set that rare_by_guessing.yaml cannot find. A chain that redraws one item at a time gets there as the constraint
# tightens by degrees.
name: Small subsets, by a chain
problem: knapsack
params:
  weights: "[1] * 600"
  capacity: 200
proposal:
  chain: gibbs
  moves:
    - resample: x[i] for i in range(len(weights))
reduction: anneal
accuracy: {epsilon: 0.1}
# The weights are all 1, so this is a sum of binomial coefficients.
expect: sum(comb(len(weights), k) for k in range(capacity + 1))
