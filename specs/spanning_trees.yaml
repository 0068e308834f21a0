# A tree on n vertices is a set of n - 1 edges that connects them.
name: Trees on 9 labelled vertices
params:
  n: 9
  G: complete_graph(n)
state:
  variables: used[e] in [0, 1] for e in G.edges
  constraints:
    size: sum(used) == n - 1
    joined: connected(G, [e for e in G.edges if used[e]])
# Cayley's formula.
expect: n ** (n - 2)
