# A chain given by its matrix: row i has the chances of tomorrow's weather when today's is i.
# Try:  tallywalk diagnose specs/weather_chain.yaml
name: The weather, as a Markov chain
params:
  kinds: [sun, cloud, rain]
  P:
    - [0.7, 0.2, 0.1]
    - [0.3, 0.4, 0.3]
    - [0.0, 0.5, 0.5]
  row: "{kind: dict(zip(kinds, chances)) for kind, chances in zip(kinds, P)}"
state:
  variables: today in kinds
  initial: today == "rain"
proposal:
  chain: plain
  moves:
    - rewrite: today
      as: kind
      to: row[kind]
