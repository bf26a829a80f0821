"""`serve` with 1,000 episodes at once, of 20 steps each, kept in a data folder.

    python benchmarks/serving.py

Each episode has its own connection. The scripted model answers with every mark that it finds in
the prompt, so a turn that strayed into another episode shows in the replies.
"""

import argparse
import asyncio
import json
import re
import resource
import subprocess
import sys
import tempfile
import time

import uvloop

import nextstate

EPISODES, STEPS = 1000, 20


async def read_message(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"(?i)content-length: *(\d+)", head)
    return head, await reader.readexactly(int(length[1]) if length else 0)


async def scripted_model(reader, writer):
    while True:
        try:
            _, body = await read_message(reader)
        except (asyncio.IncompleteReadError, ConnectionError):
            return writer.close()
        marks = " ".join(dict.fromkeys(re.findall(r"mark-\d+-\d+", body.decode())))
        text = f"<predicted_observation>{marks}</predicted_observation>"
        reply = json.dumps({"choices": [{"message": {"content": text}, "finish_reason": "stop"}]})
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n")
        writer.write(b"Content-Length: %d\r\n\r\n%s" % (len(reply), reply.encode()))


class Client:
    """As light as can be, since it shares the machine with the server."""

    async def open(self, port, start):
        self.reader, self.writer = await asyncio.open_connection("127.0.0.1", port)
        self.episode = f"/v1/episodes/{(await self.send('POST', '/v1/episodes', start))['id']}"
        return self

    async def send(self, method, path, value=None):
        body = json.dumps(value or {})
        head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
        self.writer.write(f"{head}\r\n\r\n{body}".encode())
        head, reply = await read_message(self.reader)
        assert head.startswith(b"HTTP/1.1 200"), reply
        return json.loads(reply)


def by_model(episode, step):
    """An action, its source, and the marks that its observation must hold."""
    return f"click('mark-{episode}-{step}')", "model", range(step + 1)


def from_state(episode, step):
    if step % 2:
        return "cat log", "state", range(0, step, 2)
    return f"echo mark-{episode}-{step} >> log", "state", [step]


async def play(port, world, script):
    start = {"world": world, "files": {"log": ""}} if world == "terminal" else {"world": world}
    clients = await asyncio.gather(*(Client().open(port, start) for _ in range(EPISODES)))

    async def run(episode, client):
        for step in range(STEPS):
            action, source, steps = script(episode, step)
            reply = await client.send("POST", f"{client.episode}/step", {"action": action})
            assert reply["source"] == source, reply
            marks = re.findall(r"mark-\d+-\d+", reply["observation"])
            assert marks == [f"mark-{episode}-{n}" for n in steps], reply

    started = time.perf_counter()
    await asyncio.gather(*(run(*item) for item in enumerate(clients)))
    seconds = time.perf_counter() - started
    for client in clients:
        assert len((await client.send("GET", client.episode))["turns"]) == STEPS
        client.writer.close()
    return EPISODES * STEPS / seconds


def in_process():
    world = nextstate.World.load("terminal", model="scripted", base_url="http://127.0.0.1:1/v1")
    episodes = [world.episode(files={"log": ""}) for _ in range(EPISODES // 5)]
    started = time.perf_counter()
    for number, episode in enumerate(episodes):
        for step in range(STEPS):
            episode.step(from_state(number, step)[0])
    return len(episodes) * STEPS / (time.perf_counter() - started)


async def measure(folder):
    model = await asyncio.start_server(scripted_model, "127.0.0.1", 0)
    url = f"http://127.0.0.1:{model.sockets[0].getsockname()[1]}/v1"
    command = [sys.executable, "-m", "nextstate", "serve", "web", "terminal", "--port", "0"]
    command += ["--data", folder, "--model", "scripted", "--base-url", url]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(server.stderr.readline().rpartition(":")[2])
            served = await play(port, "terminal", from_state)
            print(f"from state, over HTTP: {served:.0f} steps/s")
            print(f"by the scripted model: {await play(port, 'web', by_model):.0f} steps/s")
        finally:
            server.terminate()
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10} MiB")
    return served


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
    with tempfile.TemporaryDirectory() as folder:
        served = uvloop.run(measure(folder))
    direct = in_process()
    print(f"from state, in process: {direct:.0f} steps/s; HTTP keeps {served / direct:.0%}")


if __name__ == "__main__":
    main()
