"""Worlds learned from small real backends, played on runs that they were not learned from."""

import json
import os
import subprocess
import sys

import pytest

import nextstate
from nextstate.cli.sample import SAMPLES
from nextstate.domains.mcp import Mcp
from nextstate.learn.folder import learn_world
from nextstate.learn.inputs import read_logs
from nextstate.learn.learner import learn_rules
from nextstate.learn.logs import logged_runs
from nextstate.sim.records import edited
from nextstate.sources.learned.rules import apply
from tests.learn.backends import Bank, Board, Store, logged
from tests.support.helpers import ROOT
from tests.support.quick import leave_out


def without_model(runs, folder, data):
    path = learn_world(runs, folder / "world", data).path
    (folder / "replay.jsonl").touch()
    return nextstate.World.load(path, replay=folder / "replay.jsonl")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return without_model(logged(Store, range(60)), tmp_path_factory.mktemp("store"), Store().data)


def call(episode, name, **arguments):
    return episode.step({"name": name, "arguments": arguments})


def answers(world, runs):
    for run in runs:
        with world.episode(0) as episode:
            yield from ((turn, episode.step(turn.action)) for turn in run.turns)


def sale_in(stage):
    return next(ref for ref, sale in Store().data["sales"].items() if sale["stage"] == stage)


def test_a_write_lasts_for_its_episode_alone(store):
    real, ref = Store(), sale_in("open")
    before = json.dumps(real.sale(ref))
    with store.episode(0) as episode, store.episode(1) as other:
        assert call(episode, "call_off", ref=ref, why="new").text == json.dumps(
            real.call_off(ref, "new")
        )
        read = call(episode, "sale", ref=ref)
        assert (read.text, read.source) == (json.dumps(real.sale(ref)), "learned")
        again = call(episode, "call_off", ref=ref, why="new")
        assert (again.text, again.is_error) == ("Error: only an open sale can be called off", True)
        assert call(other, "sale", ref=ref).text == before


@pytest.mark.parametrize(
    ("name", "arguments", "text"),
    [
        ("sale", {"ref": "#S1000000"}, "Error: sale not found"),
        ("redirect", {"ref": "#S1000000", "street": "a", "post": "1"}, "Error: sale not found"),
        ("client", {"id": "nobody_1000"}, "Error: client not found"),
    ],
)
def test_an_unknown_id_gets_the_backends_own_error(store, name, arguments, text):
    with store.episode(0) as episode:
        answer = call(episode, name, **arguments)
    assert (answer.text, answer.is_error) == (text, True)


def test_sure_answers_are_right_and_none_is_called_a_fact(store):
    pairs = list(answers(store, logged(Store, range(500, 530))))
    sure = [got.text == turn.observation for turn, got in pairs if (got.confidence or 0) >= 0.95]
    assert len(sure) > len(pairs) / 2 and sum(sure) >= 0.98 * len(sure)
    assert all(got.confidence != 1 for _, got in pairs)


def test_a_handler_overrides_a_rule(tmp_path):
    path = learn_world(logged(Store, range(2)), tmp_path / "world", Store().data).path
    world = nextstate.World.load(path, handlers={"sale": lambda arguments, data: "mine"})
    with world.episode(0) as episode:
        assert call(episode, "sale", ref=sale_in("open")).text == "mine"


@pytest.mark.parametrize(("kind", "count"), [(Board, 50), (Bank, 24)])
def test_silent_writes_searches_sentences_and_yaml(kind, count):
    leave_out("a long search")
    learned = learn_rules(logged_runs(logged(kind, range(count)), Mcp()), kind().data)
    for run in logged_runs(logged(kind, range(500, 520)), Mcp()):
        records = learned.data
        for made in run.calls:
            done = apply(learned.book, made.name, made.arguments, records, set())
            assert (made.arguments, done and done.text) == (made.arguments, made.text)
            records = edited(records, done.edits)


def test_without_a_database_records_come_from_the_logs(tmp_path):
    leave_out("a long search")
    runs = logged(Store, range(14))
    world = without_model(runs, tmp_path, None)
    ref = next(
        turn.action["arguments"]["ref"]
        for run in runs
        for turn in run.turns[:3]
        if turn.action["name"] == "sale" and '"open"' in turn.observation
    )
    real = Store()
    with world.episode(0) as episode:
        call(episode, "redirect", ref=ref, street="Elm", post="12345")
        assert call(episode, "sale", ref=ref).text == json.dumps(real.redirect(ref, "Elm", "12345"))
        assert call(episode, "sale", ref="what?").text == "Error: sale not found"


def test_logged_misses_do_not_make_every_unseen_id_unknown(tmp_path):
    world = without_model(read_logs([SAMPLES / "shop/log.jsonl"]), tmp_path, None)
    with world.episode(0) as episode:
        first = call(episode, "get_order", order_id="A1099")
        assert json.loads(first.text)["order_id"] == "A1099" and (first.confidence or 0) < 0.5
        assert call(episode, "get_order", order_id="A1099").text == first.text
        assert call(episode, "get_order", order_id="x").text == "Error: order x not found"


def test_what_only_later_calls_of_a_run_show_is_learned():
    def run(number):
        rows, turns = [{"name": f"n{number}-{n}", "size": n + number} for n in range(3)], []
        for given, added in ((rows[:2], rows[:2]), (rows[1:], rows[2:])):
            action = {"name": "add", "arguments": {"rows": given}}
            turns.append(nextstate.Turn(action=action, observation=json.dumps(added)))
        listed = nextstate.Turn(
            action={"name": "all", "arguments": {}}, observation=json.dumps(rows)
        )
        return nextstate.Trajectory(id=str(number), domain="mcp", turns=[*turns, listed])

    book = learn_rules(logged_runs(map(run, range(125)), Mcp()), {"rows": []}).book
    old, new = {"name": "a", "size": 1}, {"name": "b", "size": 2}
    assert apply(book, "add", {"rows": [old, new]}, {"rows": [old]}).text == json.dumps([new])


def test_many_unknown_ids_do_not_make_the_known_ones_a_list():
    data = {"things": {f"T{n}": {"id": f"T{n}", "size": 3 * n} for n in range(100, 140)}}

    def run(key):
        text = json.dumps(data["things"][key]) if key in data["things"] else "Error: not found"
        turn = nextstate.Turn(action={"name": "get", "arguments": {"id": key}}, observation=text)
        return nextstate.Trajectory(id=key, domain="mcp", turns=[turn])

    runs = [run(f"T{n}") for n in [*range(100, 105), *range(900, 912)]]
    tool = learn_rules(logged_runs(runs, Mcp()), data).book.tools["get"]
    assert tool.names == {"id": "things"}
    assert [rule.when for rule in tool.rules] == ["absent(thing)", None]


def test_the_rules_do_not_depend_on_the_hash_seed(tmp_path):
    leave_out("a long search")
    code = (
        "import sys; from nextstate.learn.folder import learn_world;"
        "from tests.learn.backends import Store, logged;"
        "learn_world(logged(Store, range(6)), sys.argv[1])"
    )
    for seed in "12":
        env = {**os.environ, "PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-c", code, tmp_path / seed], env=env, cwd=ROOT, check=True)
    for name in ("rules.yaml", "data.json"):
        assert (tmp_path / "1" / name).read_text() == (tmp_path / "2" / name).read_text()
