"""All the SQL of the ledger's file. docs/schema.md explains the tables."""
