# Shuffle by swapping two neighbouring cards. How many swaps does it take?
# Try:  tallywalk diagnose specs/card_shuffle.yaml
# Each swap flips the order's parity, so with --set rest=0 the chain has period 2 and never mixes.
name: Shuffling by adjacent swaps
params:
  cards: 5
  rest: 0.5
state:
  variables: deck[i] in range(cards) for i in range(cards)
  constraints: all_different(deck)
  initial: deck[i] == i for i in range(cards)
proposal:
  chain: metropolis
  lazy: rest
  moves:
    - swap: (deck[i], deck[i + 1]) for i in range(cards - 1)
# Every order of the deck.
expect: factorial(cards)
