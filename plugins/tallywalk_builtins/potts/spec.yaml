name: Potts model
description: The sum over all q-colourings of exp(beta * (edges with equal ends + field * vertices of colour 0)).
params:
  graph: null
  q: null
  beta: null
  field: 0
require:
  graph must be a graph, such as cycle_graph(5), graph(EDGES) or a graph file: len(graph.nodes) >= 0
  graph is directed and has edges both ways, which could count once or twice; make it undirected: >-
    not graph.is_directed() or all(u == v or (v, u) not in graph.edges for u, v in graph.edges())
  q must be a whole number of colours, 1 or more: q == int(q) and q >= 1
  beta must be a finite number: abs(beta) < 1e308
  field must be a finite number: abs(field) < 1e308
state:
  variables:
    - x[v] in range(int(q)) for v in graph.nodes
weight:
  coupling: exp(beta * (x[u] == x[v])) for u, v in graph.edges()
  field: exp(beta * field * (x[v] == 0)) for v in graph.nodes if field != 0
