"""What the ledger knows of its PostgreSQL mirror, and what it may send there."""
