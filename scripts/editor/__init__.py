"""A throw-away VS Code (code-server) with a scripted model, for the tests and for trying things."""
