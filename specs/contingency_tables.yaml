# Tables of counts with given row and column totals. No single cell can change alone, so the move adds +1, -1, -1, +1
# to the corners of a rectangle.
name: Contingency tables, 4 x 4
params:
  rows: [6, 9, 11, 14]
  columns: [5, 8, 12, 15]
  R: range(len(rows))
  C: range(len(columns))
state:
  variables: cell[r, c] in range(min(rows[r], columns[c]) + 1) for r in R for c in C
  constraints:
    rows: sum(cell[r, c] for c in C) == rows[r] for r in R
    columns: sum(cell[r, c] for r in R) == columns[c] for c in C
proposal:
  moves:
    - rewrite: >-
        (cell[top, left], cell[top, right], cell[bottom, left], cell[bottom, right])
        for top, bottom in combinations(R, 2) for left, right in combinations(C, 2)
      as: nw, ne, sw, se
      to: (nw + d, ne - d, sw - d, se + d) for d in [1, -1]
# By dynamic programming over the column totals that remain after each row.
expect: 1406817
