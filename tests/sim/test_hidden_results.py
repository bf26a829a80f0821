"""Faults after which the agent and the world believe different things."""

import json

import pytest

import nextstate
from nextstate import Observation, ToolError, Trajectory, Turn
from nextstate.agents.faulty import FaultyEnv
from nextstate.cli.sample import SAMPLES
from nextstate.sim.faults import Fault
from tests.support.api import client_of, start
from tests.support.helpers import ACTIONS, call, run_cli
from tests.support.real import FakeEnv

LOST, STALE = {"kind": "lost_reply"}, {"kind": "stale_read"}
GET, PUT = call("get", key="a"), call("put", key="a", value=2)
ORDER, CANCEL = call("get_order", order_id="A100"), call("cancel_order", order_id="A100")


def get(arguments, data):
    if arguments["key"] not in data:
        raise ToolError("not found")
    return {"value": data[arguments["key"]]}


def put(arguments, data):
    data[arguments["key"]] = arguments["value"]
    return {"saved": arguments["key"]}


@pytest.fixture
def store(load):
    """None of its tools says whether it writes."""
    return load({"domain": "mcp"}, data={"a": 1, "b": 1}, handlers={"get": get, "put": put})


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    out, example = tmp_path_factory.mktemp("learned") / "shop", SAMPLES / "shop"
    learned = run_cli("learn", example / "log.jsonl", "--data", example / "data.json", "--out", out)
    assert learned.returncode == 0, learned.stderr
    return nextstate.World.load(out / "world.yaml")


def texts(env, *actions):
    return [env.step(action).text for action in actions]


def faults_met(env, *actions):
    return [env.step(action).meta.get("fault") for action in actions]


def stored(env):
    return Trajectory.model_validate(json.loads(json.dumps(env.trajectory.to_dict())))


@pytest.mark.parametrize("domain", ACTIONS)
def test_a_lost_reply_reads_as_a_timeout_and_the_model_knows_better(load, server, domain):
    world = load({"domain": "mcp"} if domain == "mcp" else domain, state=False)
    first, second = ACTIONS[domain]
    server.default = "the true result"
    timeout = world.episode(0, faults=[{"kind": "timeout"}]).step(first)
    env, drafts = world.episode(0, faults=[LOST | {"nth": 1}]), []
    seen = env.step(first, on_draft=drafts.append)
    assert seen == Observation(timeout.text, True, "fault", None, 1, meta={"fault": "lost_reply"})
    assert drafts == [] and len(server.requests) == 1
    for episode in (env, world.resume(stored(env))):
        episode.step(second)
        assert "the true result" in server.prompt() and timeout.text not in server.prompt()


def test_a_lost_write_takes_effect_and_only_the_turn_has_its_result(store):
    env = store.episode(faults=[LOST | {"tool": "put", "text": "504"}])
    assert env.step(PUT) == Observation("504", True, "fault", None, 1, meta={"fault": "lost_reply"})
    true = {
        "observation": '{"saved": "a"}',
        "is_error": False,
        "source": "handler",
        "confidence": 1,
    }
    assert env.trajectory.turns[0].meta["unspoiled"] == true
    assert env.data == store.resume(stored(env)).data == {"a": 2, "b": 1}


def test_an_error_can_be_lost_too(store):
    env = store.episode(faults=[LOST])
    assert env.step(call("get", key="z")).text == "MCP error -32001: Request timed out"
    assert env.turns[0].meta["unspoiled"]["observation"] == "not found"


@pytest.mark.parametrize("domain", ["terminal", "swe"])
@pytest.mark.parametrize("kind", ["lost_reply", "truncated", "malformed", "paginated"])
def test_resuming_a_shell_equals_living_through_a_fault(load, server, domain, kind):
    world = load(domain)
    env = world.episode(0, faults=[{"kind": kind, "tool": "tee"}])
    assert env.step("seq 6 | tee -a log").source == "fault"
    resumed = world.resume(stored(env))
    assert [past.turn.observation for past in resumed.history] == [env.history[0].turn.observation]
    seen = env.step("cat log")
    assert resumed.step("cat log") == seen and "1\n2\n3\n4\n5\n6\n" in seen.text
    assert seen.confidence == 1 and not server.requests


class Ledger:
    """Keeps its own state, which it can follow only from a whole result."""

    def start(self, spec):
        return ()

    def answer(self, paid, step):
        if step.call.name == "pay":
            made = {"id": f"payment-{len(paid)}"}
            seen = Observation(json.dumps(made), structured=made, meta={"fee": 3})
            return seen, (*paid, [made["id"], 3])
        return Observation(json.dumps(paid)), paid

    def observe(self, paid, step, turn):
        is_payment = step.call.name == "pay" and not turn.is_error
        return (*paid, [turn.structured["id"], turn.meta["fee"]]) if is_payment else paid


@pytest.mark.parametrize("kind", ["lost_reply", "truncated", "malformed", "paginated"])
def test_a_source_is_shown_the_true_result_on_resuming(load, kind):
    world = load({"domain": "mcp"}, sources=[Ledger])
    env = world.episode(0, faults=[{"kind": kind, "tool": "pay"}])
    assert env.step(call("pay")).source == "fault"
    assert texts(world.resume(stored(env)), call("list")) == ['[["payment-0", 3]]']


@pytest.mark.parametrize("value", [3, {}, {"observation": 1}, {"observation": "", "action": "x"}])
def test_a_malformed_true_result_is_refused(store, value):
    turn = Turn(action=PUT, observation="", source="fault", meta={"unspoiled": value})
    with pytest.raises(nextstate.InputError, match=r"t, turn 1: meta\.unspoiled"):
        store.resume(Trajectory(id="t", domain="mcp", turns=[turn]))


def test_a_real_environment_gets_the_action_whose_reply_is_lost():
    real = FakeEnv(lambda action: "refunded")
    env = FaultyEnv(real, [Fault(kind="lost_reply", nth=1)], 0)
    lost, second = env.step(CANCEL), env.step(CANCEL)
    assert (lost.text, lost.is_error) == ("MCP error -32001: Request timed out", True)
    assert lost.meta == {"fault": "lost_reply"} and second.text == "refunded"
    assert [turn.action for turn in real.turns] == [CANCEL, CANCEL]
    true = env.trajectory.turns[0].meta["unspoiled"]
    assert (true["observation"], true["source"]) == ("refunded", "real")
    with pytest.raises(nextstate.InputError, match="stale_read fault needs a simulated"):
        FaultyEnv(real, [Fault(kind="stale_read")], 0)


def test_a_stale_read_is_one_write_behind_and_changes_nothing(store):
    env = store.episode(faults=[STALE | {"times": 2}])
    assert faults_met(env, GET, PUT) == [None, None]
    stale = Observation(
        '{"value": 1}', False, "fault", {"value": 1}, 1, meta={"fault": "stale_read"}
    )
    assert env.peek(GET) == env.fork().step(GET) == env.step(GET) == stale
    assert env.turns[-1].meta["unspoiled"]["observation"] == '{"value": 2}'
    env.step(call("put", key="a", value=3))
    assert texts(env, GET, GET) == ['{"value": 2}', '{"value": 3}']
    assert env.data == {"a": 3, "b": 1}
    assert env._state.before_write.before_write is None


def test_a_new_record_is_not_found_yet(store):
    env = store.episode(faults=[STALE])
    env.step(call("put", key="z", value=1))
    seen = env.step(call("get", key="z"))
    assert (seen.text, seen.is_error, seen.source) == ("not found", True, "fault")


def test_a_call_that_changes_nothing_is_no_write(store):
    env = store.episode(faults=[STALE | {"times": 1}])
    other = call("get", key="b")
    assert faults_met(env, PUT, PUT, other, call("get", key="z"), GET) == [None] * 4 + [
        "stale_read"
    ]


def test_a_call_that_would_have_written_then_is_not_stale(load):
    def cancel(arguments, data):
        if data["status"] != "open":
            raise ToolError("already cancelled")
        data["status"] = "cancelled"
        return "done"

    world = load({"domain": "mcp"}, data={"status": "open"}, handlers={"cancel_order": cancel})
    assert texts(world.episode(faults=[STALE]), CANCEL, CANCEL) == ["done", "already cancelled"]


def test_nth_counts_the_calls_that_could_not_be_stale(store):
    env = store.episode(faults=[STALE | {"tool": "get", "nth": [1, 3]}])
    assert faults_met(env, GET, PUT, GET, GET, GET) == [None, None, None, "stale_read", None]


def test_a_later_fault_strikes_where_a_stale_read_does_not(store):
    env = store.episode(faults=[STALE, {"kind": "timeout", "nth": [2, 3]}])
    assert faults_met(env, PUT, call("put", key="b", value=9), GET) == [
        None,
        "timeout",
        "stale_read",
    ]
    assert env.data == {"a": 2, "b": 1}


def test_a_write_is_run_once_though_it_was_tried_for_staleness(load):
    calls = []
    world = load({"domain": "mcp"}, handlers={"put": lambda *given: calls.append(put(*given))})
    env = world.episode(faults=[STALE, LOST | {"nth": 2}])
    assert faults_met(env, PUT, call("put", key="b", value=3), PUT) == [None, "lost_reply", None]
    assert [made["saved"] for made in calls[:2]] == ["a", "b"] and env.data == {"a": 2, "b": 3}


def test_the_last_write_survives_a_resume_and_may_be_a_lost_one(store):
    env = store.episode(faults=[LOST | {"tool": "put"}, STALE])
    assert faults_met(env, PUT, GET) == ["lost_reply", "stale_read"]
    resumed = store.resume(stored(env))
    assert texts(resumed.fork(faults=[STALE]), GET) == ['{"value": 1}']
    assert texts(resumed, GET) == ['{"value": 2}']


def test_a_sources_own_state_can_be_stale(load):
    env = load({"domain": "mcp"}, sources=[Ledger]).episode(faults=[STALE | {"times": 1}])
    seen = texts(env, call("pay"), call("list"), call("list"))
    assert seen == ['{"id": "payment-0"}', "[]", '[["payment-0", 3]]']


def test_a_learned_world_loses_a_reply_and_reads_stale(shop):
    look, cancel = (call(name, order_id="A1001") for name in ("get_order", "cancel_order"))
    env = shop.episode(0, faults=[LOST | {"tool": "cancel_order", "nth": 1}, STALE | {"times": 1}])
    before, lost, again, stale, fresh = map(env.step, (look, cancel, cancel, look, look))
    assert lost.source == "fault" and again.text == "Error: only a pending order can be cancelled"
    assert (stale.text, stale.confidence) == (before.text, before.confidence)
    assert [json.loads(seen.text)["status"] for seen in (stale, fresh)] == ["pending", "cancelled"]
    assert shop.resume(stored(env)).step(look) == fresh


def test_a_rule_that_sets_the_same_value_again_is_no_write(shop):
    update = call("update_email", customer_id="C118", email="new@example.com")
    env = shop.episode(0)
    texts(env, update, update)
    for episode in (env, shop.resume(stored(env))):
        seen = episode.fork(faults=[STALE]).step(call("get_customer", customer_id="C118"))
        assert json.loads(seen.text)["email"] == "c118@example.com"


def test_only_the_files_of_a_terminal_are_stale(load, server):
    world = load("terminal")
    env = world.episode(0, files={"a": "one\n"}, faults=[STALE])
    actions = ["echo two > a", "echo two > a", "cd /tmp", "name=x", "pwd", "echo $name"]
    assert faults_met(env, *actions) == [None] * 6
    for episode in (env, world.resume(stored(env)).fork(faults=[STALE])):
        assert texts(episode, "cat /app/a") == [
            "root@sandbox:/tmp# cat /app/a\none\nroot@sandbox:/tmp#"
        ]
    assert faults_met(env, "cat /app/a | tee /app/b") == [None]
    missing = env.step("cat /app/b")
    assert missing.is_error and "No such file" in missing.text and missing.meta["exit_code"] == 1
    assert "\ntwo\n" in env.fork(faults=[]).step("cat /app/b").text and not server.requests


def test_a_file_tool_reads_stale(load):
    env = load("swe").episode(files={"a": "one\n"}, faults=[STALE | {"tool": "read_file"}])
    env.step(call("edit_file", path="a", old_string="one", new_string="two"))
    assert texts(env, call("read_file", path="a"), "cat a") == ["     1\tone\n", "two\n"]


def test_the_model_answers_as_if_the_write_had_not_been(load, server, tmp_path):
    def play(world):
        env = world.episode(0, faults=[STALE | {"times": 1}])
        return [(seen.text, seen.source) for seen in map(env.step, (CANCEL, ORDER, ORDER))]

    replies = ["cancelled now", "fresh answer", "stale answer", "last answer"]
    server.says(*(json.dumps({"status": status}) for status in replies))
    tools = [{"name": "cancel_order"}, {"name": "get_order", "annotations": {"readOnlyHint": True}}]
    spec = {"domain": "mcp", "tools": tools}
    lived = play(load(spec, record=tmp_path / "replay.jsonl"))
    assert [(json.loads(text)["status"], source) for text, source in lived] == [
        ("cancelled now", "model"),
        ("stale answer", "fault"),
        ("last answer", "model"),
    ]
    assert "cancelled now" in server.prompt(1) and "cancelled now" not in server.prompt(2)
    assert "fresh answer" in server.prompt(3) and "stale answer" not in server.prompt(3)
    assert play(nextstate.World.load(spec, replay=tmp_path / "replay.jsonl")) == lived


def test_a_screen_that_is_only_looked_at_can_be_stale(load, server):
    server.says("typed", "clicked", "clicked", "typed")
    env = load("web", state=False).episode(faults=[STALE])
    assert texts(env, *ACTIONS["web"], "noop()") == ["typed", "clicked", "typed"]
    assert "clicked" not in server.prompt() and env.true_screen == "clicked"


@pytest.mark.parametrize("by_model", [False, True])
def test_a_served_episode_keeps_both_faults_over_a_restart(store, load, server, tmp_path, by_model):
    def step(client, action, route="step", **more):
        reply = client.post(f"{episode}/{route}", json={"action": action, **more})
        return json.loads(reply.text.splitlines()[-1])

    if by_model:
        server.says('{"saved": "a"}', *(f'{{"value": {n}}}' for n in (2, 1, 2, 1, 2)))
        store = load({"domain": "mcp"}, tools=[{"name": "get"}, {"name": "put"}], read_only="get")
    with client_of(store, folder=tmp_path) as client:
        episode = start(client, faults=[LOST | {"nth": 1}, STALE | {"times": 2}])
        lost = step(client, PUT, "stream", idempotency_key="k")
        assert lost["meta"] == {"fault": "lost_reply"} and "saved" not in str(lost)
        assert step(client, GET)["observation"] == '{"value": 1}'
    with client_of(store, folder=tmp_path) as client:
        assert step(client, PUT, "stream", idempotency_key="k") == lost
        assert [step(client, GET)["observation"] for _ in "12"] == ['{"value": 1}', '{"value": 2}']
    assert len(server.requests) == 6 * by_model
