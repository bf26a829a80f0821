"""`serve` under a steady load, while its model server is killed and restarted.

    python benchmarks/soak.py --minutes 30
    python benchmarks/soak.py --minutes 30 --gguf model.gguf --rate 2   # a real llama-server

Clients make, step, fork, read and delete or abandon episodes. Each knows which of its steps were
acknowledged, and the trajectory must hold just those, in order. It exits with 1 if one does not.
"""

import argparse
import http.client
import json
import random
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import mean

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.scripted import Say, ScriptedServer, tagged

CLIENTS = 8
TRIES = 4
DOWN_SECONDS = 3


def scripted_model(port):
    class OnPort(ScriptedServer):
        def server_bind(self):
            self.server_address = ("127.0.0.1", port)
            super().server_bind()

    server = OnPort()
    server.requests, server.headers = deque(maxlen=0), deque(maxlen=0)
    # Slow enough that kills land in the middle of replies, and no two replies are alike.
    server.default = lambda _: Say(tagged(f"reply {random.getrandbits(48)}"), delay=0.3)
    sys.stdin.read()


class ModelServer:
    def __init__(self, options):
        # Bound and never listening, so that nothing else takes the port while the server is down.
        self.holder = socket.socket()
        for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
            self.holder.setsockopt(socket.SOL_SOCKET, option, 1)
        self.holder.bind(("127.0.0.1", 0))
        port = str(self.holder.getsockname()[1])
        self.url = f"http://127.0.0.1:{port}/v1"
        self.command = [sys.executable, __file__, "--be-the-model", port]
        if options.gguf:
            self.command = [options.llama_server, "-m", options.gguf, "-c", "16384", "-np", "4"]
            self.command += ["--host", "127.0.0.1", "--port", port, "--threads", "1"]
        self.start()

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self.command, stdin=subprocess.PIPE, **quiet)

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def restart_often(self, seconds, stop):
        kills = 0
        while not stop.wait(seconds):
            if self.process.poll() is not None:
                raise RuntimeError(f"The model server ended by itself: {' '.join(self.command)}")
            self.kill()
            kills += 1
            if not stop.wait(DOWN_SECONDS):
                self.start()
        return kills


class Client:
    def __init__(self, number, port, pause, stop):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)
        self.random = random.Random(number)
        self.pause, self.stop = pause, stop
        self.due = time.monotonic() + pause * number / CLIENTS
        self.counts, self.wrong = Counter(), []

    def send(self, method, path, body=None):
        """The reply, or the last line of a stream."""
        self.stop.wait(self.due - time.monotonic())
        self.due = time.monotonic() + self.pause
        self.connection.request(method, path, body and json.dumps(body))
        lines = self.connection.getresponse().read().splitlines()
        self.counts["requests"] += 1
        return json.loads(lines[-1]) if lines else {}

    def run(self):
        with closing(self.connection):
            while not self.stop.is_set():
                self.play()

    def play(self):
        episode, acknowledged = self.make("/v1/episodes", {"files": {"log": ""}}), []
        self.counts["episodes made"] += 1
        for _ in range(self.random.randint(3, 20)):
            if self.stop.is_set():
                break
            self.step(episode, acknowledged)
            if self.random.random() < 0.1:
                kept = self.random.randint(0, len(acknowledged))
                branch = self.make(f"{episode}/fork", {"turns": kept})
                self.counts["episodes forked"] += 1
                self.leave(episode, acknowledged)
                episode, acknowledged = branch, acknowledged[:kept]
        self.leave(episode, acknowledged)

    def make(self, path, body):
        if "id" not in (reply := self.send("POST", path, body)):
            raise RuntimeError(f"{path}: {reply}")
        return f"/v1/episodes/{reply['id']}"

    def step(self, episode, acknowledged):
        mark = f"mark-{self.random.getrandbits(48)}"
        command = self.random.choice([f"zork {mark}", f"echo {mark} >> log", f"cat log # {mark}"])
        action = {"name": "bash", "arguments": {"command": command}}
        body = {"action": action, "idempotency_key": mark}
        for attempt in range(TRIES):
            reply = self.send("POST", f"{episode}/{self.random.choice(['step', 'stream'])}", body)
            if "error" not in reply:
                self.counts["steps that passed on a retry"] += attempt > 0
                break
            self.counts[f"steps failed: {reply['error']['type']}"] += 1
            self.check(episode, acknowledged)
        else:
            self.counts["steps given up"] += 1
            return
        self.counts[f"steps acknowledged: {reply['source']}"] += 1
        if command.startswith("cat") and reply["source"] == "state":
            written = [c.split()[1] for c, _ in acknowledged if c.startswith("echo")]
            self.expect(episode, "its file", reply["observation"].split(), written)
        acknowledged.append((command, reply["observation"]))
        if self.random.random() < 0.1:  # as if the reply had been lost
            again = self.send("POST", f"{episode}/step", body)
            self.expect(
                episode, "a step sent twice", again.get("observation"), reply["observation"]
            )
            self.counts["steps sent twice"] += 1

    def leave(self, episode, acknowledged):
        self.check(episode, acknowledged)
        if self.random.random() < 0.25:
            self.counts["episodes abandoned"] += 1
        else:
            self.expect(episode, "its deletion", self.send("DELETE", episode), {})
            self.counts["episodes deleted"] += 1

    def check(self, episode, acknowledged):
        reply = self.send("GET", episode)
        turns = reply.get("turns", ())
        held = [(turn["action"]["arguments"]["command"], turn["observation"]) for turn in turns]
        self.expect(episode, "its trajectory", reply.get("error", held), acknowledged)
        self.counts["trajectories checked"] += 1

    def expect(self, episode, what, found, wanted):
        if found != wanted:
            self.wrong.append(f"{episode}: {what} gave {found}, not {wanted}")


def start_serve(folder, model, options, idle):
    command = [sys.executable, "-m", "nextstate", "serve", "swe", "--port", "0"]
    command += ["--data", folder / "data", "--idle", str(idle), "--retries", "1"]
    command += ["--model", "soak", "--base-url", model.url]
    command += ["--max-tokens", "64"] if options.gguf else []
    with (folder / "stderr").open("w") as log:
        return psutil.Popen(command, stderr=log)


def port_of(server, log):
    while not (found := re.search(r"Serving .*:(\d+)\n", log.read_text())):
        if server.poll() is not None:
            sys.exit(log.read_text())
        time.sleep(0.1)
    return int(found[1])


def sample(server, data):
    logs = sum(1 for _ in data.glob("*.jsonl"))
    return server.memory_info().rss / 2**20, server.num_threads(), server.num_fds(), logs


def report(counts, samples):
    for name, count in sorted(counts.items()):
        print(f"{count:>9,}  {name}")
    print("\nfifth  mean MiB  most MiB  most threads  most files  most episodes")
    for n in range(5):
        if part := samples[len(samples) * n // 5 : len(samples) * (n + 1) // 5]:
            memory, threads, files, logs = zip(*part, strict=True)
            print(
                f"{n + 1:>5}{mean(memory):>10.1f}{max(memory):>10.1f}"
                f"{max(threads):>14}{max(files):>12}{max(logs):>15}"
            )


def soak(options, folder):
    seconds, pause, stop = options.minutes * 60, CLIENTS / options.rate, threading.Event()
    with ExitStack() as stack:
        model = ModelServer(options)
        stack.callback(model.kill)
        server = stack.enter_context(start_serve(folder, model, options, max(30, 10 * pause)))
        stack.callback(server.terminate)
        port = port_of(server, folder / "stderr")
        clients = [Client(number, port, pause, stop) for number in range(CLIENTS)]
        pool = stack.enter_context(ThreadPoolExecutor(CLIENTS + 1))
        stack.callback(stop.set)
        killer = pool.submit(model.restart_often, options.kill_every or min(60, seconds / 3), stop)
        jobs = [killer, *(pool.submit(client.run) for client in clients)]
        samples, started, spent = [], time.monotonic(), sum(server.cpu_times()[:2])
        while time.monotonic() - started < seconds and not any(job.done() for job in jobs):
            time.sleep(1)
            samples.append(sample(server, folder / "data"))
        elapsed, spent = time.monotonic() - started, sum(server.cpu_times()[:2]) - spent
    counts = sum((client.counts for client in clients), Counter())
    counts["kills of the model server"] = 0 if killer.exception() else killer.result()
    wrong = [line for client in clients for line in client.wrong]
    wrong += [repr(job.exception()) for job in jobs if job.exception()]
    if not counts["steps acknowledged: model"]:
        wrong.append("The model answered no step.")
    if "Traceback" in (said := (folder / "stderr").read_text()):
        wrong.append(said)
    report(counts, samples)
    print(f"\n{elapsed:.0f} s, in which the server used {spent / elapsed:.0%} of a core.")
    print("\n".join(wrong) or "No step was lost, repeated or out of order.")
    return 1 if wrong else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=float, default=10, help="Requests a second, at most.")
    parser.add_argument("--kill-every", type=float, help="Seconds: 60, or a third of a short run.")
    parser.add_argument("--gguf", help="Serve this file with llama-server, in place of a script.")
    parser.add_argument("--llama-server", default="llama-server", help="The program.")
    parser.add_argument("--be-the-model", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.be_the_model:
        return scripted_model(options.be_the_model)
    if options.gguf and not (Path(options.gguf).is_file() and shutil.which(options.llama_server)):
        parser.error("--gguf needs a file, and llama-server on the PATH or in --llama-server.")
    with tempfile.TemporaryDirectory() as folder:
        return soak(options, Path(folder))


if __name__ == "__main__":
    sys.exit(main())
