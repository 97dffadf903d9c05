"""Which records are the same turn or conversation, and which of them is shown."""
