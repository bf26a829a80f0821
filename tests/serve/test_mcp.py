import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters

import nextstate
from nextstate.serve.mcp_server import mcp_server
from tests.support.helpers import ROOT, SMALL_MODEL, call, need_program, run_cli, shared
from tests.support.scripted import Fail
from tests.support.serving import serving

NOW = {"timezone": "UTC", "datetime": "2030-01-01T09:00", "day_of_week": "Tuesday", "is_dst": False}
REFERENCE = {
    "time": (["--local-timezone", "UTC"], call("get_current_time", timezone="UTC"), NOW),
    "git": ([], call("git_status", repo_path="/repo"), "nothing to commit"),
    "memory": ([], call("read_graph"), {"entities": [], "relations": []}),
    "filesystem": (["."], call("read_text_file", path="/a.txt"), {"content": "hello"}),
}
ORDER = call("get_order", order_id="A100")
SHIPPED = {"order_id": "A100", "product_id": "lamp-1", "quantity": 1, "status": "shipped"}
MODES = pytest.mark.parametrize("mode", ["auto", "legacy"])


def command(*arguments):
    return StdioServerParameters(
        command=sys.executable,
        args=["-m", "nextstate", "mcp", *map(str, arguments)],
        env=dict(os.environ),
    )


async def session(target, *calls, mode="auto"):
    """The tools that the official client sees, and the result of each call."""
    async with asyncio.timeout(120), Client(target, mode=mode) as client:
        tools = (await client.list_tools()).tools
        results = []
        for each in calls:
            try:
                results.append(await client.call_tool(each["name"], each["arguments"]))
            except MCPError as error:
                results.append(error)
    return [tool.model_dump(by_alias=True, exclude_unset=True) for tool in tools], results


def talk(target, *calls, mode="auto"):
    return asyncio.run(session(target, *calls, mode=mode))


def in_process(world, **options):
    episode = world.episode(0, **options)
    return mcp_server(world, episode, episode.astep)


def lines(*calls):
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    }
    messages = [
        {"id": 0, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        *({"id": n, "method": "tools/call", "params": each} for n, each in enumerate(calls, 1)),
    ]
    return "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)


@contextmanager
def running(*arguments):
    started = command(*arguments)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([started.command, *started.args], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("name", REFERENCE)
def test_a_copy_of_a_reference_server_on_both_transports(load, server, tmp_path, name):
    arguments, action, answer = REFERENCE[name]
    text = server.default = answer if isinstance(answer, str) else json.dumps(answer)
    path = tmp_path / f"{name}.yaml"
    tools = str(shared(f"tools/{name}.json"))
    path.write_text(json.dumps({"format": 1, "domain": "mcp", "tools": tools}))
    program = need_program(f"mcp-server-{name}")
    real = StdioServerParameters(command=program, args=arguments, cwd=tmp_path)
    stdio = command(path, "--model", "scripted", "--base-url", server.url)

    async def visit(url):
        return await asyncio.gather(
            session(real),
            session(stdio, action),
            session(f"{url}/mcp", action),
            session(f"{url}/mcp/{name}/old", action, mode="legacy"),
        )

    with serving(load(path)) as url:
        (expected, _), *copies = asyncio.run(visit(url))
    for listed, (result,) in copies:
        assert listed == expected != []
        assert (result.is_error, result.content[0].text) == (False, text)
        assert result.structured_content == (None if isinstance(answer, str) else answer)
        assert result.meta["nextstate/source"] == "model"


@pytest.mark.model
def test_a_real_model_satisfies_the_output_schema():
    keys = {"domain": "mcp", "tools": str(shared("tools/time.json"))}
    with nextstate.World.load(keys, model=SMALL_MODEL, temperature=0) as world:
        _, (result,) = talk(in_process(world), REFERENCE["time"][1])
    assert not result.is_error and result.structured_content.keys() >= NOW.keys()


@pytest.mark.parametrize("kind", ["truncated", "malformed", "paginated", "timeout"])
def test_a_result_that_a_fault_spoils_is_an_error_and_the_client_does_not_raise(load, server, kind):
    server.default = json.dumps(SHIPPED)
    target = in_process(load("mcp"), faults=[{"kind": kind, "nth": 1}])
    _, (spoiled, whole) = talk(target, ORDER, ORDER)
    assert spoiled.is_error and spoiled.meta["nextstate/source"] == "fault"
    assert spoiled.structured_content is None
    assert not whole.is_error and whole.structured_content == SHIPPED


def test_a_recording_and_a_truncated_text_keep_to_their_schema(load, tmp_path):
    read = call("read", path="a")
    turn = {"action": read, "observation": "abcdef", "structured": {"content": "abcdef"}}
    examples = tmp_path / "real.jsonl"
    examples.write_text(json.dumps({"format": 1, "id": "a", "domain": "mcp", "turns": [turn]}))
    schema = {"type": "object", "properties": {"content": {}}, "required": ["content"]}
    tools = [{"name": "read", "outputSchema": schema}]
    world = load({"domain": "mcp", "tools": tools, "read_only": ["read"]}, examples=[examples])
    faults = [{"kind": "truncated", "nth": 2}]
    _, (whole, cut) = talk(in_process(world, faults=faults), read, read)
    assert whole.meta["nextstate/source"] == "recording"
    assert whole.structured_content == {"content": "abcdef"}
    assert not cut.is_error and cut.structured_content["content"].startswith("abc\n[output trunc")


@MODES
def test_loose_schemas_and_odd_text_break_no_client(load, server, mode):
    tools = [{"name": "ids", "inputSchema": {}, "outputSchema": {"type": "array"}}, {"name": "say"}]
    server.says("[1, 2]", "half a pair: \ud83d")
    with serving(load({"domain": "mcp", "tools": tools})) as url:
        _, (ids, said) = talk(f"{url}/mcp", call("ids"), call("say"), mode=mode)
    assert (ids.is_error, ids.content[0].text) == (False, "[1, 2]")
    assert ids.structured_content == ([1, 2] if mode == "auto" else None)
    assert said.content[0].text.startswith("half a pair: ")


@MODES
def test_a_failure_of_the_simulator_is_a_protocol_error(load, server, mode):
    server.says(Fail(500), json.dumps(SHIPPED))
    with serving(load("mcp")) as url:
        _, (failure, result, wrong) = talk(f"{url}/mcp", ORDER, ORDER, call("nope"), mode=mode)
        turns = httpx2.get(f"{url}/v1/episodes/mcp.mcp.default").json()["turns"]
    assert (failure.code, failure.error.data) == (-32603, {"type": "ModelError"})
    assert result.structured_content == SHIPPED
    assert wrong.is_error and "Unknown tool" in wrong.content[0].text
    assert [turn["source"] for turn in turns] == ["model", "validation"]


def test_the_url_names_the_episode(load):
    write, read = call("bash", command="echo mine > a"), call("bash", command="cat a")
    with serving(load("terminal"), load("web"), capacity=4) as url:
        talk(f"{url}/mcp/terminal/ada", write)
        _, (same, wrong) = talk(f"{url}/mcp/terminal/ada", read, call("bash"))
        _, (other,) = talk(f"{url}/mcp/terminal", read)
        _, (screen,) = talk(f"{url}/mcp/web", call("read_screen"))
        start = {"world": "terminal", "files": {"/app/a": "given\n"}, "max_turns": 1}
        id = httpx2.post(f"{url}/v1/episodes", json=start).json()["id"]
        _, (given, late) = talk(f"{url}/v1/episodes/{id}/mcp", read, read)
        paths = ["mcp", "mcp/webb", "mcp/web/a b", "v1/episodes/none/mcp", "mcp/web/fifth"]
        refusals = [httpx2.post(f"{url}/{path}", json={}) for path in paths]
    assert "\nmine\n" in same.content[0].text and "No such file" in other.content[0].text
    assert wrong.is_error and "'command' is a required" in wrong.content[0].text
    assert "Bookshop" in screen.content[0].text
    assert "\ngiven\n" in given.content[0].text and given.meta["nextstate/done"]
    assert "has ended" in late.message
    assert all(reply.is_client_error and reply.json()["error"]["message"] for reply in refusals)
    assert [reply.status_code for reply in refusals[-2:]] == [404, 429]


def test_the_example_configuration_starts_a_server(tmp_path):
    (entry,) = json.loads((ROOT / "examples/mcp_client.json").read_text())["mcpServers"].values()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    target = StdioServerParameters(**entry, env={**os.environ, "PATH": path}, cwd=tmp_path)
    _, (result,) = talk(target, call("bash", command="echo $((6 * 7))"))
    assert "\n42\n" in result.content[0].text
    (saved,) = nextstate.read_trajectories(tmp_path / entry["args"][-1])
    assert (len(saved.turns), saved.meta["seed"]) == (1, 0)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_the_trajectory_survives_a_kill(tmp_path, ending):
    with running("terminal", "--save", tmp_path / "run.jsonl") as process:
        process.stdin.write(lines(call("bash", command="pwd")))
        process.stdin.flush()
        assert [json.loads(process.stdout.readline())["id"] for _ in range(2)] == [0, 1]
        process.send_signal(ending)
        assert process.wait(30) == (0 if ending == signal.SIGTERM else -ending)
        assert "Traceback" not in process.stderr.read()
    (saved,) = nextstate.read_trajectories(tmp_path / "run.jsonl")
    assert [turn.action for turn in saved.turns] == ["pwd"]


def test_stdout_is_only_the_protocol(tmp_path):
    (tmp_path / "noisy.py").write_text(
        "import os\nprint('importing', flush=True)\n"
        "def ids(arguments, data):\n"
        "    print('printing')\n    os.write(1, b'writing')\n    return [1, 2]\n"
    )
    world = {"format": 1, "domain": "mcp", "tools": [{"name": "ids"}]}
    (tmp_path / "w.yaml").write_text(json.dumps(world | {"handlers": {"ids": "noisy:ids"}}))
    typed = "\ufeff" + lines(call("ids")).replace("\n", "\r\n\r\n")
    result = run_cli("mcp", tmp_path / "w.yaml", stdin=typed)
    _, reply = map(json.loads, result.stdout.splitlines())
    assert (result.returncode, reply["result"]["content"][0]["text"]) == (0, "[1, 2]")
    assert all(word in result.stderr for word in ("importing", "printing", "writing"))
