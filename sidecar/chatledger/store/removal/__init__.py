"""Deletes, purges and prunes, and the tombstones that keep removed turns out."""
