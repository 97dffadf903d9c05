"""Records in, text out. Writers yield pieces, so that an export never has to fit in memory."""
