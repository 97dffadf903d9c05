"""The ledger's file and the connections to it."""
