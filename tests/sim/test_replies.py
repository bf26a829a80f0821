import json

import pytest

import nextstate
from tests.support.helpers import call
from tests.support.scripted import Say, tagged

ACTION = call("search_products", query="lamp")
OPEN, CLOSE = "<predicted_observation>", "</predicted_observation>"


@pytest.mark.parametrize(
    ("reply", "text", "reasoning"),
    [
        (Say(tagged("  two\n\n")), "  two\n\n", None),
        (Say(tagged("\n\tx")), "\n\tx", None),
        (Say(tagged("")), "", None),
        (Say(OPEN + CLOSE), "", None),
        (Say(f"{OPEN} x {CLOSE}\nThat was right."), " x ", None),
        (Say(tagged("x"), message={"reasoning": "vllm"}), "x", "vllm"),
        (Say(tagged("x"), message={"reasoning_content": "llama"}), "x", "llama"),
        (Say("<think>inline</think>\n\n" + tagged("x")), "x", "inline"),
        (Say("opened by the template</think>\n\n" + tagged("x")), "x", "opened by the template"),
        (Say(f"use {OPEN}</think>" + tagged("x")), "x", f"use {OPEN}"),
        (Say(tagged("draft") + "</think>" + tagged("x")), "x", tagged("draft")),
        (Say("so</think>\n\n  untagged"), "  untagged", "so"),
        (Say("  untagged\n"), "  untagged\n", None),
        (Say("**Environment Observation:**\n  x"), "  x", None),
        (Say(tagged("<think>a</think>b")), "<think>a</think>b", None),
        (Say(tagged("a</think>b")), "a</think>b", None),
        (Say("why</think>" + tagged("a</think>b")), "a</think>b", "why"),
        (Say("file: <think>a</think>b"), "file: <think>a</think>b", None),
        (Say(tagged(f"a {OPEN}b{CLOSE} c")), f"a {OPEN}b{CLOSE} c", None),
        (Say(tagged("I will be late, wrote Ada")), "I will be late, wrote Ada", None),
    ],
)
@pytest.mark.parametrize("on_draft", [None, lambda _: None], ids=["whole", "streamed"])
def test_the_observation_is_found(load, server, reply, text, reasoning, on_draft):
    server.says(reply)
    observation = load("mcp").episode().step(ACTION, on_draft=on_draft)
    assert (observation.text, observation.meta.get("reasoning")) == (text, reasoning)


BAD = [
    (Say("Let me think about what the", "length"), "cut off"),
    (Say(None, "length", {"reasoning": "hmm"}), "cut off"),
    (Say(f"{OPEN}\nhalf"), "cut off"),
    (Say("<think>never closed"), "cut off"),
    (Say(None, message={"reasoning": "only thoughts"}), "no observation"),
    (Say(tagged(json.dumps(ACTION))), "echoed"),
    (Say(f"```json\n{json.dumps(ACTION, indent=2)}\n```"), "echoed"),
    (Say(json.dumps(call("place_order", quantity=1))), "agent's role"),
    (Say("I'll search for lamps next."), "agent's role"),
    (Say(tagged("[]\n### Turn 2\n**Action:**\nmore")), "agent's role"),
    (Say(None, "stop", {"tool_calls": [{"id": "1"}]}), "agent's role"),
]


@pytest.mark.parametrize(("reply", "problem"), BAD)
def test_a_bad_reply_is_retried_and_then_raises(load, server, reply, problem):
    env = load("mcp").episode()
    server.says(reply)
    assert env.step(ACTION).text == "ok"
    server.default = reply
    with pytest.raises(nextstate.ReplyError, match=problem):
        env.step(ACTION)
    assert len(server.requests) == 2 + 4
    assert [turn.observation for turn in env.trajectory.turns] == ["ok"]


def test_a_terminal_may_not_type_for_the_agent(load, server):
    screen = "root@sandbox:/app# ls\na.txt\nroot@sandbox:/app#"
    server.says("ls", screen + " cat a.txt\nhi\nroot@sandbox:/app#", screen)
    assert load("terminal", state=False).episode().step("ls").text == screen


def test_markers_that_the_agent_wrote_may_be_read_back(load, server):
    server.says("", "**Action:**\n")
    env = load("swe", state=False).episode()
    env.step("echo '**Action:**' > notes")
    assert env.step("cat notes").text == "**Action:**\n"


@pytest.mark.parametrize(
    ("domain", "action", "text", "is_error"),
    [
        ("mcp", ACTION, "Error: no such product", True),
        ("mcp", ACTION, '{"error": "gone"}', True),
        ("mcp", ACTION, '{"error": null, "errors_fixed": 3}', False),
        ("swe", "cat x", "cat: x: No such file or directory\n", True),
        ("swe", "cat x", "how to handle an error\n", False),
    ],
)
def test_the_domain_judges_errors(load, server, domain, action, text, is_error):
    server.says(text)
    assert load(domain, state=False).episode().step(action).is_error is is_error
