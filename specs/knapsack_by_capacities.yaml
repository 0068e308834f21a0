# The classic construction for the knapsack, in full. The capacity climbs through the sums of the lightest items, so
# each stage holds at least 1 / (n + 1) of the next one's packings. The lazy bit-flip chain measures each share.
name: Knapsack packings, a capacity at a time
params:
  sizes: [4, 17, 9, 2, 13, 6, 11, 1, 15, 8]
  capacity: 38
  n: len(sizes)
state:
  variables: packed[i] in [0, 1] for i in range(n)
  constraints: sum(size * packed[i] for i, size in enumerate(sizes)) <= capacity
  initial: packed[i] == 0 for i in range(n)
proposal:
  chain: metropolis
  lazy: 0.5
  moves:
    - resample: packed[i] for i in range(n)
reduction:
  kind: vary
  param: capacity
  values: "[0] + [total for total in accumulate(sorted(sizes)) if total < capacity] + [capacity]"
  base: 1  # at capacity 0, only the empty knapsack
estimator: {kind: independent, samples: 40000}
# By dynamic programming over the total size.
expect: 402
