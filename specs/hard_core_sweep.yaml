# A sweep: `tallywalk batch` runs all six combinations, checks each, and plots them in its report.
name: Hard-core gas on a ring
problem: independent_sets
params:
  n: 50
  graph: cycle_graph(n)
  fugacity: 1
sweep:
  n: [50, 200]
  fugacity: [0.5, 1, 2]
# The trace of the nth power of the 2 x 2 transfer matrix, by its eigenvalues.
expect: sum(((1 + sign * sqrt(1 + 4 * fugacity)) / 2) ** n for sign in [1, -1])
