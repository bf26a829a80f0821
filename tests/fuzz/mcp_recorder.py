"""Any lines between an MCP client and its server: the proxy goes on, and its file can be read."""

import tempfile
from pathlib import Path

from nextstate import read_trajectories
from nextstate.real.mcp_recorder import Recorder
from tests.data.formats import as_lines, damaged

_FOLDER = tempfile.TemporaryDirectory()
_MESSAGES = [
    {"id": 0, "method": "initialize"},
    {"id": 0, "result": {"serverInfo": {"name": "a"}, "instructions": "b"}},
    {"id": 1, "method": "tools/list"},
    {"id": 1, "result": {"tools": [{"name": "c", "inputSchema": {}}]}},
    {"id": 2, "method": "tools/call", "params": {"name": "c", "arguments": {"d": 1}}},
    {"id": 2, "result": {"content": [{"type": "text", "text": "e"}], "structuredContent": {}}},
    {"id": 3, "method": "tools/call", "params": {"name": "c"}},
    {"id": 3, "error": {"code": -1, "message": "f"}},
]
_LAST = [
    {"id": "z", "method": "tools/call", "params": {"name": "last"}},
    {"id": "z", "result": {"content": []}},
]

SEEDS = [as_lines(_MESSAGES), bytes([0, 9, 9, 20, 3])]


def check(data):
    if data and data[0] < 32:
        data = as_lines(damaged(_MESSAGES, zip(data[1:9:2], data[2:9:2], strict=False)))
    out = Path(_FOLDER.name, "calls.jsonl")
    out.unlink(missing_ok=True)
    recorder = Recorder(out, "server", None)
    for line in (data + b"\n" + as_lines(_LAST)).split(b"\n"):
        recorder.from_client(line)
        recorder.from_server(line)
    [episode] = read_trajectories(out)
    assert episode.turns[-1].action["name"] == "last"
