"""Merges another ledger into this one, and maps old folders to new ones."""
