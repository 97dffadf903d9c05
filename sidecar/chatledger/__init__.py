"""chatledger: an opt-in, local, append-only record of AI chats."""

__version__ = "0.1.0"
