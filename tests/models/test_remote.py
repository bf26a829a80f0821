import asyncio
import socket

import pytest

import nextstate
from nextstate.models.wire import thinking_fields
from tests.support.scripted import HANG_UP, Fail, Say, tagged

OUTAGES = [
    Fail(429),
    Fail(500),
    Fail(503),
    HANG_UP,
    Fail(200, "<html>"),
    Fail(200, {"choices": []}),
]


@pytest.mark.parametrize("outage", OUTAGES)
def test_an_outage_is_retried_a_bounded_number_of_times(load, server, outage):
    env = load("web", retries=1).episode()
    server.says(outage)
    assert env.step("noop()").text == "ok"
    server.default = outage
    with pytest.raises(nextstate.ModelError, match=server.url):
        env.step("noop()")
    assert len(server.requests) == 4 and len(env.trajectory.turns) == 1


def test_a_hang_times_out(load, server):
    server.says(Say("late", delay=2))
    with pytest.raises(nextstate.ModelError, match=r"within 0\.2 s"):
        load("web", timeout=0.2).episode().step("noop()")


def test_a_stream_that_breaks_off_is_no_observation(load, server):
    server.says(Say("half a scr", finish_reason=None))
    with pytest.raises(nextstate.ModelError, match="broke off"):
        load("web").episode().step("noop()", on_draft=lambda _: None)


def test_a_dead_server_is_named(load):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        with pytest.raises(nextstate.ModelError, match=f"{url} cannot be reached"):
            load("web", base_url=url).episode().step("noop()")


def test_only_our_own_key_is_sent(load, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-this-server")
    server.says(Fail(401))
    with pytest.raises(nextstate.ModelError, match="NEXTSTATE_API_KEY"):
        load("web", retries=3).episode().step("noop()")
    monkeypatch.setenv("NEXTSTATE_API_KEY", "secret")
    env = load("web").episode()
    env.step("noop()")
    assert [h["Authorization"] for h in server.headers] == ["Bearer EMPTY", "Bearer secret"]
    assert "secret" not in str(env.trajectory)


def test_concurrency_is_capped(load, server):
    server.default = Say(tagged("ok"), delay=0.2)
    world = load("web", concurrency=3)

    async def many():
        await asyncio.gather(*(world.episode().astep("noop()") for _ in range(9)))

    asyncio.run(many())
    assert server.most_running == 3


def test_agentworld_gets_its_sampling_settings(load, server, tmp_path):
    (template := tmp_path / "prompt.txt").write_text("Be a page.")
    load("web", model="Qwen/Qwen-AgentWorld-35B-A3B", template=template).episode().step("noop()")
    sent = {k: v for k, v in server.requests[0].items() if k not in ("messages", "model", "seed")}
    assert sent == {
        "temperature": 0.6,
        "top_p": 0.95,
        "top_k": 20,
        "max_tokens": 32768,
        "chat_template_kwargs": {"enable_thinking": True},
    }


@pytest.mark.parametrize("complaint", ["Unrecognized request argument: top_k", "Unknown field"])
def test_a_refused_field_is_dropped_for_good(load, server, complaint):
    server.default = lambda r: (
        Fail(400, {"error": {"message": complaint}}) if "top_k" in r else "ok"
    )
    env = load("web", top_k=20).episode()
    assert env.step("noop()").text == env.step("noop()").text == "ok"
    assert ["top_k" in request for request in server.requests] == [True, False, False]


def test_the_server_can_name_its_model_and_context(load, server):
    server.models = [{"id": "served", "max_model_len": 2000}]
    load("web", model=None).episode().step("noop()")
    assert (server.requests[0]["model"], server.requests[0]["max_tokens"]) == ("served", 1000)


def test_a_guided_model_continues_a_prefill(load, server):
    server.says(Say("  a\n"))
    text = load("terminal", guided=True, state=False).episode().step("ls").text
    assert text == "root@sandbox:/app# ls\n  a\nroot@sandbox:/app#"
    assert server.requests[0]["continue_final_message"] is True
    assert server.prompt().endswith("Output:\nroot@sandbox:/app# ls\n")


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": "Too much.", "code": "context_length_exceeded"}},
        {"error": "The number of tokens to keep is greater than the context length."},
        {"error": {"message": "the input length exceeds the context length"}},
        {"error": {"message": "litellm.ContextWindowExceededError: too many"}},
        {"error": {"message": "input length and `max_tokens` exceed context limit: 9 + 2 > 8"}},
        [{"error": {"message": "The count (9) exceeds the maximum number of tokens allowed (8)."}}],
    ],
)
def test_each_servers_overflow_trims_and_goes_on(load, server, body):
    env = load({"domain": "mcp"}).episode()
    server.says("row " * 500, "row " * 500, Fail(400, body))
    *_, last = [env.step({"name": "get"}) for _ in range(3)]
    assert last.text == "ok" and last.meta["trimmed_turns"]


def test_an_azure_address_keeps_its_query_out_of_errors_and_in_requests(load, server, monkeypatch):
    monkeypatch.setenv("NEXTSTATE_API_KEY", "sesame")
    env = load("web", base_url=f"{server.url}?api-version=2025-01-01").episode()
    env.step("noop()")
    assert server.paths[-1] == "/v1/chat/completions?api-version=2025-01-01"
    assert server.headers[-1]["api-key"] == "sesame"
    server.says(Fail(400, "no"))
    with pytest.raises(nextstate.ModelError, match=r"/v1 answered 400"):
        env.step("noop()")


def test_a_refusal_of_probabilities_is_no_bad_key(load, server):
    refusal = Fail(403, {"error": {"message": "You are not allowed to request logprobs."}})
    server.default = lambda request: refusal if "logprobs" in request else "ok"
    assert load("web", confidence="tokens").episode().step("noop()").confidence == 1


def test_thinking_is_turned_off_as_each_server_understands(load, server):
    load("web", thinking=False).episode().step("noop()")
    assert server.requests[-1]["reasoning_effort"] == "none"
    server.says(Fail(400, {"error": {"message": "Thinking cannot be turned off for this model."}}))
    assert load("web", thinking=False).episode().step("noop()").text == "ok"
    server.models = [{"id": "scripted", "owned_by": "vllm"}]
    load("web", thinking=False).episode().step("noop()")
    assert "reasoning_effort" not in server.requests[-1]
    assert server.requests[-1]["chat_template_kwargs"] == {"enable_thinking": False}
    assert thinking_fields("https://api.deepseek.com", False, False) == {
        "thinking": {"type": "disabled"}
    }


@pytest.mark.parametrize(
    ("reply", "observation"),
    [('```json\n{"id": 1}\n```', '{"id": 1}'), ("```python\nx = 1\n```", "```python\nx = 1\n```")],
)
def test_a_fence_round_a_tools_json_is_taken_off(load, server, reply, observation):
    server.says(reply)
    assert load({"domain": "mcp"}).episode().step({"name": "get"}).text == observation
