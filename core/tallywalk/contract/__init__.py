"""The contract with plugins: the hooks, the objects that they supply, and the registry of those installed."""
