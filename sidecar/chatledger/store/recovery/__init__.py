"""Verifies a ledger, and rebuilds a damaged one."""
