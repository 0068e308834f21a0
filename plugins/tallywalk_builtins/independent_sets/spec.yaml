name: Independent sets
description: The sum of fugacity ** size over the sets of vertices that hold no edge.
params:
  graph: null
  fugacity: 1
require:
  fugacity must not be negative: fugacity >= 0
state:
  variables:
    - x[v] in [0, 1] for v in graph.nodes
  constraints:
    independent: x[u] + x[v] <= 1 for u, v in graph.edges
weight:
  fugacity: fugacity ** x[v] for v in graph.nodes
