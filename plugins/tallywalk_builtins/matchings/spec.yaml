name: Matchings
description: The sum of activity ** size over the sets of edges that cover each vertex at most once, or once if perfect.
params:
  graph: null
  activity: 1
  perfect: false
require:
  activity must not be negative: activity >= 0
  perfect must be true or false: perfect in [0, 1]
state:
  variables:
    - x[e] in [0, 1] for e in graph.edges
  constraints:
    disjoint: sum(x[e] for e in graph.incident(v)) <= 1 for v in graph.nodes if not perfect
    perfect: sum(x[e] for e in graph.incident(v)) == 1 for v in graph.nodes if perfect
weight:
  activity: activity ** x[e] for e in graph.edges
