# Z is the sum, over all assignments that meet every constraint, of the product of the weights.
# Try:  tallywalk check FILE,  tallywalk explain FILE,  tallywalk count FILE --set lam=2
name: Independent sets of a grid

# Inputs. Text is an expression, and may use the params above it.
params:
  n: 6
  G: grid_2d_graph(n, n)  # or read one:  G: {file: graph.col}
  lam: 1

state:
  # A trailing `for` makes one variable, constraint, weight or move for each binding.
  variables:
    - x[v] in [0, 1] for v in G.nodes
  constraints:
    independent: x[u] + x[v] <= 1 for u, v in G.edges

# Leave this out for a plain count.
weight:
  activity: lam ** x[v] for v in G.nodes

# Averages to report with Z.
observables:
  size: sum(x[v] for v in G.nodes)

# The compiler chooses the rest, unless you do.
# proposal:
#   chain: metropolis  # or gibbs
#   moves:
#     - resample: x[v] for v in G.nodes
#     - swap: (x[u], x[v]) for u, v in G.edges
# reduction:
#   kind: add_constraints  # or add_variables, pin, anneal, vary, auto
# accuracy: {epsilon: 0.05, delta: 0.05}

# For `tallywalk batch`: a known answer to check, or params to sweep.
# expect: 5598861
# sweep: {lam: [0.5, 1, 2]}
