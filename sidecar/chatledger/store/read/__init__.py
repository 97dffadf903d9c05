"""Reads conversations, branches and turns."""
