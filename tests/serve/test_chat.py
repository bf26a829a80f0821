"""A world in the place of a world model, by URL and in `eval infer --whole`."""

import hashlib
import json

import openai
import pytest

import nextstate
from nextstate.eval.rows import as_rows, messages_of
from nextstate.predict import published
from tests.support.api import client_of, problem
from tests.support.helpers import ACTIONS, call, run_cli
from tests.support.scripted import tagged
from tests.support.serving import serving

PROMPT = "root@3f2a:/app#"
AGENTWORLD = "Qwen/Qwen-AgentWorld-35B-A3B"


def last_row(domain, turns, screen=""):
    turns = [{"action": action, "observation": seen} for action, seen in turns]
    context = {"initial_observation": screen}
    return [*as_rows(nextstate.Trajectory(id="t", domain=domain, context=context, turns=turns))][-1]


def shell_row(command):
    turns = [("echo one > a.txt", ""), ("echo two >> a.txt", ""), (command, "")]
    return last_row("terminal", [(c, f"{PROMPT} {c}\n{o}{PROMPT}") for c, o in turns], PROMPT)


def ask(client, model, row):
    return client.post("/v1/chat/completions", json={"model": model, "messages": messages_of(row)})


@pytest.mark.parametrize("model", ["terminal", "auto"])
def test_a_shell_row_is_answered_from_its_history_with_no_model(load, server, model):
    expected = tagged(f"{PROMPT} tac a.txt\ntwo\none\n{PROMPT}")
    with serving(load("terminal"), load("web")) as url:
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="EMPTY")
        asked = {"model": model, "messages": messages_of(shell_row("tac a.txt"))}
        reply = client.chat.completions.create(**asked, max_tokens=32768, temperature=0.6)
        chunks = list(client.chat.completions.create(**asked, stream=True))
        assert [card.id for card in client.models.list()] == ["terminal", "web", "auto"]
    assert reply.choices[0].message.content == chunks[0].choices[0].delta.content == expected
    assert reply.nextstate == {"source": "state", "confidence": 1} and not server.requests


def test_what_the_history_does_not_show_goes_to_the_model_with_the_rows_own_messages(load, server):
    row = shell_row("cat other.txt") | {"system_str": "Be a {kind} terminal.\n"}
    with client_of(load("terminal")) as client:
        server.default = f"{PROMPT} cat other.txt\nwords\n{PROMPT}"
        reply = ask(client, "terminal", row).json()
    assert reply["choices"][0]["message"]["content"] == tagged(server.default)
    assert reply["nextstate"]["source"] == "model"
    assert server.requests[0]["messages"][:-1] == messages_of(row)[:-1]


def test_tools_come_from_the_system_prompt_or_are_let_through(load, server):
    schema = {"type": "object", "required": ["city"]}
    declared = [{"type": "function", "function": {"name": "weather", "parameters": schema}}]
    system = f"Tools:\n{json.dumps(declared, indent=2)}\n{{ no JSON"
    calls = [call("weather"), call("weather", city="Oslo"), call("other"), call("get_order", n=1)]
    server.default = "fine"
    with client_of(load("mcp")) as client:
        rows = (last_row("mcp", [(each, "")]) | {"system_str": system} for each in calls)
        sources = [ask(client, "mcp", row).json()["nextstate"]["source"] for row in rows]
    assert sources == ["validation", "model", "model", "model"]


def test_the_screen_of_the_last_prompt_counts(load, server):
    row = last_row("web", [("click('1')", "[1] link 'Old'"), ("click('1')", "")], "[1] link 'A'")
    row["prompt"][-1] = row["prompt"][-1].replace("Old", "New")
    with client_of(load("web")) as client:
        assert ask(client, "web", row).status_code == 200
    assert "New" in server.prompt() and "Old" not in server.prompt()


def test_a_conversation_in_another_layout_is_refused(load):
    row = shell_row("ls")
    with client_of(load("terminal")) as client:
        assert problem(ask(client, "shell", row)) == (404, "not_found")
        assert "domain" in ask(client, "auto", row | {"system_str": "Hello."}).text
        refused = ask(client, "terminal", row | {"prompt": ["ls"] * 3})
        assert refused.status_code == 400 and "turn 1: a prompt has no **Action:**" in refused.text
        empty = client.post("/v1/chat/completions", json={"model": "terminal", "messages": []})
        assert problem(empty) == (400, "invalid_request")


def test_infer_whole_answers_in_process(tmp_path, server):
    rows = [shell_row("wc -l a.txt"), last_row("search", [(call("web_search", queries=["a"]), "")])]
    (tmp_path / "a_test.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    server.default = "1. A page"
    flags = ["--model-base-url", server.url, "--model-name", "m", "-o", tmp_path / "out"]
    assert run_cli("eval", "infer", "--data-dir", tmp_path, "--whole", *flags).returncode == 0
    shell, search = map(json.loads, (tmp_path / "out/predictions.jsonl").read_text().splitlines())
    assert "\n2 a.txt\n" in shell["gen"] and shell["source"] == "state"
    assert search["gen"] == tagged(server.default) and len(server.requests) == 1
    refused = run_cli("eval", "infer", "--data-dir", tmp_path, *flags)
    assert "other settings" in refused.stderr


@pytest.mark.parametrize("domain", ACTIONS)
def test_agentworld_gets_the_prompt_of_the_users_copy(load, server, tmp_path, monkeypatch, domain):
    monkeypatch.setenv(published.COPY, str(tmp_path))
    world, action = load({"domain": domain}, model=AGENTWORLD).model_only(), ACTIONS[domain][0]
    with pytest.raises(nextstate.InputError, match=f"has no prompts/{domain}/system_prompt.txt"):
        world.episode().step(action)
    (file := tmp_path / "prompts" / domain / "system_prompt.txt").parent.mkdir(parents=True)
    file.write_text('Theirs {"a": 1}\n{tool_definitions}{demonstrations}\n')
    world.episode().step(action)
    system, asked = (message["content"] for message in server.requests[0]["messages"])
    assert system.startswith('Theirs {"a": 1}\n') and system.endswith("\n")
    assert ('"arguments": "{' in asked) == (domain == "swe")


def test_the_prompt_is_fetched_once_and_checked(load, server, tmp_path, monkeypatch, caplog):
    import httpx2

    def step(served):
        published._fetched.cache_clear()
        reply = httpx2.Response(200, content=served, request=httpx2.Request("GET", server.url))
        monkeypatch.setattr(httpx2, "get", lambda url, **_: urls.append(url) or reply)
        load({"domain": "os"}, model=AGENTWORLD, record=tmp_path / "r").episode(len(urls)).step(
            "a()"
        )
        return server.requests[-1]["messages"][0]["content"]

    urls = []
    monkeypatch.delenv(published.COPY)
    monkeypatch.setenv("NEXTSTATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(published.SHA256, "os", hashlib.sha256(b"Theirs").hexdigest())
    assert step(b"A login page").startswith("# Task") and published.COPY in caplog.text
    assert step(b"Theirs") == step(b"") == "Theirs"
    assert len(urls) == 2 and published.REVISION in urls[0]
    monkeypatch.setenv(published.COPY, "nowhere")  # a replay needs no prompt
    nextstate.World.load({"domain": "os"}, replay=tmp_path / "r").episode(1).step("a()")


def test_search_takes_queries_as_agentworld_does(load, tmp_path):
    (tmp_path / "kettle.md").write_text("# Kettles\n\nDescale a kettle with vinegar.")
    env = load({"domain": "search", "corpus": str(tmp_path)}).episode()
    assert env.peek(call("web_search", queries=["kettle"])) == env.peek(
        call("web_search", query=["kettle"])
    )
    assert env.peek(call("web_search", queries=3)).source == "validation"
