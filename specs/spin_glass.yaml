# Each sample of the disorder is a seed. Averaging ln Z over them gives the quenched free energy.
# Try:  tallywalk batch specs/spin_glass.yaml --out glass --average sample
name: A Gaussian spin glass
params:
  G: cycle_graph(40)
  beta: 1
  sample: 1
  J: normal(0, 1, G.edges, seed=sample)
state:
  variables: s[v] in [-1, 1] for v in G.nodes
weight: exp(beta * J[u, v] * s[u] * s[v]) for u, v in G.edges
observables:
  energy: -sum(J[u, v] * s[u] * s[v] for u, v in G.edges)
derived:
  heat: beta ** 2 * variance(energy) / len(G.nodes)
sweep:
  beta: [0.5, 1, 2]
  sample: range(8)
# On a ring, by its transfer matrices.
expect: prod(2 * cosh(beta * J[e]) for e in G.edges) + prod(2 * sinh(beta * J[e]) for e in G.edges)
