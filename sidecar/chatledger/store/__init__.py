"""The only package that knows SQLite. docs/schema.md explains the tables."""
