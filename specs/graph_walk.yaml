# The state is one vertex, and a move steps to a random neighbour. Weighted by degree, every step is accepted, so this
# is the simple random walk. The bridge between the two cliques slows it down.
# Try:  tallywalk diagnose specs/graph_walk.yaml --plot walk.png
name: Random walk on a barbell
params:
  G: barbell_graph(5, 2)
state:
  variables: here in G.nodes
weight: G.degree(here)
proposal:
  chain: metropolis
  lazy: 0.5
  moves:
    - rewrite: here
      as: v
      to: u for u in G.neighbors(v)
# The degrees add up to twice the number of edges.
expect: 2 * len(G.edges)
