"""Cursor's `state.vscdb` and its transcripts. docs/sources/cursor.md says what they rest on."""
