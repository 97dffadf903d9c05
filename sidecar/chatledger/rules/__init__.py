"""Decisions on identity, consent, privacy, search and retention. They open no file or database.

They depend only on their arguments, with two exceptions: `mirroring.target` resolves a path against
the working and home folders, and `search.query.day` uses the local time zone.
"""
