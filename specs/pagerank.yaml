# A surfer follows a random link, or else jumps to any page. A page's rank is its stationary chance.
# Try:  tallywalk diagnose specs/pagerank.yaml
name: PageRank
params:
  G: graph([(0, 1), (0, 2), (1, 2), (2, 0), (3, 2), (3, 4), (4, 2), (4, 5)], directed=True)
  damping: 0.85
  # A page with no links leads everywhere.
  links: "{u: [v for _, v in G.out_edges(u)] or G.nodes for u in G.nodes}"
state:
  variables: page in G.nodes
proposal:
  chain: plain
  moves:
    - rewrite: page
      as: u
      to: "{v: damping * (v in links[u]) / len(links[u]) + (1 - damping) / len(G.nodes) for v in G.nodes}"
