"""Answers from the record: blame, usage, audits and seals."""
