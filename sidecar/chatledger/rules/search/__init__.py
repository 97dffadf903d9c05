"""How a query is parsed, and how text is cut into words."""
