# With no sticky beads, Z counts self-avoiding walks.
name: Self-avoiding walks of 39 steps
problem: polymer
params:
  beads: 40
  pattern: "['P'] * beads"
# Published as sequence A001411 of the OEIS.
expect: 113101676587853932
