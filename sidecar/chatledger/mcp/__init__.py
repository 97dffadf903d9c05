"""`chatledger mcp`: drafts for an MCP client. It needs the `mcp` extra."""
