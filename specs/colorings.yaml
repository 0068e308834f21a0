# Colour a 10 x 10 grid with 5 colours so that neighbours differ. There are about 10^53 ways, far too many to list.
# Try:  tallywalk count specs/colorings.yaml --set q=6
name: 5-colourings of a 10 x 10 grid
problem: colorings
params:
  graph: grid_2d_graph(10, 10)
  q: 5
# From a transfer matrix over the 5^10 colourings of a row.
expect: {log_z: 122.041551226}
