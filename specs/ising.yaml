# The Ising model is the Potts model with two colours. It orders near beta = 0.88, where the energy's variance peaks.
# Try:  tallywalk count specs/ising.yaml --curve beta --plot ising.png
name: Ising model on an 8 x 8 torus
problem: potts
params:
  graph: grid_2d_graph(8, 8, periodic=True)
  q: 2
  beta: 1.2
observables:
  energy: -sum(x[u] == x[v] for u, v in graph.edges)
  magnetisation: abs(sum(2 * x[v] - 1 for v in graph.nodes))
# The trace of the 8th power of the 256 x 256 transfer matrix.
expect: {log_z: 154.941648858}
