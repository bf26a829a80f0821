import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextstate import InputError, Trajectory, Turn, read_trajectories, write_trajectories
from nextstate.core.trajectory import save_trajectory
from tests.support.helpers import shared

LINE = {
    "format": 1,
    "id": "a",
    "domain": "mcp",
    "turns": [{"action": "x", "observation": " é\u2028\r\n", "is_error": None, "source": "mine"}],
}


def line(**changes):
    return json.dumps(LINE | changes, ensure_ascii=False).encode()


@pytest.mark.parametrize(
    "content",
    [
        line() + b"\n" + line(),
        b"\xef\xbb\xbf" + line() + b"\r\n\r\n  \r\n" + line() + b"\r\n",
        b"\xef\xbb\xbf\n" + line() + b"\n\xef\xbb\xbf" + line(),
    ],
)
@pytest.mark.parametrize("name", ["t.jsonl", "t.jsonl.gz"])
def test_files_as_people_save_them_read_the_same(tmp_path, name, content):
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    turns = [t.turns[0] for t in read_trajectories(tmp_path / name)]
    assert [(t.observation, t.source) for t in turns] == [(" é\u2028\r\n", "mine")] * 2


@pytest.mark.parametrize(
    ("bad", "expected"),
    [
        (b'{"format": 1,', "not valid JSON"),
        (line(format=2, novel=1), "format 2 is newer"),
        (line(grup="g"), "unknown key 'grup'. Did you mean 'group'?"),
        (line(turns=[{"action": "x"}]), "turns[0]: the key 'observation' is missing"),
        (line(turns=[{"action": 3, "observation": ""}]), "turns[0].action: expected text"),
        (b"[" * 300 + b"]" * 300, "limit of 200 levels"),
        (b"[" * 100_000, "limit of 200 levels"),
        (b'"caf\xe9"', "not UTF-8"),
        (b"[1]", "expected a mapping"),
        (b" " * 2**26 + b"1", "limit of 64 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named(tmp_path, bad, expected):
    (tmp_path / "t.jsonl").write_bytes(line() + b"\n\n" + bad)
    with pytest.raises(InputError) as error:
        list(read_trajectories(tmp_path / "t.jsonl"))
    assert "t.jsonl:3: " in str(error.value) and expected in str(error.value)


def test_a_cut_off_archive_is_an_error(tmp_path):
    (tmp_path / "t.jsonl.gz").write_bytes(gzip.compress(line())[:-12])
    with pytest.raises(InputError, match="cannot be read"):
        list(read_trajectories(tmp_path / "t.jsonl.gz"))


AWKWARD = ["a", "é", "😀", "\ud83d", "\n", "\r", "\u2028", "\ufeff", "\0", "\\", '"']
TEXT = st.lists(st.sampled_from(AWKWARD), max_size=4).map("".join)
SCALAR = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT
OBJECT = st.dictionaries(TEXT, SCALAR | st.lists(SCALAR, max_size=2), max_size=2)
TURNS = st.builds(
    Turn,
    action=TEXT | OBJECT | st.lists(OBJECT, max_size=2),
    observation=TEXT,
    is_error=st.none() | st.booleans(),
    source=TEXT,
    structured=SCALAR | OBJECT,
    confidence=st.none() | st.floats(0, 1),
    meta=OBJECT,
)
TRAJECTORIES = st.builds(
    Trajectory,
    id=TEXT,
    domain=TEXT,
    group=st.none() | TEXT,
    context=st.fixed_dictionaries({"task": TEXT, "tools": st.lists(OBJECT, max_size=1)}),
    turns=st.lists(TURNS, max_size=2),
    meta=OBJECT,
)


@pytest.mark.parametrize("name", ["t.jsonl", "t.jsonl.gz"])
@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(TRAJECTORIES, max_size=2))
def test_any_trajectory_round_trips(tmp_path_factory, name, trajectories):
    path = tmp_path_factory.getbasetemp() / name
    assert write_trajectories(path, trajectories) == len(trajectories)
    written = path.read_bytes()
    assert list(read_trajectories(path)) == trajectories
    write_trajectories(path, read_trajectories(path))
    assert path.read_bytes() == written


def test_what_is_too_deep_to_read_is_not_written(tmp_path):
    path = tmp_path / "t.jsonl"
    path.write_bytes(line())
    turn = Turn(action=json.loads("[" * 199 + "]" * 199), observation="")
    with pytest.raises(InputError, match="limit of 200 levels"):
        save_trajectory(path, Trajectory(id="b", domain="mcp", turns=[turn]))
    assert path.read_bytes() == line()


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "t.jsonl"
    path.write_bytes(line())

    def failing():
        yield Trajectory(id="b", domain="mcp", turns=[])
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        write_trajectories(path, failing())
    assert path.read_bytes() == line() and list(tmp_path.iterdir()) == [path]


def test_saving_keeps_other_episodes_and_replaces_its_own(tmp_path):
    path = tmp_path / "t.jsonl"
    path.write_bytes(line())
    for count in (1, 2):
        turns = [Turn(action="x", observation="")] * count
        save_trajectory(path, Trajectory(id="b", domain="mcp", turns=turns))
    assert [(t.id, len(t.turns)) for t in read_trajectories(path)] == [("a", 1), ("b", 2)]


@pytest.mark.parametrize(("name", "turns"), [("airline", 1164), ("bash", 4094), ("android", 760)])
def test_real_trajectories_load(name, turns):
    assert sum(len(t.turns) for t in read_trajectories(shared(f"ready/{name}.jsonl"))) == turns
