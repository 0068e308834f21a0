# A tiling by dominoes pairs each square with a neighbour, so it is a perfect matching of the grid.
name: Domino tilings of a 10 x 10 board
problem: matchings
params:
  graph: grid_2d_graph(10, 10)
  perfect: true
# Kasteleyn's product of 4 cos^2(pi j / 11) + 4 cos^2(pi k / 11), over j and k from 1 to 5.
expect: 258584046368
