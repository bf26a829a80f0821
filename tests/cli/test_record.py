import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

from nextstate import read_trajectories
from tests.support.helpers import need_program, run_cli
from tests.support.scripted import HANG_UP, Fail, Say
from tests.support.serving import hear_ctrl_c


@pytest.fixture(autouse=True)
def sandbox():
    need_program("bwrap")


def test_a_list_of_actions(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(b'\xef\xbb\xbf"echo hi > f"\r\n\r\n"cat f nope"\r\n')
    result = run_cli("record", "swe", "--actions", "a.jsonl", "--out", "t.jsonl", cwd=tmp_path)
    (trajectory,) = read_trajectories(tmp_path / "t.jsonl")
    last = trajectory.turns[-1]
    assert result.stdout == "t.jsonl: 1 episodes, 2 turns\n"
    assert last.observation == "hi\ncat: nope: No such file or directory\n"
    assert (last.is_error, last.source) == (True, "real")


@pytest.mark.parametrize("kill", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_resumes(tmp_path, kill):
    arguments = ["record", "terminal", "--out", "t.jsonl", "--episodes", "12", "--max-turns", "4"]
    unfinished = tmp_path / "t.jsonl.unfinished"
    command = [sys.executable, "-m", "nextstate", *arguments]
    with subprocess.Popen(command, cwd=tmp_path, preexec_fn=hear_ctrl_c) as process:
        while len(list(unfinished.glob("*.jsonl"))) < 2:
            assert process.poll() is None
            time.sleep(0.005)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(kill)
    assert process.returncode == (130 if kill == signal.SIGINT else -kill)
    alive = psutil.wait_procs(children, timeout=5)[1]
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    assert not (tmp_path / "t.jsonl").exists()
    kept = [t for file in unfinished.glob("*.jsonl") for t in read_trajectories(file)]
    for trajectory in kept:  # marked, to show that they are not recorded again
        file = unfinished / f"{trajectory.id.partition('-')[2]}.jsonl"
        file.write_text(file.read_text().replace('"explorer"', '"kept"'))
    assert run_cli(*arguments[:-1], "5", cwd=tmp_path).returncode == 2
    assert run_cli(*arguments, cwd=tmp_path).returncode == 0
    recorded = list(read_trajectories(tmp_path / "t.jsonl"))
    assert [t.meta["seed"] for t in recorded] == list(range(12)) and not unfinished.exists()
    assert sum(t.meta["policy"] == "kept" for t in recorded) == len(kept)


def test_ctrl_c_does_not_wait_for_the_agents_reply(server, tmp_path):
    asked, over = threading.Event(), threading.Event()

    def hang(_):
        asked.set()
        over.wait()
        return HANG_UP

    server.default = hang
    flags = ["--policy-model", "agent", "--policy-base-url", server.url, "--out", "t.jsonl"]
    command = [sys.executable, "-m", "nextstate", "record", "terminal", *flags]
    process = subprocess.Popen(command, cwd=tmp_path, preexec_fn=hear_ctrl_c)
    try:
        assert asked.wait(60)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    finally:
        process.kill()
        over.set()
    assert not list(tmp_path.iterdir())


def test_more_episodes_add_to_the_file_and_other_files_are_kept(tmp_path):
    arguments = ["record", "swe", "--out", tmp_path / "t.jsonl", "--max-turns"]
    run_cli(*arguments, 1, "--episodes", 1)
    assert "2 episodes" in run_cli(*arguments, 1, "--episodes", 1, "--seed", 7).stdout
    before = (tmp_path / "t.jsonl").read_bytes()
    assert "did not record" in run_cli(*arguments, 2).stderr
    assert (tmp_path / "t.jsonl").read_bytes() == before


def test_an_llm_agent_whose_server_fails(server, tmp_path):
    flags = ["--policy-model", "agent", "--policy-base-url", server.url, "--policy-retries", 0]
    arguments = ["record", "terminal", "--out", tmp_path / "t.jsonl", "--episodes", 1, *flags]
    server.says(Say("<action>ls</action>"), Fail(500), Say("<action>pwd</action>"), Say("<done/>"))
    assert run_cli(*arguments).returncode == 1 and not list(tmp_path.iterdir())
    assert run_cli(*arguments).returncode == 0
    assert [turn.action for turn in next(read_trajectories(tmp_path / "t.jsonl")).turns] == ["pwd"]
