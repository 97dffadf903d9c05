"""`chatledger mcp`: drafts and past chats for an MCP client. It needs the `mcp` extra."""
