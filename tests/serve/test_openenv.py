import json
import subprocess
from contextlib import contextmanager

import httpx2
import jsonschema
import pytest
from websockets.exceptions import ConnectionClosedOK
from websockets.sync.client import connect

from tests.support.helpers import need_program
from tests.support.scripted import Fail
from tests.support.serving import serving

CLIENT = """
import json, sys
from openenv.core import GenericEnvClient
from openenv.core.env_server import (
    CallToolAction, CallToolObservation, ListToolsAction, State, Tool
)

with GenericEnvClient(base_url=sys.argv[1]).sync() as env:
    tools = [Tool(**tool).name for tool in env.step(ListToolsAction()).observation["tools"]]
    first = env.reset(seed=1, episode_id="run 1", max_turns=2)
    env.step({"action": "echo hello > a"})
    try:
        env.step({"action": "python3 --version"})
    except RuntimeError as error:
        failure = str(error)
    last = env.step(CallToolAction(tool_name="bash", arguments={"command": "cat a"}))
    called = CallToolObservation(**{key: last.observation[key] for key in ("tool_name", "result")})
    state = State(**env.state())
print(json.dumps([
    tools, first.observation["observation"], failure, called.result["data"], last.done,
    state.episode_id, state.step_count,
]))
"""


@contextmanager
def opened(url):
    with connect(url.replace("http", "ws", 1) + "/ws", proxy=None) as socket:

        def send(kind, **data):
            socket.send(json.dumps({"type": kind, "data": data}))
            return json.loads(socket.recv(30))["data"]

        send.socket = socket
        yield send


def test_the_real_client_plays_an_episode(load, server):
    python = need_program("openenv-python")
    server.says(Fail(500))
    with serving(load("terminal")) as url:
        done = subprocess.run([python, "-c", CLIENT, url], capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    tools, prompt, failure, screen, *end = json.loads(done.stdout)
    assert tools == ["bash", "send_keys"] and prompt == "root@sandbox:/app#"
    assert "EXECUTION_ERROR" in failure and "\nhello\n" in screen
    assert end == [True, "run 1", 2]


def test_messages_fit_the_schemas(load):
    actions = [
        {"type": "list_tools"},
        {"action": "pwd"},
        {"type": "call_tool", "tool_name": "bash", "arguments": {"command": "pwd"}},
        {"tool_name": "nope"},
    ]
    with serving(load("terminal"), load("web")) as url, opened(f"{url}/worlds/terminal") as send:
        schemas = httpx2.get(f"{url}/worlds/terminal/schema").json()
        assert schemas == httpx2.get(f"{url}/schema").json()
        assert httpx2.get(f"{url}/worlds/none/schema").is_client_error
        assert "no other" in send("reset", world="web")["message"]
        send("reset")
        for action in actions:
            jsonschema.validate(action, schemas["action"])
            reply = send("step", **action)
            jsonschema.validate(reply["observation"], schemas["observation"])
        assert reply["observation"]["result"]["is_error"]
        jsonschema.validate(send("state"), schemas["state"])


def test_bad_messages_lose_nothing(load):
    with serving(load("terminal"), load("web")) as url, opened(url) as send:
        assert send("step", action="pwd")["code"] == "SESSION_ERROR"
        assert "terminal" in send("reset")["message"]
        send("reset", world="terminal")
        send("step", action="echo kept > a")
        for data in ({"base_url": url}, {"files": "folder"}, {"seed": "x"}, {"episode_id": 1}):
            assert send("reset", world="terminal", **data)["code"] == "VALIDATION_ERROR"
        for data in ({}, {"action": 1}, {"command": "ls"}, {"type": "other"}):
            assert send("step", **data)["code"] == "VALIDATION_ERROR"
        assert send("stpe")["message"].endswith("Did you mean 'step'?")
        for text, code in [("{", "INVALID_JSON"), (b"\xff", "INVALID_JSON"), ("1", "UNKNOWN_TYPE")]:
            send.socket.send(text)
            reply = json.loads(send.socket.recv(30))
            assert (reply["type"], reply["data"]["code"]) == ("error", code)
        assert "\nkept\n" in send("step", action="cat a")["observation"]["observation"]


def test_a_socket_holds_one_episode_until_it_closes(load):
    with serving(load("terminal"), capacity=1) as url, opened(url) as send, opened(url) as other:
        send("reset")
        first = send("state")["id"]
        assert other("reset")["code"] == "CAPACITY_REACHED"
        send("reset")
        send("step", action="pwd")
        assert httpx2.get(f"{url}/v1/episodes/{first}").status_code == 404
        assert len(httpx2.get(f"{url}/v1/episodes/{send('state')['id']}").json()["turns"]) == 1
        with pytest.raises(ConnectionClosedOK):
            send("close")
        assert "observation" in other("reset")
        other.socket.close()
        with opened(url) as third:
            assert any("observation" in third("reset") for _ in range(1000))


def test_a_model_that_is_set_up_wrongly_gives_no_observation(load, tmp_path):
    (file := tmp_path / "m.gguf").write_bytes(b"GGUF")
    world = load("terminal", model=file, base_url=None, backend="transformers")
    with serving(world) as url, opened(url) as send:
        send("reset")
        reply = send("step", tool_name="bash", arguments={"command": "zork"})
    assert reply["code"] == "VALIDATION_ERROR" and "only llama.cpp" in reply["message"]
