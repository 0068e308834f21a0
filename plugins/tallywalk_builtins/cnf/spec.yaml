name: Models of a CNF formula
description: The sum, over the assignments that satisfy every clause, of the product of their literals' weights.
params:
  formula: null
require:
  formula must be read from a CNF file: formula.variables >= 0 and len(formula.clauses) >= 0
state:
  variables:
    - x[i] in [0, 1] for i in range(1, formula.variables + 1)
  constraints:
    clauses: any(x[abs(l)] == (l > 0) for l in clause) for clause in formula.clauses
    parities: sum(x[abs(l)] == (l > 0) for l in parity) % 2 == 1 for parity in formula.parities
  count_over: "[x[i] for i in formula.shown] if formula.is_projected else None"
weight:
  literals: formula.weights[i][1] if x[i] else formula.weights[i][0] for i in formula.weights
  multiplier: k for k in [formula.multiplier] if k != 1
