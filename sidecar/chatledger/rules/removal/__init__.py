"""Which turns the limits prune, and how a purged text is recognised."""
