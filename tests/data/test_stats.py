import json

from nextstate.data.categories import KEEP_RATIOS
from tests.support.helpers import run_cli, shared


def test_real_trajectories():
    files = [shared(f"ready/{name}.jsonl") for name in ("airline", "android", "bash")]
    found = json.loads(run_cli("stats", *files, "--json").stdout)
    assert (found["trajectories"], found["turns"]) == (889, 6018)
    assert list(found["categories"]) == list(KEEP_RATIOS)
    assert sum(found["categories"].values()) == 6018
    assert found["sources"] == {"real": 6018}
    assert (found["domains"]["mcp"]["turns"], found["domains"]["mcp"]["groups"]) == (1164, 50)


def test_a_bad_line_costs_only_itself(tmp_path):
    turns = [{"action": "a b", "observation": "a b"}, {"action": "a", "observation": ""}]
    line = json.dumps({"format": 1, "id": "a", "domain": "[mine]", "turns": turns})
    path = tmp_path / "in.jsonl"
    path.write_text(f"\ufeff{line}\r\n\r\n{{oops\n{line}")
    result = run_cli("stats", path)
    assert result.returncode == 0 and f"{path}:3: not valid JSON" in result.stderr
    rows = [row.split() for row in result.stdout.splitlines()]
    assert rows[0] == ["[mine]"] and ["turns", "4"] in rows
    assert ["echo", "(5%", "kept)", "2"] in rows


def test_empty_and_foreign_files(tmp_path):
    path = tmp_path / "in.jsonl"
    path.touch()
    assert json.loads(run_cli("stats", path, "--json").stdout)["turns"] == 0
    path.write_text('{"messages": []}\n')
    result = run_cli("stats", path)
    assert (result.returncode, result.stdout) == (2, "") and "nextstate import" in result.stderr
