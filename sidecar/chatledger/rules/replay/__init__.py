"""How a stored turn becomes the messages of a model call, or a fork."""
