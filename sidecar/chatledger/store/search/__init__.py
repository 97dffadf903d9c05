"""The full-text index, and the search that ranks its candidates."""
