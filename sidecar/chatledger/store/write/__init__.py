"""Appends facts, and keeps the tables that are derived from them up to date."""
