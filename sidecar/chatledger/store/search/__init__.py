"""The full-text index, and the search that runs on it."""
