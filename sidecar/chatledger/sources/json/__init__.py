"""Reads JSON and JSON Lines that another program wrote, and gets past damage."""
