"""The MCP server, on standard streams and over HTTP."""
