"""Model counting: the spec, and the reader of DIMACS CNF."""
