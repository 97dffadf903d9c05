"""Drafts for MCP servers, and chat memory for LlamaIndex apps."""
