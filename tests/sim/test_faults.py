import json
import re

import pytest

import nextstate
from tests.support.helpers import ACTIONS, call

FAILURES = ["timeout", "rate_limit", "server_error", "permission_denied", "network_error"]
FIND = call("search_products", query="lamp")


@pytest.mark.parametrize("domain", ACTIONS)
def test_each_failure_has_its_own_text_and_needs_no_model(load, server, domain):
    world, texts = load(domain), set()
    for kind in [*FAILURES, "disk_full"]:
        observation = world.episode(faults=[{"kind": kind}]).step(ACTIONS[domain][0])
        assert (observation.is_error, observation.source) == (True, "fault")
        assert "{name}" not in observation.text
        texts.add(observation.text)
    assert len(texts) == 6 and not server.requests


def test_errors_read_as_the_domains_own(load):
    env = load("terminal").episode(faults=[{"kind": "disk_full", "tool": "cp"}])
    assert env.step("cp a b").text == (
        "root@sandbox:/app# cp a b\ncp: write error: No space left on device\nroot@sandbox:/app#"
    )
    env = load("web").episode(faults=[{"text": "Crashed", "tool": "click"}])
    assert env.step("click('1')").text == f"Crashed\n\n{env.initial.text}"


def test_a_failed_action_has_no_effect(load, server):
    def cancel(arguments, data):
        data.clear()

    faults = [{"kind": "timeout", "tool": "cancel_*"}]
    env = load("mcp", handlers={"cancel_order": cancel}).episode(faults=faults)
    env.step(call("cancel_order", order_id="Z9"))
    env.step(FIND)
    assert env.data["orders"] and "Z9" not in server.prompt()


def struck(env, actions):
    return [n for n, action in enumerate(actions) if env.step(action).source == "fault"]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"nth": 2}, [1]),
        ({"nth": [1, 4]}, [0, 3]),
        ({"times": 2}, [0, 1]),
        ({"match": {"query": "b*"}}, [1, 3]),
        ({"match": {"query": "b*"}, "nth": 2}, [3]),
        ({"match": "at"}, [1, 2]),
        ({"tool": "get_order"}, []),
    ],
)
def test_rules_choose_calls(load, rule, expected):
    env = load("mcp").episode(faults=[{"kind": "timeout", **rule}])
    actions = [call("search_products", query=word) for word in ("ant", "bat", "cat", "bee")]
    assert struck(env, actions) == expected


def test_probability_follows_the_seed(load):
    faults = [{"kind": "timeout", "probability": 0.2}]
    world = load("mcp", faults=faults, handlers={"search_products": lambda *_: "[]"})
    runs = [struck(world.episode(seed), [FIND] * 500) for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2] and 70 < len(runs[0]) < 130
    env = world.episode(1)
    assert all(env.peek(FIND) == env.fork().step(FIND) == env.step(FIND) for _ in range(30))


@pytest.mark.parametrize("kind", ["truncated", "malformed"])
def test_a_spoiled_result_is_not_what_the_model_remembers(load, server, kind):
    whole = json.dumps([{"id": n} for n in range(9)])
    server.says(whole)
    env = load("mcp").episode(faults=[{"kind": kind, "nth": 1}])
    spoiled = env.step(FIND)
    assert spoiled.source == "fault" and spoiled.text.startswith(whole[:20])
    with pytest.raises(json.JSONDecodeError):
        json.loads(spoiled.text)
    env.step(FIND)
    assert whole in server.prompt()


def test_pages_can_be_followed_to_the_end(load, server):
    server.says(json.dumps(list(range(5))))
    env = load("mcp").episode(faults=[{"kind": "paginated", "limit": 2}])
    pages = [env.step(FIND).text]
    while cursor := re.search(r'"cursor": "(\w+)"', pages[-1]):
        pages.append(env.step(call("search_products", query="lamp", cursor=cursor[1])).text)
    assert [json.loads(page.split("\n")[0]) for page in pages] == [[0, 1], [2, 3], [4]]
    assert len(server.requests) == 1


def test_a_terminal_pages_like_more(load, server):
    server.says("root@sandbox:/app# seq 3\n1\n2\n3\nroot@sandbox:/app#")
    env = load("terminal").episode(faults=[{"kind": "paginated", "limit": 2}])
    assert env.step("seq 3").text == "root@sandbox:/app# seq 3\n1\n2\n--More--"
    assert env.step([{"keystrokes": " "}]).text == "3\nroot@sandbox:/app#"


def test_latency_waits_and_then_answers(load, monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr("nextstate.sim.faults.asyncio.sleep", sleep)
    observation = load("mcp").episode(faults=[{"kind": "latency", "seconds": 7}]).step(FIND)
    assert 7 in waits and (observation.text, observation.meta["fault"]) == ("ok", "latency")


def test_the_model_knows_of_a_partial_write(load, server):
    env = load("mcp").episode(faults=[{"kind": "partial_write", "tool": "place_order"}])
    assert env.step(call("place_order", product_id="p", quantity=1)).is_error
    env.step(FIND)
    assert "only part of it was written" in server.prompt()


def test_a_misspelt_fault_is_refused(load):
    with pytest.raises(nextstate.InputError, match="Did you mean 'timeout'"):
        load("mcp").episode(faults=[{"kind": "timout"}])
    with pytest.raises(nextstate.InputError, match="Did you mean 'get_order'"):
        load("mcp").episode(faults=[{"kind": "timeout", "tool": "get_ordr"}])
