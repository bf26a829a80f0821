"""Each limit in the docs, just within it and far past it, under caps on memory and time.

    python benchmarks/limits.py   # or give words from the names of some cases

A case has a process of its own, with 2 GiB of data and 60 seconds. It passes if what it gives or
raises has the expected words. The sandbox's own caps are in tests/real.
"""

import gzip
import json
import multiprocessing
import os
import resource
import signal
import sqlite3
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import nextstate
from nextstate.agents.tasks.file import read_tasks
from nextstate.guard import check_command
from nextstate.learn.http import http_inputs
from nextstate.learn.inputs import read_logs
from tests.support.api import client_of
from tests.support.helpers import call
from tests.support.scripted import ScriptedServer

MIB = 2**20
MEMORY, SECONDS = 2048 * MIB, 60


def world(source="swe", **options):
    return nextstate.World.load(source, model="m", base_url=ScriptedServer().url, **options)


def shell(*commands, **options):
    env = world(**options).episode()
    return [env.step(call("bash", command=command)).text for command in commands][-1][-300:]


def trajectory_line(size=0, meta="0"):
    turn = {"action": "ls", "observation": "x" * size}
    line = json.dumps({"format": 1, "id": "a", "domain": "terminal", "turns": [turn]})
    Path("t.jsonl").write_text(f'{line[:-1]}, "meta": {{"a": {meta}}}}}')
    return f"read {len(list(nextstate.read_trajectories('t.jsonl')))}"


def endless_line():
    Path("t.jsonl.gz").write_bytes(gzip.compress(b"x" * 64 * MIB) * 64)
    return list(nextstate.read_trajectories("t.jsonl.gz"))


def aliases(levels):
    rows = [f"  k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * 10)}]" for n in range(levels)]
    Path("w.yaml").write_text("\n".join(["format: 1\ndomain: mcp\ndata:\n  k0: &k0 1", *rows]))
    return world("w.yaml").episode().step(call("get")).text


def folder(files):
    Path("app").mkdir()
    for number in range(files):
        with Path(f"app/{number}").open("wb") as file:
            file.truncate(15 * MIB)
    return shell("ls | wc -l", files="app")


def request(size):
    with client_of(world("web")) as client:
        return client.post("/v1/episodes", json={"instruction": "x" * size}).text


def episodes(count):
    with client_of(world()) as client:
        return [client.post("/v1/episodes").text for _ in range(count)][-1]


def guarded(command):
    for number in range(1500):
        Path(str(number)).write_text("text")
    with Path("large").open("wb") as file:
        file.truncate(4096 * MIB)
    verdict = check_command(command, ".")
    return f"{verdict.verdict}, {len(verdict.changes)} changes"


def padded(name, value, mib):
    """A JSON file of that size, in which the text PAD stands for all the rest."""
    before, after = json.dumps(value).split("PAD")
    with Path(name).open("w") as file:
        file.writelines([before, *["x" * MIB] * mib, after])
    return Path(name)


def huge(name, start=b""):
    with Path(name).open("wb") as file:
        file.write(start)
        file.truncate(4096 * MIB)
    return Path(name)


def log(name, count, mib):
    function = {"name": "get", "arguments": "{}"}
    asked = {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]}
    chat = [asked, {"role": "tool", "tool_call_id": "1", "content": "ok"}]
    runs = [{"task_id": n, "messages": chat, "picture": "x" * mib * MIB} for n in range(count)]
    with Path(name).open("w") as file:
        json.dump(runs, file, indent=1 if name.endswith(".json") else None)
    del runs
    return loaded_logs(Path(name))


def loaded_logs(path):
    said = []
    try:
        return f"read {len(read_logs([path], None, False, said.append, []))}"
    except nextstate.InputError:
        return said


def database(kind, mib):
    """Rows of 1 kB."""
    rows = ((str(n), "x" * 1000) for n in range(mib * 1000))
    if kind == "sqlite":
        with sqlite3.connect("notes.sqlite") as opened:
            opened.execute("CREATE TABLE notes (id, text)")
            opened.executemany("INSERT INTO notes VALUES (?, ?)", rows)
    elif kind == "csv":
        Path("notes.csv").write_text("id,text\n" + "".join(f"{n},{text}\n" for n, text in rows))
    else:
        notes = [{"id": number, "text": text} for number, text in rows]
        Path("notes.json").write_text(json.dumps({"notes": notes}))
    return with_data(f"notes.{kind}")


def with_data(path):
    count = {"count": lambda _, data: len(data["notes"])}
    env = world({"domain": "mcp"}, data=path, handlers=count).episode()
    return f"{env.step(call('count')).text} rows"


def spec(mib):
    paths = {"/notes": {"get": {"responses": {"200": {"description": "Notes"}}}}}
    return http(padded("api.json", {"openapi": "3.1.0", "paths": paths, "x-pad": "PAD"}, mib))


def har(mib):
    """Most of a large one is pictures."""
    entries = [
        {
            "request": {"method": "GET", "url": f"https://shop.example/{name}"},
            "response": {"status": 200, "content": {"mimeType": kind, "text": text}},
        }
        for name, kind, text in (("notes", "application/json", "[]"), ("a", "image/png", "PAD"))
    ]
    return http(padded("a.har", {"log": {"entries": entries}}, mib))


def http(path):
    return list(http_inputs([path]).api.operations)


def task_file(mib):
    tasks = [{"id": n, "goal": "Wait. " * 1000, "solution": []} for n in range(mib * 170)]
    Path("t.json").write_text(json.dumps({"format": 1, "world": "mcp", "tasks": tasks}))
    return f"{len(read_tasks(Path('t.json')))} tasks"


def corpus(path):
    return (
        world({"domain": "search"}, corpus=path).episode().step(call("web_search", query="tides"))
    )


def listed_page(mib):
    page = {"url": "https://sea.example/", "text": "Tides", "html": "PAD"}
    return corpus(padded("pages.jsonl", page, mib))


def page_in_a_folder(mib):
    Path("pages").mkdir()
    if mib > 256:
        huge("pages/a.html")  # it is left out, with a warning
    else:
        padded("pages/a.html", "<p>Tides</p><script>PAD</script>", mib)
    return corpus("pages")


FILL = "x=0123456789abcde; for i in {1..20}; do x=$x$x; done"
CASES = {
    "A line of 63 MiB": (lambda: trajectory_line(63 * MIB), "read 1"),
    "A gzipped line of 4 GiB": (endless_line, "limit of 64 MiB"),
    "190 levels": (lambda: trajectory_line(meta="[" * 190 + "]" * 190), "read 1"),
    "A million levels": (lambda: trajectory_line(meta="[" * MIB + "]" * MIB), "200 levels"),
    "An action of 1,000 kB": (lambda: shell(f"echo {'x' * 1_000_000} | wc -c"), "1000001"),
    "An action of 64 MiB": (lambda: shell("x" * 64 * MIB), "limit of 1 MiB"),
    "A million YAML values": (lambda: aliases(6), "ok"),
    "10^20 YAML values": (lambda: aliases(20), "5,000,000"),
    "A folder of 255 MiB": (lambda: folder(17), "17"),
    "A folder of 4.5 GiB": (lambda: folder(307), "256 MiB"),
    "A log's line of 63 MiB": (lambda: log("log.jsonl", 1, 63), "read 1"),
    "A log's document of 511 MiB": (lambda: log("log.json", 511, 1), "read 511"),
    "A log of 4 GiB in one line": (lambda: loaded_logs(huge("log.jsonl", b'{"a": "')), "512 MiB"),
    "A JSON database of 245 MiB": (lambda: database("json", 250), "250000 rows"),
    "A JSON database of 4 GiB": (lambda: with_data(huge("a.json")), "256 MiB"),
    "A CSV table of 240 MiB": (lambda: database("csv", 250), "250000 rows"),
    "A CSV table of 4 GiB": (lambda: with_data(huge("a.csv")), "256 MiB"),
    "A SQLite file of 245 MiB": (lambda: database("sqlite", 250), "250000 rows"),
    "A SQLite file of 4 GiB": (lambda: with_data(huge("a.db", b"SQLite format 3\0")), "256 MiB"),
    "An OpenAPI document of 255 MiB": (lambda: spec(255), "notes"),
    "An OpenAPI document of 4 GiB": (lambda: http(huge("a.json", b'{"openapi"')), "256 MiB"),
    "A HAR file of 255 MiB": (lambda: har(255), "notes"),
    "A HAR file of 4 GiB": (lambda: http(huge("a.har")), "256 MiB"),
    "A task file of 245 MiB": (lambda: task_file(250), "42500 tasks"),
    "A task file of 4 GiB": (lambda: read_tasks(huge("t.yaml")), "256 MiB"),
    "A corpus's line of 63 MiB": (lambda: listed_page(63), "sea.example"),
    "A corpus's line of 4 GiB": (lambda: corpus(huge("pages.jsonl")), "64 MiB"),
    "A corpus's page of 255 MiB": (lambda: page_in_a_folder(255), "a.html"),
    "A corpus's page of 4 GiB": (lambda: page_in_a_folder(4096), "no text to index"),
    "An endless loop": (lambda: shell("while :; do :; done"), "limit of"),
    "An endless script": (lambda: shell("echo a | sed ':a;ba'"), "units of work"),
    "A pattern that backtracks": (
        lambda: shell(f"echo {'a' * 60}b | grep -E '^(a|aa)+\\1$' || echo none"),
        "none",
    ),
    "Endless output": (lambda: shell("yes"), "limit of 1 MiB"),
    "A variable of 15 MiB": (lambda: shell(f"{FILL}; echo ${{#x}}"), "15728640"),
    "A variable that doubles": (lambda: shell("x=a; while :; do x=$x$x; done"), "16 MiB"),
    "Endless writing": (lambda: shell(FILL, *(f'echo "$x" > {n}' for n in range(20))), "256 MiB"),
    "Endless recursion": (lambda: shell("f() { f; }; f"), "40 nested calls"),
    "1,000 played programs": (lambda: shell("for i in {1..1000}; do zork $i; done"), "32"),
    "A request of 3.9 MiB": (lambda: request(4_090_000), '"id"'),
    "A request of 64 MiB": (lambda: request(64 * MIB), "too_large"),
    "10,001 episodes": (lambda: episodes(10_001), '"full"'),
    "Guarding 1,501 losses": (lambda: guarded("rm *"), "flag, 1000 changes"),
    "Guarding a read of 4 GiB": (lambda: guarded("rm $(cat large)"), "unknown"),
}


def attempt(name, work, expected):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    signal.alarm(SECONDS)
    started = time.perf_counter()
    try:
        said = str(work())
    except nextstate.InputError as error:
        said = str(error)
    seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    result = "passed" if expected in said else f"FAILED: {said[:200]!r}"
    print(f"| {name} | {seconds:.1f} | {peak:.0f} | {result} |", flush=True)
    sys.exit(expected not in said)


def main():
    failed = []
    print("| Case | Seconds | Peak MiB | |", flush=True)
    for name, case in CASES.items():
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            child = multiprocessing.get_context("fork").Process(target=attempt, args=(name, *case))
            child.start()
            child.join()
        failed += [name] * bool(child.exitcode)
    return f"Failed: {'; '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
