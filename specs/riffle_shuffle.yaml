# From a sorted deck, all orders with the same number of rising sequences are equally likely after each riffle (Bayer
# and Diaconis 1992). So that number is a chain, as far from its stationary law as the deck is from uniform.
# Try:  tallywalk diagnose specs/riffle_shuffle.yaml
# From the start, the distance is 0.334 after seven shuffles. The lumping does not hold from other decks.
name: The riffle shuffle, by rising sequences
params:
  n: 52
  # The orders with d + 1 rising sequences: the Eulerian numbers.
  orders: "[sum((-1) ** k * comb(n + 1, k) * (d + 1 - k) ** n for k in range(d + 1)) for d in range(n)]"
state:
  variables: rising in range(1, n + 1)
  initial: rising == 1
proposal:
  chain: plain
  moves:
    # The time reversal, under the Eulerian law, of the carries in adding n binary numbers (Holte 1997).
    - rewrite: rising
      as: r
      to: "{s: orders[s - 1] * comb(n + 1, 2 * r - s) for s in range(1, n + 1) if 2 * r >= s}"
