# Plain Monte Carlo fails on a rare event. About 1 in 10^16 subsets of 600 items have at most 200 members, so no guess
# fits. The answer is `inconclusive`, with an upper bound, and never 0. rare_by_chain.yaml counts the same set.
name: Small subsets, by guessing
problem: knapsack
params:
  weights: "[1] * 600"
  capacity: 200
estimator: {kind: naive, samples: 100000}
expect: inconclusive
