name: Proper colourings
description: The ways to give each vertex one of q colours so that the ends of every edge differ.
params:
  graph: null
  q: null
require:
  graph must be a graph, such as cycle_graph(5), graph(EDGES) or a graph file: len(graph.nodes) >= 0
  q must be a whole number of colours, 0 or more: q == int(q) and q >= 0
state:
  variables:
    - x[v] in range(int(q)) for v in graph.nodes
  constraints:
    proper: x[u] != x[v] for u, v in graph.edges()
