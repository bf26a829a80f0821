import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import nextstate
from nextstate.serve.access import Access
from tests.support.api import bash, client_of, fork, output, problem, start
from tests.support.helpers import SMALL_MODEL, run_cli
from tests.support.scripted import Fail, Say, ScriptedServer, tagged


@pytest.fixture
def client(load):
    with client_of(load("swe")) as client:
        yield client


def test_an_episode_from_start_to_end(client):
    episode = start(client, seed=7, files={"a.txt": "one\n"})
    assert client.post(f"{episode}/step", json=bash("cat a.txt")).json() == {
        "observation": "one\n",
        "is_error": False,
        "source": "state",
        "confidence": 1.0,
    }
    client.post(f"{episode}/peek", json=bash("rm a.txt"))
    branch = fork(client, episode)
    output(client, branch, "echo two > a.txt")
    assert output(client, episode, "cat a.txt") == "one\n"
    trajectory = nextstate.Trajectory.model_validate(client.get(episode).json())
    assert episode.endswith(trajectory.id) and trajectory.meta["seed"] == 7
    assert len(trajectory.turns) == 2
    assert client.delete(episode).status_code == 204
    assert problem(client.get(episode)) == (404, "not_found")
    assert output(client, branch, "cat a.txt") == "two\n"


def test_going_back_asks_the_model_nothing(client, server):
    episode = start(client, files={"a": ""})
    server.says("guessed")
    for command in ("zork > a", "echo more >> a"):
        output(client, episode, command)
    branch = fork(client, episode, turns=1)
    assert output(client, branch, "cat a").strip() == "guessed" and len(server.requests) == 1
    assert output(client, fork(client, branch, turns=0), "cat a") == ""
    assert problem(client.post(f"{episode}/fork", json={"turns": 3}))[0] == 400


def test_a_fork_can_take_new_faults_and_an_instruction(client, server):
    once = {"kind": "timeout", "times": 1}
    episode = start(client, faults=[once])
    assert "timed out" in output(client, episode, "echo hi")
    faults = [{"kind": "disk_full", "match": "touch"}, once]
    branch = fork(client, episode, faults=faults, instruction="Speak French.")
    assert output(client, branch, "echo hi") == "hi\n"
    assert "space" in output(client, branch, "touch x")
    output(client, branch, "zork")
    assert "Speak French." in server.prompt()
    assert "space" in output(client, fork(client, branch, turns=2), "touch y")


def test_changes_to_files(client):
    episode = start(client, files={"old": "1\n", "gone/x": "é", "tool": ""})
    output(client, episode, "echo 2 >> old; rm -r gone; chmod +x tool; echo n > /tmp/new")
    expected = [
        ("/app/gone", "deleted", None, None, []),
        ("/app/gone/x", "deleted", "é", None, ["- é"]),
        ("/app/old", "modified", "1\n", "1\n2\n", ["  1", "+ 2"]),
        ("/app/tool", "mode", "", "", []),
        ("/tmp/new", "created", None, "n\n", ["+ n"]),
    ]
    for _ in range(2):  # as the last turn, then as an earlier one
        files = client.get(f"{episode}/changes?turn=1").json()["files"]
        assert [tuple(file.values()) for file in files] == expected
        output(client, episode, "cat old")
    assert client.get(f"{episode}/changes?turn=2").json() == {"files": [], "more": 0}


def test_a_retry_does_not_act_twice(client, server):
    episode = start(client, files={"n": ""}, max_turns=2)
    server.default = Say(tagged("x"), delay=0.2)
    body, key = bash("zork; echo 1 >> n"), {"Idempotency-Key": "k"}
    with ThreadPoolExecutor(3) as pool:
        sent = [pool.submit(client.post, f"{episode}/step", json=body, headers=key) for _ in "123"]
    assert len({reply.result().text for reply in sent}) == 1 and len(server.requests) == 1
    other = client.post(f"{episode}/step", json=bash("ls"), headers=key)
    assert problem(other) == (409, "conflict")
    last = {**bash("cat n"), "idempotency_key": "last"}
    for _ in range(2):
        reply = client.post(f"{episode}/step", json=last).json()
        assert reply["observation"] == "1\n" and reply["done"]
    assert problem(client.post(f"{episode}/step", json=bash("ls"))) == (409, "episode_ended")


def test_steps_are_ordered_and_episodes_run_together(client, server):
    arrived, release = threading.Event(), threading.Event()
    server.says(lambda _: arrived.set() or release.wait(30) and "slow")  # noqa: RUF021
    waiting, other = start(client, files={"f": ""}), start(client)
    with ThreadPoolExecutor(2) as pool:
        pool.submit(output, client, waiting, "zork > f")
        assert arrived.wait(30)
        second = pool.submit(output, client, waiting, "cat f")
        assert output(client, other, "echo free") == "free\n"
        release.set()
    assert second.result().strip() == "slow"


def test_an_outage_is_a_503_and_its_key_can_be_used_again(client, server):
    episode, body = start(client), {**bash("zork"), "idempotency_key": "k"}
    for route in ("step", "stream"):
        server.says(Fail(500))
        assert problem(client.post(f"{episode}/{route}", json=body)) == (503, "model_unavailable")
    assert client.get(episode).json()["turns"] == []
    assert client.post(f"{episode}/step", json=body).json()["source"] == "model"


def test_a_streamed_step(load, server):
    server.says(Say(tagged("a longer page"), message={"reasoning": "hm"}))
    with client_of(load("web")) as client:
        reply = client.post(f"{start(client)}/stream", json={"action": "click('12')"})
    *drafts, last = map(json.loads, reply.text.splitlines())
    assert all("a longer page".startswith(draft["draft"]) for draft in drafts)
    assert last["observation"] == "a longer page" and last["meta"]["reasoning"] == "hm"


def test_capacity_and_expiry(load):
    with client_of(load("swe"), capacity=1) as client:
        episode = start(client)
        assert problem(client.post("/v1/episodes")) == (429, "full")
        assert problem(client.post(f"{episode}/fork")) == (429, "full")
        client.delete(episode)
        start(client)
    with client_of(load("swe"), capacity=1, idle=0.05) as client:
        episode = start(client)
        time.sleep(0.1)
        start(client)
        assert problem(client.get(episode)) == (404, "not_found")


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ({"files": "/etc"}, "files"),
        ({"handlers": {"bash": "os:system"}}, "unknown key 'handlers'"),
        ({"base_url": "http://127.0.0.1:1/v1"}, "unknown key 'base_url'"),
        ({"model": {"name": "x"}}, "unknown key 'model'"),
        ({"world": "src/nextstate/worlds/built_in/web.yaml"}, "No world"),
        ({"faults": [{"kind": "timeuot"}]}, "Did you mean 'timeout'"),
        ({"seed": "1"}, "seed"),
        ({"files": {"a": "\ud800"}}, "surrogates"),
        ({"files": {"a/" * 5000 + "b": ""}}, "100 nested"),
    ],
)
def test_a_request_only_chooses_among_the_served_worlds(client, body, says):
    reply = client.post("/v1/episodes", content=json.dumps(body))
    assert problem(reply)[0] in (400, 404) and says in reply.json()["error"]["message"]


def test_limits_and_bad_bodies(client):
    step = f"{start(client)}/step"
    for content, status, says in [
        (b"{", 400, "not valid JSON"),
        (b'{"action": ' + b"[" * 5000 + b"]" * 5000 + b"}", 400, "200 levels"),
        (json.dumps(bash("x" * 2**20)).encode(), 400, "1 MiB"),
        (b'{"action": {"name": "bash", "arguments": {"command": NaN}}}', 400, "JSON"),
        (b" " * (4 * 2**20 + 1), 413, "4 MiB"),
        (iter([b" " * 2**20] * 5), 413, "4 MiB"),
    ]:
        reply = client.post(step, content=content)
        assert problem(reply)[0] == status and says in reply.text
    assert problem(client.put(step))[0] == 405
    assert problem(client.get("/playground/..%2Fapp.py"))[0] == 404


def test_host_and_origin_are_checked(client):
    url = str(client.base_url).rstrip("/")
    for headers in ({"Host": "rebound.test"}, {"Origin": "http://other.test"}, {"Origin": "null"}):
        assert problem(client.post("/v1/episodes", headers=headers)) == (403, "forbidden")
    assert client.post("/v1/episodes", headers={"Origin": url}).status_code == 200
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"ws{url[4:]}/ws", origin="http://other.test")


def test_a_token(load):
    with client_of(load("swe"), access=Access("secret", ["sim.test"])) as client:
        assert client.get("/health").status_code == 200
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Basic !"}):
            assert problem(client.get("/v1/worlds", headers=headers)) == (401, "unauthorized")
        named = {"Authorization": "Bearer secret", "Host": "sim.test:1"}
        assert client.get("/v1/worlds", headers=named).status_code == 200
        assert client.get("/", auth=("", "secret")).status_code == 200
        address = f"127.0.0.1:{client.base_url.port}/ws"
        with pytest.raises(InvalidStatus, match="401"):
            connect(f"ws://{address}")
        with connect(f"ws://me:secret@{address}") as socket:
            socket.send('{"type": "reset", "data": {}}')
            assert json.loads(socket.recv())["type"] == "observation"


def test_other_addresses_need_a_token():
    result = run_cli("serve", "terminal", "--host", "0.0.0.0")
    assert result.returncode == 2 and "needs a token" in result.stderr


def test_episodes_stay_with_one_model_server_and_move_when_it_dies(load, server):
    with ScriptedServer() as second:
        server.default, second.default = "first", "second"
        with client_of(load("web", base_url=[server.url, second.url])) as client:
            episodes = [start(client) for _ in range(4)]

            def answers():
                replies = [client.post(f"{e}/step", json={"action": "noop()"}) for e in episodes]
                return [reply.json().get("observation", reply.status_code) for reply in replies]

            homes = answers()
            assert sorted(homes) == ["first", "first", "second", "second"] and answers() == homes
            episodes.append(fork(client, episodes[1]))
            assert answers() == [*homes, homes[1]]
            second.shutdown()
            second.server_close()
            assert answers() == ["first"] * 5
            server.default = Fail(500)
            assert answers() == [503] * 5


@pytest.mark.model
def test_a_real_model_is_served_and_its_step_survives_a_restart(tmp_path):
    with nextstate.World.load("swe", model=SMALL_MODEL) as world:
        with client_of(world, folder=tmp_path) as client:
            episode = start(client, seed=0)
            reply = client.post(f"{episode}/step", json=bash("python3 --version > v")).json()
            written = output(client, episode, "cat v")
        assert reply["source"] == "model"
        with client_of(world, folder=tmp_path) as client:
            assert output(client, episode, "cat v") == written
