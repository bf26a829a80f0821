"""Trajectory files: what can be read is written back, and then reads the same."""

import json
import tempfile
from pathlib import Path

from nextstate.core.errors import InputError
from nextstate.core.trajectory import read_trajectories, write_trajectories

FOLDER = tempfile.TemporaryDirectory()
_HEAD = b'{"format": 1, "id": "a", "domain": "mcp", '
SEEDS = [
    _HEAD + b'"turns": []}\r\n\n\xef\xbb\xbf' + _HEAD + b'"group": "g", "turns": [], "meta": {}}',
    _HEAD + b'"context": {"tools": [{"name": "f"}], "task": null, "\\u0074ask": ""}, "turns": []}',
    _HEAD + b'"turns": [{"action": {"name": "f"}, "observation": "\\ud83d", "is_error": true}]}',
    _HEAD + b'"turns": [{"action": [], "observation": "", "confidence": 1e-1, "structured": [0], '
    b'"source": "mine", "meta": {"a": 1.5}}]}',
]


def check(data):
    path = Path(FOLDER.name, "t.jsonl")
    path.write_bytes(data)
    try:
        read = list(read_trajectories(path))
        assert write_trajectories(path, read) == len(read)
    except InputError as error:
        assert str(error).startswith(f"{path}:")
        return
    assert _text(read_trajectories(path)) == _text(read)


def _text(trajectories):
    """As text, in which NaN equals itself."""
    return [json.dumps(trajectory.model_dump()) for trajectory in trajectories]
