"""Provides the tools that agents call: their registry, the socket, the command and the MCP server."""
