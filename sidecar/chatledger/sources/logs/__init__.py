"""What the readers of agents share: a chat's events become turns, and its turns observations."""
