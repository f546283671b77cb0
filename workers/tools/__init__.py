"""The tools that agents call: their table, the socket, and the command and MCP server in front of it."""
