"""Ctrl-C in each long-running command: its status, and whatever it leaves behind. Linux only.

    python benchmarks/interrupts.py
    python benchmarks/interrupts.py play serve --model HuggingFaceTB/SmolLM2-135M-Instruct

Once a command is at work, its process group gets SIGINT, as from a terminal. The scripted model
answers once and then hangs, so a command that waits for its reply is found out.
"""

import argparse
import ctypes
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from nextstate.cli.tables import print_table
from tests.support import tiny
from tests.support.helpers import ROOT, call, run_cli
from tests.support.scripted import HANG_UP, ScriptedServer
from tests.support.serving import hear_ctrl_c

START_SECONDS, STOP_SECONDS = 300, 15
PR_SET_CHILD_SUBREAPER = 36
MODEL = "--model m --base-url URL"
POLICY = "--policy-model m --policy-base-url URL"
ACTION = call("bash", command="python3 --version")


class Trial:
    """One command in a folder of its own, and the signs that it is at work."""

    def __init__(self, folder, is_real):
        self.folder, self.is_real = folder, is_real
        self.hanging, self.over, self.replied = (threading.Event() for _ in range(3))
        self.client = None

    def hang(self, _):
        self.hanging.set()
        self.over.wait()
        return HANG_UP

    def said(self, stream):
        return (self.folder / stream).read_text(errors="replace")

    def has(self, pattern):
        return any(self.folder.glob(pattern))

    def waits_for_model(self):
        return self.hanging.is_set()

    def has_children(self):
        return bool(self.process.children())

    def is_playing(self):
        return bool(self.said("stdout")) if self.is_real else self.waits_for_model()

    def is_serving(self):
        if self.client is None and (found := re.search(r"at (http\S+)\n", self.said("stderr"))):
            self.client = threading.Thread(target=self.take_steps, args=[found[1]], daemon=True)
            self.client.start()
        return self.replied.is_set() if self.is_real else self.waits_for_model()

    def take_steps(self, url):
        with suppress(httpx2.TransportError), httpx2.Client(base_url=url, timeout=None) as client:
            episode = client.post("/v1/episodes").json()["id"]
            while not self.over.is_set():
                client.post(f"/v1/episodes/{episode}/step", json={"action": ACTION})
                self.replied.set()


@dataclass
class Case:
    line: str
    is_at_work: Callable[[Trial], bool] = Trial.waits_for_model
    status: int = 130
    stdin: str = ""
    """It stays open after this."""
    keeps: str | None = None
    """A file that must hold the work done so far."""
    prepare: Callable[[Path, str], object] | None = None
    answers: int = 1


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def mcp_session(*calls):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "interrupts", "version": "1"}
    sent = [{"id": 0, "method": "initialize", "params": hello}]
    sent += [{"method": "notifications/initialized"}]
    sent += [{"id": n, "method": "tools/call", "params": c} for n, c in enumerate(calls, 1)]
    return lines(*({"jsonrpc": "2.0", **message} for message in sent))


def many_trajectories(folder, _):
    tiny.write(folder / "many.jsonl", (tiny.shell(n, 20) for n in range(5000)))


def many_chats(folder, _):
    asked = {"id": "1", "type": "function", "function": {"name": "get", "arguments": "{}"}}
    messages = [{"role": "assistant", "tool_calls": [asked]}]
    messages += [{"role": "tool", "tool_call_id": "1", "content": "ok"}]
    (folder / "chats.jsonl").write_text(lines({"messages": messages}) * 50_000)


def rows(folder, _):
    run_cli("eval", "rows", "data.jsonl", "--out", "rows", cwd=folder)


def predictions(folder, url):
    rows(folder, url)
    run_cli("eval", "infer", "--data-dir", "rows", "--model", "m", "--base-url", url, cwd=folder)


def model(folder, _):
    tiny.make_model(folder / "tiny")


def deep_model(folder, _):
    """Of enough layers that writing it takes a moment."""
    from transformers import AutoConfig, AutoModelForCausalLM

    config = AutoConfig.from_pretrained(tiny.make_model(folder / "tiny"), num_hidden_layers=100)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder / "tiny")


def cases(embedded):
    played = f"--model {embedded}" if embedded else MODEL
    return {
        "play": Case(
            f"play swe --json --save t.jsonl {played}",
            Trial.is_playing,
            stdin=lines(ACTION) * 50,
            keeps="t.jsonl",
        ),
        "serve": Case(
            f"serve swe --port 0 --data kept {played}", Trial.is_serving, 0, keeps="kept/*.jsonl"
        ),
        "mcp": Case(
            f"mcp swe --save t.jsonl {MODEL}",
            status=0,
            stdin=mcp_session(ACTION, ACTION),
            keeps="t.jsonl",
        ),
        "proxy": Case(
            "proxy --out t.jsonl -- PYTHON MCP_SERVER child",
            lambda trial: "total" in trial.said("stdout"),
            stdin=mcp_session(call("add", amount=1), call("slow")),
            keeps="t.jsonl",
        ),
        "init": Case("init --server SILENT_SERVER", Trial.has_children),
        "import": Case(
            "import chats.jsonl --out t.jsonl",
            lambda trial: any(file.stat().st_size for file in trial.folder.glob(".*.part")),
            prepare=many_chats,
        ),
        "record": Case(
            "record terminal --out t.jsonl --episodes 1000 --max-turns 3",
            lambda trial: trial.has("*.unfinished/*.jsonl"),
            keeps="*.unfinished/*.jsonl",
        ),
        "record-agent": Case(f"record terminal --out t.jsonl {POLICY}"),
        "curate": Case("curate many.jsonl -o out", Trial.has_children, prepare=many_trajectories),
        "stats": Case("stats many.jsonl", Trial.has_children, prepare=many_trajectories),
        "eval-run": Case(f"eval run data.jsonl --out out --model-only {MODEL}"),
        "eval-drift": Case(f"eval drift data.jsonl --out out --model-only {MODEL}"),
        "eval-agent": Case(f"eval agent --tasks tools --out out {POLICY} {MODEL}"),
        "eval-infer": Case(f"eval infer --data-dir rows {MODEL}", prepare=rows),
        "eval-judge": Case(
            "eval judge --predictions results/predictions.jsonl "
            "--judge-model m --judge-base-url URL",
            prepare=predictions,
        ),
        "synth": Case(f"synth --tasks tools --out out {POLICY} {MODEL}"),
        "fiction": Case("fiction --out out --count 1000", lambda trial: trial.has(".*.part/1")),
        "guard": Case(f"guard zork --deadline 100 {MODEL}", answers=0),
        "train-cpt": Case(
            "train cpt data.jsonl --model tiny --out out --max-length 256 --max-steps 10000 "
            "--save-steps 2",
            lambda trial: trial.has("out/checkpoints/*/complete"),
            keeps="out/checkpoints/*/complete",
            prepare=model,
        ),
        "export": Case("export tiny", lambda trial: trial.has("tiny/.*.part"), prepare=deep_model),
    }


def start(case, folder, url):
    words = {"URL": url, "PYTHON": sys.executable, "SILENT_SERVER": "sleep 600"}
    words["MCP_SERVER"] = str(ROOT / "tests" / "support" / "mcp_server.py")
    (folder / "tmp").mkdir()
    with (folder / "stdout").open("w") as out, (folder / "stderr").open("w") as err:
        process = psutil.Popen(
            [sys.executable, "-m", "nextstate", *(words.get(w, w) for w in case.line.split())],
            stdin=subprocess.PIPE,
            stdout=out,
            stderr=err,
            cwd=folder,
            env={**os.environ, "TMPDIR": str(folder / "tmp")},
            start_new_session=True,
            preexec_fn=hear_ctrl_c,
        )
    process.stdin.write(case.stdin.encode())
    process.stdin.flush()
    return process


def interrupt(case, trial):
    """Its status and the seconds that it took to stop, or what went wrong in place of a status."""
    deadline = time.monotonic() + START_SECONDS
    while not case.is_at_work(trial):
        if trial.process.poll() is not None or time.monotonic() > deadline:
            return "never at work", 0
        time.sleep(0.01)
    os.killpg(trial.process.pid, signal.SIGINT)
    sent = time.monotonic()
    try:
        status = int(trial.process.wait(STOP_SECONDS))
    except psutil.TimeoutExpired:
        status = "still running"
    return status, time.monotonic() - sent


def end_survivors():
    """The names of the processes that outlive a command by a second. Orphans come to this one."""
    alive = psutil.wait_procs(psutil.Process().children(recursive=True), timeout=1)[1]
    names = []
    for process in alive:
        with suppress(psutil.NoSuchProcess):
            names += [process.name()] * (process.status() != psutil.STATUS_ZOMBIE)
            process.kill()
    psutil.wait_procs(alive, timeout=5)
    return names


def is_whole(path):
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix == ".jsonl":
            for line in path.read_bytes().splitlines():
                json.loads(line)
    except ValueError:
        return False
    return path.suffix != ".part"


def bad_files(case, folder):
    # Torch makes its cache folder on import.
    left = [path for path in (folder / "tmp").iterdir() if "torchinductor" not in path.name]
    left += [path for path in folder.rglob("*") if not is_whole(path)]
    names = [str(path.relative_to(folder)) for path in left]
    return names + ([f"no {case.keeps}"] if case.keeps and not any(folder.glob(case.keeps)) else [])


def try_out(name, case, is_real):
    with tempfile.TemporaryDirectory() as scratch, ScriptedServer() as server:
        trial = Trial(folder := Path(scratch), is_real)
        tiny.write(folder / "data.jsonl", map(tiny.shell, range(4)))
        if case.prepare:
            case.prepare(folder, server.url)
        server.says(*["ok"] * case.answers)
        server.default = trial.hang
        trial.process = start(case, folder, server.url)
        try:
            status, seconds = interrupt(case, trial)
        finally:
            survivors = end_survivors()
            trial.over.set()
            server.shutdown()
        said, files = trial.said("stderr"), bad_files(case, folder)
    crashed = re.search("Traceback|Exception ignored|never retrieved|was destroyed|Warning:", said)
    is_clean = status == case.status and not (crashed or survivors or files)
    print(f"{name}: {'clean' if is_clean else said[-2000:]}", file=sys.stderr)
    cells = ["yes" if crashed else "no", ", ".join(survivors) or "-", ", ".join(files) or "-"]
    return [name, status, f"{seconds:.1f}", *cells, "clean" if is_clean else "FAILED"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"Some of: {', '.join(cases(None))}.")
    parser.add_argument("--model", help="A hub id or an absolute path, for play and serve to run.")
    options = parser.parse_args()
    known = cases(options.model)
    if unknown := set(options.names) - set(known):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    table = [try_out(name, known[name], bool(options.model)) for name in options.names or known]
    heading = ["command", "status", "seconds", "traceback", "processes left", "bad files", ""]
    print_table([heading, *table])
    return any(row[-1] != "clean" for row in table)


if __name__ == "__main__":
    sys.exit(main())
