"""Forward reductions, unbiased whether or not a chain mixes. Each is a Route, which yields a Schedule."""
