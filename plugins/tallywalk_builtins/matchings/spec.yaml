name: Matchings
description: The sum of activity ** size over the sets of edges that cover each vertex at most once, or once if perfect.
params:
  graph: null
  activity: 1
  perfect: false
require:
  graph must be a graph, such as cycle_graph(5), graph(EDGES) or a graph file: len(graph.nodes) >= 0
  graph is directed and has edges both ways, which could count once or twice; make it undirected: >-
    not graph.is_directed() or all(u == v or (v, u) not in graph.edges for u, v in graph.edges())
  graph has a self-loop, which could cover its vertex once or twice; remove it: not graph.has_loops()
  activity must be a number, 0 or more: activity >= 0
  perfect must be true or false: perfect in [0, 1]
state:
  variables:
    - x[e] in [0, 1] for e in graph.edges
  constraints:
    disjoint: sum(x[e] for e in graph.incident(v)) <= 1 for v in graph.nodes if not perfect
    perfect: sum(x[e] for e in graph.incident(v)) == 1 for v in graph.nodes if perfect
weight:
  activity: activity ** x[e] for e in graph.edges
