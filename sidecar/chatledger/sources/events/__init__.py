"""Logs with one event per line: agents', and Copilot's transcripts and debug logs."""
