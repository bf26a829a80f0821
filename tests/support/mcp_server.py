"""A small MCP server with a paged tool list: on stdio, or with `http` on a loopback port."""

import os
import socket
import subprocess
import sys
import time

import anyio
import uvicorn
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

ANY = {"type": "object"}
TOOLS = [
    {
        "name": "add",
        "description": "Adds to a total: yes, 007, 12:30.",
        "inputSchema": {
            "type": "object",
            "properties": {"amount": {"type": "integer", "x-mcp-header": "Amount"}},
            "required": ["amount"],
        },
        "outputSchema": {"type": "object", "properties": {"total": {"type": "integer"}}},
        "annotations": {"readOnlyHint": False},
    },
    *({"name": name, "inputSchema": ANY} for name in ("picture", "fail", "slow", "hang", "die")),
]
total = 0


async def list_tools(_, params):
    start = int(params.cursor or 0) if params else 0
    cursor = str(start + 2) if start + 2 < len(TOOLS) else None
    page = [types.Tool.model_validate(tool) for tool in TOOLS[start : start + 2]]
    return types.ListToolsResult(tools=page, next_cursor=cursor)


async def call_tool(_, params):
    global total
    result = {"content": []}
    match params.name:
        case "add":
            total += params.arguments["amount"]
            result["structuredContent"] = {"total": total}
        case "picture":
            image = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
            result["content"] = [{"type": "text", "text": "Café:"}, image]
        case "fail":
            result = {"content": [{"type": "text", "text": "No."}], "isError": True}
        case "slow":
            await anyio.sleep(600)
        case "hang":
            time.sleep(600)
        case "die":
            print("out of luck", file=sys.stderr, flush=True)
            os._exit(3)
        case _:
            raise MCPError(-32000, f"Unknown tool: {params.name}")
    return types.CallToolResult.model_validate(result)


server = Server("tally", on_list_tools=list_tools, on_call_tool=call_tool)


async def serve_stdio():
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


def serve_http():
    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        if scope["type"] != "http" or (b"x-key", b"sesame") in scope["headers"]:
            return await app(scope, receive, send)
        await send({"type": "http.response.start", "status": 401, "headers": []})
        return await send({"type": "http.response.body"})

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(guarded, log_level="error")).run([listener])


if __name__ == "__main__":
    if "child" in sys.argv:
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    serve_http() if "http" in sys.argv else anyio.run(serve_stdio)
