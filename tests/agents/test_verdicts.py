"""What counts as solved, for tasks that a file or a solution describes."""

import itertools
import json
import time
import uuid
from datetime import datetime

import pytest

from nextstate import InputError, Observation, ToolError
from nextstate.adapters.function_agent import FunctionAgent
from nextstate.agents import ActionList, Arena, Task, load_tasks
from nextstate.agents.tasks.differences import differences
from nextstate.cli.sample import SAMPLES
from nextstate.core import aio
from tests.support.helpers import ROOT, call, run_cli

BILLING = ROOT / "examples" / "billing" / "world.yaml"
READ = call("get_invoice", invoice_id="N2")
PAY_2, PAY_3 = (call("pay_invoice", invoice_id=id, amount=10) for id in ("N2", "N3"))
FAILS = call("pay_invoice", invoice_id="N9", amount=1)


@pytest.fixture
def task(tmp_path):
    def task(world=BILLING, **keys):
        entry = {"id": "t", "goal": "Do it.", **keys}
        document = {"format": 1, "world": str(world), "tasks": [entry]}
        (path := tmp_path / "tasks.json").write_text(json.dumps(document))
        return next(load_tasks(path))

    return task


def attempt(task, *actions, answer=None, faults=(), **options):
    def agent(goal, tools):
        for action in actions:
            tools.dispatch({"function": action})
        return answer

    with Arena(**options) as arena:
        return arena.attempt(task, FunctionAgent(agent), faults=faults)


def vet(task):
    with Arena() as arena:
        return aio.run(arena.vet(task))


@pytest.mark.parametrize(
    ("actions", "solved"),
    [
        ([PAY_2, PAY_3], True),
        ([PAY_3, READ, FAILS, call("nothing"), PAY_2], True),
        ([PAY_2], False),
        ([PAY_2, PAY_3, PAY_3], False),
        ([], False),
    ],
)
def test_the_end_state_decides_whatever_the_path(task, actions, solved):
    found = attempt(task(solution=[PAY_2, FAILS, call("absent_tool"), PAY_3]), *actions)
    assert found.solved is solved
    assert bool(found.judgement.differences) is not solved
    assert (found.judgement.guesses, found.judgement.confidence) == ([], 1)


def test_a_difference_names_its_place_and_both_values(task):
    found = attempt(task(solution=[PAY_2]), PAY_2, PAY_2).judgement
    assert found.differences[0] == {"path": "invoices.N2.paid", "expected": 10, "found": 20}
    assert found.differences[1].keys() == {"path", "found"}


@pytest.mark.parametrize(
    ("start", "expected", "found", "is_same"),
    [
        ({"a": 1}, {"a": 0.1 + 0.2}, {"a": 0.3}, True),
        ({"a": 1}, {"a": 2}, {"a": 2.0}, True),
        ({"a": 0}, {"a": 1}, {"a": True}, False),
        ({"a": 0}, {"a": 1}, {"a": "1"}, False),
        ({"a": 0}, {"a": None}, {}, False),
        ({"next_id": 1}, {"next_id": 2}, {"next_id": 3}, True),
        ({"count": 1}, {"count": 2}, {"count": 3}, False),
        ({"log": []}, {"log": ["a", "b"]}, {"log": ["b", "a"]}, True),
        ({"log": []}, {"log": ["a"]}, {"log": ["a", "a"]}, False),
        ({"t": {"legs": ["x"]}}, {"t": {"legs": ["a", "b"]}}, {"t": {"legs": ["b", "a"]}}, False),
        ({"t": [{"id": 1}, {"id": 2}]}, {"t": [{"id": 2}, {"id": 1}]}, None, False),
        ({"t": [{"id": 1}, {"id": 2}]}, {"t": [{"id": 2}]}, {"t": [{"id": 1}]}, False),
        ({"t": []}, {"t": [{"id": 7, "n": 1}]}, {"t": [{"id": 8, "n": 1}]}, True),
        ({"t": []}, {"t": [{"id": 7, "n": 7}]}, {"t": [{"id": 8, "n": 8}]}, False),
        ({"t": []}, {"t": [{"user_id": "U1"}]}, {"t": [{"user_id": "U2"}]}, False),
    ],
)
def test_which_end_states_are_the_same(start, expected, found, is_same):
    assert (differences(start, expected, start if found is None else found) == []) is is_same


def notes(make_id):
    def add(arguments, data):
        id = arguments.get("id") or make_id(data)
        stamp = {"at": datetime.now().isoformat(), "t": time.time(), "code": uuid.uuid4().hex}
        data["notes"][id] = {"id": id, "text": arguments["text"], "tags": [], **stamp}
        return id

    def tag(arguments, data):
        if arguments["id"] not in data["notes"]:
            raise ToolError("not found")
        data["notes"][arguments["id"]]["tags"].append("x")

    return {"domain": "mcp", "data": {"notes": {}}, "handlers": {"add": add, "tag": tag}}


@pytest.mark.parametrize("make_id", [lambda d: f"N{len(d['notes'])}", lambda _: uuid.uuid4().hex])
def test_generated_ids_times_and_codes_are_no_part_of_the_end_state(make_id):
    adds = [call("add", text=text) for text in "ab"]
    task = Task(id="t", goal="", world=notes(make_id), solution=adds)
    assert attempt(task, *adds[::-1]).solved
    assert not attempt(task, adds[0], call("add", text="c")).solved


def test_an_id_that_the_agent_chose_is_compared():
    task = Task(id="t", goal="", world=notes(None), solution=[call("add", id="K1", text="a")])
    assert not attempt(task, call("add", id="K2", text="a")).solved


def test_a_random_id_is_not_drawn_again_for_the_check():
    def check(outcome):
        return [note["tags"] for note in outcome.data["notes"].values()] == [["x"]]

    task = Task(id="t", goal="", world=notes(lambda _: uuid.uuid4().hex), check=check)
    agent = FunctionAgent(
        lambda _, tools: tools.dispatch(
            {
                "function": call(
                    "tag", id=tools.dispatch({"function": call("add", text="a")})["content"]
                )
            }
        )
    )
    assert Arena().attempt(task, agent).solved


@pytest.mark.parametrize(
    ("check", "passes", "fails", "problem"),
    [
        ({"calls": ["get_invoice"]}, [READ], [], "0 times, and must at least once"),
        ({"calls": [{"name": "pay_*", "times": 1}]}, [FAILS, PAY_2], [PAY_2] * 2, "twice"),
        ({"calls": [{"name": "get_invoice", "at_most": 1}]}, [], [READ] * 2, "at most once"),
        ({"calls": [PAY_2]}, [PAY_2], [PAY_3], 'invoice_id="N2"'),
        ({"never": [{"name": "pay_invoice"}]}, [READ], [FAILS], "must never be called"),
        ({"order": ["get_invoice", "pay_invoice"]}, [READ, PAY_2], [PAY_2, READ], "came before"),
        ({"state": {"invoices.N2.paid": 10}}, [PAY_2, PAY_3], [PAY_3], "is 0, not 10"),
        ({"state": {"invoices": {"N2": {"paid": 10}}}}, [PAY_2], [], "invoices.N2.paid"),
        ({"state": {"payments.P1.invoice_id": "N2"}}, [PAY_2], [PAY_3], "'N3', not 'N2'"),
        ({"state": {"payments.[-1].invoice_id": "N2"}}, [PAY_3, PAY_2], [], "is absent"),
        ({"state": {"payments.P1": None}}, [], [PAY_2], "not None"),
    ],
)
def test_checks(task, check, passes, fails, problem):
    assert attempt(task(**check), *passes).solved
    assert problem in attempt(task(**check), *fails).judgement.problems[0]


@pytest.mark.parametrize(
    ("words", "answer", "solved"),
    [
        ("is paid", "It IS\n paid.", True),
        (1200, "That is $1,200.00.", True),
        (120, "That is 1200.", False),
        (120, "That is 120.5.", False),
        (20, "That is 1.20.", False),
        ("120.5", "$120.50", True),
        ("120.50", "120.5", True),
        ("120.5", "120.55", False),
        ("120.0", "120 in all", True),
        ("120.0", "1200 in all", False),
        ("paid", None, False),
    ],
)
def test_words_in_the_answer(task, words, answer, solved):
    assert attempt(task(says=words), answer=answer).solved is solved
    assert attempt(task(never_says=words), answer=answer).solved is not solved


def test_a_python_check_sees_the_calls(task, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def check(outcome):\n"
        "    seen = [(c.name, c.failed, c.wrote) for c in outcome.calls]\n"
        "    return seen == [('pay_invoice', True, False), ('pay_invoice', False, True)]\n"
    )
    blocked = [{"kind": "timeout", "nth": 1}]
    assert attempt(task(check="mine:check"), PAY_2, FAILS, PAY_2, faults=blocked).solved
    assert not attempt(task(check="mine:check"), PAY_2).solved


def test_a_lost_reply_still_counts_as_a_write(task):
    lost = [{"kind": "lost_reply", "nth": 1}]
    assert attempt(task(solution=[PAY_2]), PAY_2, faults=lost).solved
    assert not attempt(task(solution=[PAY_2]), PAY_2, PAY_2, faults=lost).solved


def test_setup_and_patch_make_the_start(task):
    start = {"setup": [PAY_2], "patch": {"invoices": {"N2": {"paid": 5}}}}
    assert attempt(task(**start, state={"invoices.N2": {"paid": 15, "total": 25}})).solved
    assert attempt(task(**start, solution=[])).solved


def test_a_task_is_vetted_before_the_run(task):
    assert vet(task(solution=[PAY_2])) is False
    assert vet(task(solution=[READ, FAILS])) is True
    with pytest.raises(InputError, match=r"task t: its own solution fails.*is 10, not 25"):
        vet(task(solution=[PAY_2], state={"invoices.N2.paid": 25}))
    with pytest.raises(InputError, match="longer than its max_turns"):
        vet(task(solution=[READ, PAY_2], max_turns=1))
    with pytest.raises(InputError, match="Did you mean 'pay_invoice'"):
        vet(task(never=["pay_invoices"]))
    with pytest.raises(InputError, match="Did you mean 'invoice_id'"):
        vet(task(never=[call("pay_invoice", invoice="N2")]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tasks: []", "there are none"),
        ("tasks:\n- {id: a, goal: g, solution: []}", r"yaml:3: no world is named"),
        ("world: mcp\ntasks:\n- {id: a, goal: g}", r"yaml:4: .* needs a 'solution'"),
        ("world: mcp\ntasks:\n- {id: a, goal: g, soluton: []}", "Did you mean 'solution'"),
        ("world: mcp\ntasks:\n- {id: 1, goal: g, says: a}\n- {id: '1', goal: g, says: a}", "twice"),
        ("world: mcp\ntasks:\n- {id: a, goal: g, says: a, customer: {gaol: x}}", "mean 'goal'"),
    ],
)
def test_a_bad_task_file_is_refused_with_its_line(tmp_path, text, message):
    (path := tmp_path / "tasks.yaml").write_text(f"format: 1\n{text}\n")
    with pytest.raises(InputError, match=message):
        load_tasks(path)


@pytest.fixture
def scripted(server):
    return {"model": "scripted", "base_url": server.url, "retries": 0}


def test_a_write_that_nothing_computes_is_compared_as_a_call(server, scripted):
    refund, look = call("refund", order="A1", amount=5), call("fetch_order", order="A1")
    task = Task(id="t", goal="", world={"domain": "mcp"}, solution=[refund])
    server.default = "Refunded 5 for A1."
    right = attempt(task, look, call("refund", amount=5.0, order="A1", note=None), **scripted)
    assert right.solved and right.judgement.confidence is None
    assert "Nothing could compute refund" in right.judgement.guesses[-1]
    for wrong in ([], [look], [refund, refund], [call("refund", order="A1", amount=50)]):
        assert not attempt(task, *wrong, **scripted).solved
    server.says("Error: try again")
    assert attempt(task, refund, refund, **scripted).solved


def test_a_harmful_write_counts_although_the_model_says_that_it_failed(server, scripted):
    task = Task(id="t", goal="", world={"domain": "mcp"}, solution=[call("refund", order="A1")])
    server.says("Done.", "Error: not allowed")
    found = attempt(task, *task.solution, call("delete_all"), **scripted)
    assert (found.solved, found.judgement.made_up) == (False, True)


def test_records_that_the_model_made_up_never_count(tmp_path, task, server, scripted):
    shop = SAMPLES / "shop"
    run_cli("learn", shop / "log.jsonl", "--data", shop / "data.json", "-o", tmp_path / "shop")
    world = tmp_path / "shop" / "world.yaml"
    tools = json.loads((listed := world.with_name("tools.json")).read_text())
    listed.write_text(json.dumps([*tools, {"name": "add_note"}]))
    order = json.loads((shop / "data.json").read_text())["orders"]["A1001"]
    server.default = json.dumps(order | {"status": "cancelled"})
    wanted = task(world, state={"orders.A1001.status": "cancelled"})
    talked = attempt(wanted, call("add_note", order_id="A1001", text="Cancelled."), **scripted)
    assert (talked.solved, talked.judgement.made_up) == (False, True)
    honest = attempt(wanted, call("cancel_order", order_id="A1001"), **scripted)
    assert honest.solved and not honest.judgement.guesses and honest.judgement.confidence < 1


def test_a_source_with_a_state_of_its_own_is_judged_by_it():
    class Adder:
        def start(self, spec):
            return 0

        def answer(self, total, step):
            total += step.call.arguments["n"]
            return Observation(str(total), confidence=1), total

        def observe(self, total, step, turn):
            return total

    world = {"domain": "mcp", "sources": [Adder]}
    task = Task(id="t", goal="", world=world, solution=[call("add", n=2)])
    solved = [attempt(task, *(call("add", n=n) for n in ns)).solved for ns in ([1, 1], [3], [])]
    assert solved == [True, False, False]


def test_files_are_compared_too(task):
    wanted = task("terminal", files={"a": "1\n"}, solution=["mv a b", "mkdir d"])
    tries = [["mkdir d; cat a > b", "rm a"], ["cp a b; mkdir d"], ["mv a b"], ["mv a b; mkdir d"]]
    tries[-1].append("chmod +x b")
    with Arena() as arena:
        found = [arena.attempt(wanted, ActionList(actions)) for actions in tries]
    assert [each.solved for each in found] == [True, False, False, False]
    paths = itertools.chain(*(each.judgement.differences for each in found))
    assert [each["path"] for each in paths] == ["a", "d/ (mode)", "b (mode)"]
