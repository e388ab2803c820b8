"""The HTTP server that the API, MCP and the console stand on."""
