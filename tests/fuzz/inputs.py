"""Any bytes as one of the files that a world or a test is made from. The first byte says which."""

import json
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import nextstate
from nextstate.agents.tasks.file import read_tasks
from nextstate.core.errors import InputError
from nextstate.learn.http import http_inputs
from nextstate.search.pages import read_pages
from nextstate.sim.data_files import read_data
from nextstate.sources.learned.rules import read_rules

_FOLDER = tempfile.TemporaryDirectory()


def _data(path):
    json.dumps(read_data(path, Path()), allow_nan=False)


def _api(path):
    """A document that loads answers each of its operations."""
    if http_inputs([path], mask=False) and path.suffix == ".yaml":
        spec = {"domain": "mcp", "api": str(path)}
        with nextstate.World.load(spec) as world, world.episode(seed=0) as env:
            for tool in world.tools[:4]:
                env.step({"name": tool["name"], "arguments": {}})


def _tasks(path):
    if b"check" not in path.read_bytes():  # that would import a module
        read_tasks(path, "mcp")


def _sqlite():
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(
            "PRAGMA page_size=512; CREATE TABLE t (a, b); INSERT INTO t VALUES (1.5, x'00')"
        )
        return database.serialize()


_API = b"""openapi: 3.0.0
paths:
  /pets:
    get: {parameters: [{name: n, in: query, schema: {type: integer}}], responses: {200: {}}}
    post:
      requestBody: {content: {application/json: {schema: {$ref: '#/x'}}}}
      responses: {201: {content: {application/json: {schema: {$ref: '#/x'}}}}}
  /pets/{id}: {get: {responses: {200: {}, 404: {}}}}
x: {type: object, properties: {id: {minimum: 1}, a: {pattern: '^a+$'}, b: {items: {$ref: '#/x'}}}}
"""
_HAR = b"""{"log": {"entries": [{"request": {"method": "PUT", "url": "http://a.example/pets/1?b=2",
"postData": {"mimeType": "application/json", "text": "{}"}}, "response": {"status": 200, "content":
{"mimeType": "application/json", "encoding": "base64", "text": "eyJpZCI6IDF9"}}}]}}"""
_TASKS = b"""format: 1
tasks:
- {id: a, goal: b, solution: [{name: c, arguments: {d: 1}}], never: ['e*'], state: {f.g: 1}}
- {id: 2, goal: b, says: [1], calls: [{name: c, times: 1}], customer: {goal: h}, patch: {i: []}}
"""
_TAU2 = b"""[{"id": "1", "user_scenario": {"instructions": {"reason_for_call": "a"}},
"evaluation_criteria": {"actions": [{"name": "b", "arguments": {}}], "reward_basis": ["DB"]}}]"""
_TAU = b"TASKS = [Task(user_id='a', instruction='b', actions=[Action(name='c', kwargs={'d': -1})])]"
_RULES = b"""format: 1
tables: {t: {path: [t], key: [id], plausible: 'a+'}}
tools:
  f:
    let: {r: "db.t['id': args.id]"}
    rules: [{when: absent(r), reply: "f'{args.id}'"}, {do: [r.n += 1], reply: '[x for x in r]'}]
"""
_KINDS = [
    ("a.csv", _data, b'sep=;\nid;name\r\n1;"a;""b"""\n\n'),
    ("a.db", _data, _sqlite()),
    ("a.yaml", _api, _API),
    ("a.har", _api, _HAR),
    ("a.yaml", _tasks, _TASKS),
    ("a.json", _tasks, _TAU2),
    ("a.py", _tasks, _TAU),
    ("a.yaml", read_rules, _RULES),
    ("a.jsonl", lambda path: list(read_pages(path)), b'{"url": "a", "snippet": ["b"], "c": null}'),
]
SEEDS = [bytes([number]) + seed for number, (*_, seed) in enumerate(_KINDS)]
SEEDS += [b'\6a "b" null\xff', b"\6a\0", SEEDS[1].replace(b"TABLE", b"\xffABLE")]


def check(data):
    name, read, seed = _KINDS[sum(data[:1]) % len(_KINDS)]
    (path := Path(_FOLDER.name, name)).write_bytes(data[1:])
    with suppress(*[InputError] * (data[1:] != seed)):
        read(path)
