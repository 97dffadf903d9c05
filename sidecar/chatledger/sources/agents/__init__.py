"""One reader for each coding agent."""
