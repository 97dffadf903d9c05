"""Says what a call of an agent's built-in tool did: its action, its subject and its changes."""
