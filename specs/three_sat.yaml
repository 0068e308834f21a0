# A DIMACS file may also stand in for the spec:  tallywalk count specs/data/three_sat.cnf
name: Models of a random 3-SAT formula
problem: cnf
params:
  formula: {file: data/three_sat.cnf}
# By splitting on one literal after another, as in DPLL.
expect: 13761
