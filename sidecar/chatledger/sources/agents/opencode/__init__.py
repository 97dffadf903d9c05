"""OpenCode's database and its exports, in the formats of versions 1 and 2."""
