"""How programs' drafts and chat memory are expressed as turns."""
