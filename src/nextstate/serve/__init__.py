"""Worlds behind HTTP, WebSocket and MCP."""
