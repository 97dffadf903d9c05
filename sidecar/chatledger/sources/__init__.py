"""One reader per chat format: bytes in, records and problems out. Knows no SQL."""
