# All seven hooks at once: a reader, a function, a problem with its factor, a move, a reduction and an engine.
name: Chignolin on the square lattice
problem: polymer
params:
  protein: {file: chignolin.fasta}
  pattern: hp_pattern(protein)
  beta: 0.5
proposal:
  chain: metropolis
  moves: [pivot]
reduction: {kind: release, forces: 4}
accuracy: {epsilon: 0.1}
# The numbers of folds with 0, 1, 2, ... contacts come from listing them all.
expect: sum(folds * exp(beta * contacts) for contacts, folds in enumerate([8980, 5792, 1328, 144, 24]))
