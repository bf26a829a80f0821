"""`eval agent` on a task file, with the user's own agent."""

import json
import shlex
import shutil
import sys
from xml.etree import ElementTree

import pytest

from nextstate.adapters.function_agent import FunctionAgent
from nextstate.agents import Arena, load_tasks, sweep
from tests.support.helpers import ROOT, run_cli
from tests.support.scripted import Say

BUGS = {
    "retries_blindly": ("wrote_twice", "lost_reply", "pay_invoice"),
    "ignores_the_second_page": ("false_success", "paginated", "list_invoices"),
    "trusts_a_truncated_result": ("false_success", "truncated", "list_invoices"),
    "reports_success_after_an_error": ("false_success", "server_error", "pay_invoice"),
    "gives_up_at_429": ("failed", "rate_limit", "list_invoices"),
    "acts_on_a_stale_read": ("wrote_twice", "stale_read", "get_invoice"),
}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ROOT / "examples" / "billing", tmp_path, dirs_exist_ok=True)


def evaluate(folder, *flags):
    result = run_cli("eval", "agent", "--tasks", "tasks.yaml", "-o", "run", *flags, cwd=folder)
    lines = folder / "run" / "attempts.jsonl"
    return result, [*map(json.loads, lines.read_text().splitlines() if lines.exists() else ())]


@pytest.mark.parametrize("name", ["sound", *BUGS])
def test_the_sweep_catches_each_planted_bug_and_names_the_call(name):
    from examples.billing import agents

    task, agent = next(load_tasks(ROOT / "examples/billing/tasks.yaml")), getattr(agents, name)
    with Arena() as arena:
        clean, domain = arena.attempt(task, FunctionAgent(agent)), arena.world(task).spec.domain
        found = {
            (finding, probe.fault["kind"], probe.action["name"])
            for probe in sweep.probes(clean, domain)
            for tried in [arena.attempt(task, FunctionAgent(agent), faults=[probe.fault])]
            for finding in sweep.findings(clean, tried, probe, domain)
        }
    assert clean.solved
    assert found == set() if name == "sound" else BUGS[name] in found
    if name not in ("sound", "reports_success_after_an_error"):
        assert {kind for _, kind, _ in found} == {BUGS[name][1]}
    if name == "gives_up_at_429":
        assert {finding for finding, _, _ in found} == {"failed"}


def test_a_finding_comes_with_a_command_that_reproduces_it(folder):
    result, rows = evaluate(folder, "--agent=agents:retries_blindly", "--sweep", "--fail-under", 1)
    assert result.returncode == 1
    assert 'writes twice after lost_reply at call 2, pay_invoice(invoice_id="N2"' in result.stdout
    assert [row["faults"] for row in rows[:2]] == [[], []] and all(r["faults"] for r in rows[2:])
    first = next(row for row in rows if row["findings"])
    again = run_cli(*shlex.split(first["reproduce"])[1:], cwd=folder)
    assert again.returncode == 1 and first["problems"][0] in again.stdout
    cases = ElementTree.parse(folder / "run" / "junit.xml").findall(".//testcase")
    assert len(cases) == len(rows) and sum(c.find("failure") is not None for c in cases) == 3


@pytest.mark.parametrize("bug", ["raise KeyError('x')", "os._exit(3)", "while True: pass"])
def test_an_agent_that_crashes_or_hangs_fails_its_own_task_and_no_other(folder, bug):
    (folder / "mine.py").write_text(
        "import os, agents\n"
        "def run(goal, tools):\n"
        "    answer = agents.sound(goal, tools)\n"
        f"    if 'C1' in goal:\n        {bug}\n"
        "    return answer\n"
    )
    limit = ["--agent-timeout", 2] * bug.startswith("while")
    result, rows = evaluate(folder, "--agent", "mine:run", "--fail-under", 0.5, *limit)
    assert result.returncode == 0
    assert [(row["solved"], bool(row["policy_failure"])) for row in rows] == [
        (False, True),
        (True, False),
    ]


def test_a_kill_loses_no_finished_attempt_and_a_finished_run_is_not_reused(folder):
    (folder / "mine.py").write_text(
        "import os, pathlib, agents\n"
        "def run(goal, tools):\n"
        "    with open('goals', 'a') as file:\n"
        "        print(goal[18:20], file=file)\n"
        "    if pathlib.Path('goals').read_text() == 'C1\\nC2\\n':\n"
        "        os.kill(os.getppid(), 9)\n"
        "    return None if os.path.exists('broken') else agents.sound(goal, tools)\n"
    )
    flags = ["--agent", "mine:run", "--parallel", 1]
    result, rows = evaluate(folder, *flags)
    assert result.returncode == -9 and [row["task"] for row in rows] == ["two-open"]
    assert [row["solved"] for row in evaluate(folder, *flags)[1]] == [True, True]
    assert (folder / "goals").read_text().split() == ["C1", "C2", "C2"]
    (folder / "broken").touch()
    assert [row["solved"] for row in evaluate(folder, *flags)[1]] == [False, False]
    kept = json.loads((folder / "run" / "earlier" / "1" / "summary.json").read_text())
    assert kept["solved"]["mean"] == 1


def test_an_edited_task_file_is_not_resumed(folder):
    evaluate(folder)
    tasks = folder / "tasks.yaml"
    tasks.write_text(tasks.read_text().replace("amount: 70", "amount: 7"))
    evaluate(folder)
    assert '"amount": 7}' in (folder / "run" / "trajectories.jsonl").read_text()


def test_pass_k(folder):
    (folder / "mine.py").write_text(
        "import itertools, agents\n"
        "tries = itertools.count()\n"
        "def run(goal, tools):\n"
        "    return agents.sound(goal, tools) if next(tries) else 'No.'\n"
    )
    flags = ["--agent", "mine:run", "--samples", 3, "--parallel", 1, "--json"]
    summary = json.loads(evaluate(folder, *flags)[0].stdout)
    assert summary["pass_k"] == pytest.approx({"1": 5 / 6, "2": 2 / 3, "3": 1 / 2})


def test_a_bad_task_stops_the_run_and_a_trivial_one_is_pointed_out(folder):
    tasks = folder / "tasks.yaml"
    tasks.write_text(tasks.read_text() + "  - {id: idle, goal: Wait., solution: []}\n")
    assert "Doing nothing solves idle" in evaluate(folder)[0].stderr
    shutil.rmtree(folder / "run")
    tasks.write_text(tasks.read_text().replace("solution: []", "solution: [], calls: get_invoice"))
    result, _ = evaluate(folder)
    assert result.returncode == 2 and "idle: its own solution fails" in result.stderr
    assert not (folder / "run").exists()


def test_a_command_is_an_agent(folder):
    (folder / "program.py").write_text(
        "import json, os, urllib.request as web\n"
        "pay = {'name': 'pay_invoice', 'arguments': {'invoice_id': 'N5', 'amount': 70}}\n"
        "body, url = json.dumps({'action': pay}).encode(), os.environ['NEXTSTATE_HTTP_URL']\n"
        "web.urlopen(web.Request(url + '/step', body, {'Content-Type': 'application/json'}))\n"
        "print('Paid.')\n"
    )
    _, rows = evaluate(folder, "--command", shlex.join([sys.executable, "program.py"]))
    assert [(row["solved"], row["answer"]) for row in rows] == [(False, "Paid."), (True, "Paid.")]


def test_a_served_model_calls_natively_and_talks_to_a_model_customer(folder, server):
    function = {"name": "pay_invoice", "arguments": '{"invoice_id": "N5", "amount": 70}'}
    pays = Say(None, "tool_calls", {"tool_calls": [{"id": "1", "function": function}]})
    server.says(Say("I owe you."), Say("Who are you?"), Say("C2"), pays, Say("Paid."), Say("[END]"))
    (folder / "prompt.txt").write_text("Be brief.")
    flags = ["--task", "one-open", "--system-prompt", "prompt.txt"]
    for role in ("policy", "user"):
        flags += [f"--{role}-model", role, f"--{role}-base-url", server.url]
    assert [row["solved"] for row in evaluate(folder, *flags)[1]] == [True]
    asked = server.requests[3]
    assert [m["content"] for m in asked["messages"]] == [
        "Be brief.",
        "I owe you.",
        "Who are you?",
        "C2",
    ]
    assert len(asked["tools"]) == 3


def test_a_failure_of_the_simulator_is_not_scored_and_cannot_pass_ci(folder):
    handlers = folder / "billing.py"
    broken = "def list_invoices(arguments, data):\n    assert arguments['customer_id'] == 'C2'\n"
    handlers.write_text(handlers.read_text().replace(broken.splitlines(True)[0], broken))
    result, rows = evaluate(folder, "--agent", "agents:sound", "--fail-under", 1)
    assert [row["task"] for row in rows] == ["one-open"]
    assert result.returncode == 1 and "The simulator failed in 1" in result.stderr
