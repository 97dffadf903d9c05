"""How a query is parsed, what of a turn is searched, and how hits are ordered and shown."""
