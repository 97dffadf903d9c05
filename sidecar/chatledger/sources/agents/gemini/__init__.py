"""Gemini CLI's chats: a log with one record on each line or, before version 0.39, one document."""
