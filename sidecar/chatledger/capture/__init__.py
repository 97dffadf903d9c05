"""Follows the editor's chat folders and feeds the facade. Never changes the editor's files."""
