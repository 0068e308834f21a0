# One queen in each row, with no two on a column or a diagonal.
name: Fourteen queens
params:
  n: 14
state:
  variables: column[row] in range(n) for row in range(n)
  constraints:
    columns: all_different(column)
    rising: all_different([column[row] + row for row in range(n)])
    falling: all_different([column[row] - row for row in range(n)])
# Published as sequence A000170 of the OEIS.
expect: 365596
