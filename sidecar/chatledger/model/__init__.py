"""Records and errors. Imports nothing else of ours."""
