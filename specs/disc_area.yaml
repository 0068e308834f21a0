# An area by lattice points. Each point in the unit disc stands for a square of side 1 / r, so Z is close to pi.
name: Area of a disc
params:
  r: 200
state:
  variables:
    - x in range(-r, r + 1)
    - y in range(-r, r + 1)
  constraints: x ** 2 + y ** 2 <= r ** 2
weight: 1 / r ** 2
# The points counted a column at a time.
expect: sum(2 * int(sqrt(r ** 2 - a ** 2)) + 1 for a in range(-r, r + 1)) / r ** 2
