name: Independent sets
description: The sum of fugacity ** size over the sets of vertices that hold no edge.
params:
  graph: null
  fugacity: 1
require:
  graph must be a graph, such as cycle_graph(5), graph(EDGES) or a graph file: len(graph.nodes) >= 0
  fugacity must be a number, 0 or more: fugacity >= 0
state:
  variables:
    - x[v] in [0, 1] for v in graph.nodes
  constraints:
    independent: x[u] + x[v] <= 1 for u, v in graph.edges()
weight:
  fugacity: fugacity ** x[v] for v in graph.nodes
