"""Cline, and Roo Code, which began as a fork of it and keeps its tasks in the same way."""
