# Fill a square so that each symbol occurs once in every row and once in every column.
name: Latin squares of order 7
params:
  n: 7
state:
  variables: cell[r, c] in range(n) for r in range(n) for c in range(n)
  constraints:
    rows: all_different([cell[r, c] for c in range(n)]) for r in range(n)
    columns: all_different([cell[r, c] for r in range(n)]) for c in range(n)
# Published as sequence A002860 of the OEIS.
expect: 61479419904000
