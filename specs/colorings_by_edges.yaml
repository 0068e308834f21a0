# The classic construction for colourings, in full. With no edges there are q^|V| of them. Each edge keeps some share of
# the colourings so far, and Gibbs sampling measures that share. With q above twice the largest degree, it mixes fast.
name: Colourings of a prism, an edge at a time
params:
  n: 5
  G: circular_ladder_graph(n)
  q: 7
state:
  variables: colour[v] in range(q) for v in G.nodes
  constraints: colour[u] != colour[v] for u, v in G.edges
proposal:
  chain: gibbs
  moves:
    - resample: colour[v] for v in G.nodes
reduction:
  kind: add_constraints
  order: sorted(G.edges)
estimator: {kind: independent, samples: 8000}
# The prism's chromatic polynomial.
expect: (q ** 2 - 3 * q + 3) ** n + (q - 1) * ((3 - q) ** n + (1 - q) ** n) + q ** 2 - 3 * q + 1
