name: Lattice polymer
description: The sum of exp(beta * contacts) over the self-avoiding walks on the square lattice, from a fixed origin.
params:
  pattern: null  # a letter for each bead: H sticks to H, and P sticks to nothing
  beta: 1
require:
  pattern must have two or more letters, each H or P: len(pattern) >= 2 and all(bead in ["H", "P"] for bead in pattern)
state:
  variables: step[i] in ["E", "N", "W", "S"] for i in range(len(pattern) - 1)
  initial: step[i] == "E" for i in range(len(pattern) - 1)
weight:
  chain: self_avoiding(step, [bead == "H" for bead in pattern], beta)
