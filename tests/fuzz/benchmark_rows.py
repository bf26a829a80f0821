"""AgentWorldBench's rows, as `eval infer`, `judge` and `score` read them."""

import json
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from nextstate.core.errors import InputError
from nextstate.eval import benchmark, rows, scores

SEEDS = [
    b'{"task": "a/web", "id": 1, "system_str": "s", "prompt": ["a", "b"], "response": ["c", "d"],'
    b' "turn_idx": 2, "current_prompt": "b"}',
    b'\xef\xbb\xbf{"prompt": "a", "response": "b"}\r\n\n{"prompt": ["c"], "system_str": null}\n',
    b'{"task": "os", "failed": 0.0, "total_score": 3.5, "format": 4, "judge_model": "j"}',
    b'{"failed": 1, "total_score": 0, "judge_rubric": null}\n{"failed": 0, "total_score": 1}',
]
FOLDER = TemporaryDirectory()


def check(data):
    path = Path(FOLDER.name, "a_test.jsonl")
    path.write_bytes(data)
    for read in (for_infer, for_judge, for_score):
        with suppress(InputError):
            read(path)


def indexed(path, check_row):
    """The rows that pass, each of which must be found again at its place."""
    passed = []
    places, _ = rows.index([path], lambda row: passed.append((row, check_row(row))))
    assert json.dumps([place.read() for place in places]) == json.dumps([row for row, _ in passed])
    chained = [place.key for chain in rows.chains(places, 2) for place in chain]
    assert sorted(chained) == sorted({place.key for place in places})
    return [result for _, result in passed]


def for_infer(path):
    for messages in indexed(path, rows.messages_of):
        assert messages[-1]["role"] == "user"
        assert all(isinstance(message["content"], str) for message in messages)


def for_judge(path):
    for material in indexed(path, benchmark._material):
        assert all(isinstance(text, str) for text in material)


def for_score(path):
    judged = scores.read_judged(path)
    assert all(score <= 100 for row in judged for score in row.scores.values())
    result = scores.score(judged[:1])  # more would be resampled, which is slow
    assert (result["overall"] is None) == bool(result["failed"])
    json.dumps(result, allow_nan=False)
