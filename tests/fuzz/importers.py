"""Any bytes as a trace. A first byte under 32 picks a format, and the rest damage its records."""

import json
import tempfile
from pathlib import Path

from tests.data.formats import EPISODE, FORMATS, as_lines, damaged, imported

_FOLDER = tempfile.TemporaryDirectory()
_RECORDS = [form.write(EPISODE) for form in FORMATS]

SEEDS = [
    *map(as_lines, _RECORDS),
    json.dumps(_RECORDS[3], indent=1).encode(),
    b'{"format": 1, "id": "a", "domain": "web", "turns": [{"action": "b", "observation": "c"}]}',
    *(bytes([number, 5, 5]) for number in range(len(FORMATS))),
]


def check(data):
    if data and data[0] < 32:
        blows = zip(data[1:9:2], data[2:9:2], strict=False)
        data = as_lines(damaged(_RECORDS[data[0] % len(_RECORDS)], blows))
    imported(data, Path(_FOLDER.name), mask=True)
