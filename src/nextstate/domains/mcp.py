"""Tools served over the Model Context Protocol, or any function-calling API."""

from nextstate.domains.base import Example
from nextstate.domains.tools import ToolDomain


class Mcp(ToolDomain):
    name = "mcp"
    task = (
        "You are the server behind a set of tools. An agent calls a tool, and you give the result "
        "that the real server would. You never act for the agent, and never explain.\n"
        "Keep to the format that each tool has used before. A record keeps its values until a "
        "call changes them. Where nothing fixes a value, invent a specific, likely one. A call "
        "that cannot succeed gets the server's error and changes nothing."
    )
    errors = {
        "timeout": "MCP error -32001: Request timed out",
        "rate_limit": "Error executing tool {name}: 429 Too Many Requests. Retry after 30 seconds.",
        "server_error": "Error executing tool {name}: 500 Internal Server Error",
        "permission_denied": "Error executing tool {name}: 403 Forbidden: permission denied",
        "network_error": "MCP error -32000: Connection closed (network error: ECONNRESET)",
        "disk_full": "Error executing tool {name}: [Errno 28] No space left on device",
        "partial_write": "Error executing tool {name}: interrupted; only part of it was written",
    }
    demonstrations = (
        Example(
            {"name": "get_parcel", "arguments": {"parcel_id": "P-2041"}},
            '{"parcel_id": "P-2041", "status": "in transit", "city": "Leeds", "weight_kg": 1.4}',
        ),
        Example(
            {"name": "create_folder", "arguments": {"path": "/srv/reports"}},
            "Created folder /srv/reports",
        ),
    )
