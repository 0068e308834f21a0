name: Potts model
description: The sum over all q-colourings of exp(beta * (edges with equal ends + field * vertices of colour 0)).
params:
  graph: null
  q: null
  beta: null
  field: 0
require:
  q must be a whole number of colours, 1 or more: q == int(q) and q >= 1
state:
  variables:
    - x[v] in range(int(q)) for v in graph.nodes
weight:
  coupling: exp(beta * (x[u] == x[v])) for u, v in graph.edges
  field: exp(beta * field * (x[v] == 0)) for v in graph.nodes if field != 0
