# The compiler chooses the reduction and the moves.
name: Trp-cage on the square lattice
problem: polymer
params:
  pattern: hp_pattern("NLYIQWLKDGGPSSGRPPPS")
  beta: 0.5
# The numbers of folds with 0, 1, 2, ... contacts come from listing them all.
expect: >-
  sum(folds * exp(beta * contacts) for contacts, folds in
  enumerate([152398468, 118690632, 47331976, 12966320, 3075184, 564096, 80928, 8432, 584]))
