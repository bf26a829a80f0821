import pytest

from nextstate import read_trajectories
from nextstate.data.importers.driver import import_paths
from nextstate.domains.registry import get_domain
from tests.support.helpers import shared

COUNTS = {
    "agentevals-otel": (1, {"mcp": 1}),
    "any-agent-otel": (7, {"mcp": 18}),
    "claude-code-fixtures": (3, {"swe": 3}),
    "droidbot-yelp": (6, {"android": 30}),
    "experiential": (270, {"mcp": 433, "swe": 529}),
    "harbor-atif": (6, {"swe": 2, "terminal": 14}),
    "mini-swe-agent": (2, {"swe": 10}),
    "nemo-gym": (16, {"mcp": 13, "search": 5, "terminal": 40}),
    "openhands": (6, {"swe": 111}),
    "openthoughts-atif": (4, {"terminal": 4}),
    "swe-agent": (10, {"swe": 95}),
    "tau-bench": (182, {"mcp": 1164}),
    "tau2-bench": (50, {"mcp": 581}),
    "webdancer": (197, {"search": 218}),
}


@pytest.mark.parametrize("folder", COUNTS)
def test_a_sample_folder_gives_its_counts(folder, tmp_path):
    tally = import_paths([shared(f"raw/{folder}")], tmp_path / "out.jsonl")
    runs = list(read_trajectories(tmp_path / "out.jsonl"))
    assert (len(runs), dict(tally.turns)) == COUNTS[folder]
    assert tally.bad_records == 0
    assert len({run.id for run in runs}) == len(runs)
    for run in runs:
        assert all(get_domain(run.domain).parse(turn.action) == turn.action for turn in run.turns)


def test_tau_bench_matches_an_independent_conversion(tmp_path):
    def pairs(path):
        return [[(t.action, t.observation) for t in run.turns] for run in read_trajectories(path)]

    out = tmp_path / "out.jsonl"
    import_paths([shared("raw/tau-bench")], out)
    assert sorted(pairs(out), key=repr) == sorted(pairs(shared("ready/airline.jsonl")), key=repr)
