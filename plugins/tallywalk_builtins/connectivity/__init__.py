"""The factors `connected` and `connected_vertices`."""
