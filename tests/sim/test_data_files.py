import json
import sqlite3
from contextlib import closing

import pytest

import nextstate
from nextstate.cli.sample import SAMPLES
from nextstate.core import yamlio
from tests.support.helpers import run_cli

ROWS = [{"id": "007", "note": 'a, "b";\nc'}, {"id": "2", "note": "é"}]
CSV = 'id,note\n007,"a, ""b"";\nc"\n2,é\n'


def data_of(path):
    return nextstate.World.load({"domain": "mcp"}, data=path).episode().data


def database(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


@pytest.mark.parametrize("name", ["db.json", "db.yaml", "tables", "tables/t.csv", "my #1?.db"])
def test_every_kind_of_file_in_every_place(tmp_path, monkeypatch, name):
    (folder := tmp_path / "world").mkdir()
    (folder / "db.json").write_text("\ufeff" + json.dumps({"t": ROWS}))
    (folder / "db.yaml").write_text(yamlio.dump_yaml({"t": ROWS}), newline="\r\n")
    (folder / "tables").mkdir()
    for file, text in {"t.csv": CSV, "._t.csv": "\0", "README.md": "# Tables"}.items():
        (folder / "tables" / file).write_text(text)
    values = """('007', 'a, "b";\nc'), ('2', 'é')"""
    database(folder / "my #1?.db", f"CREATE TABLE t (id, note); INSERT INTO t VALUES {values}")
    (folder / "w.yaml").write_text(f"format: 1\ndomain: mcp\ndata: {name!r}")
    monkeypatch.chdir(tmp_path)
    assert nextstate.World.load("world/w.yaml").episode().data == {"t": ROWS}
    assert nextstate.World.load("world/w.yaml", data=f"world/{name}").episode().data == {"t": ROWS}
    assert nextstate.World.load("mcp").episode(data=folder / name).data == {"t": ROWS}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        'id;note\n007;"a, ""b"";\nc"\n2;é',
        'sep=;\nid;note\n007;"a, ""b"";\nc"\n2;é',
        'id, note\n007, "a, ""b"";\nc"\n2, é',
        'id\tnote\n007\t"a, ""b"";\nc"\n2\té',
        '\n,,\nid, note,\n007,"a, ""b"";\nc",\n\n,,\n2,é,\n\n',
    ],
)
def test_csv_as_spreadsheets_save_it(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert data_of(tmp_path) == {"t": ROWS}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b'a,b\n"1\n",2\n1,2,3\n', "t.csv:4: .*'3' is in column 3"),
        ("t.csv", b"a,b\n1\n", "t.csv:2: .*ends before the column 'b'"),
        ("t.csv", b"Orders\na;b\n1;2\n", "t.csv:2: .*the header leaves out"),
        ("t.csv", b"", "t.csv: the file is empty"),
        ("t.csv", b"a,a\n", "t.csv:1: .*two columns are named 'a'"),
        ("t.csv", b'a,b\n1,"2\n3,4\n', "t.csv:2: .*never closed"),
        ("t.csv", b"a\n\xe9", "t.csv: .*UTF-8"),
        ("d.json", b'{"NaN": 1,\n"b": NaN}', "d.json:2: .*NaN"),
        ("d.json", b'{"a":\n\n1e999}', "d.json:3: .*infinity"),
        ("d.json", b'{"a":\n}', "d.json:2: not valid JSON"),
        ("d.json", b"[]", "d.json: data maps names"),
        ("d.yaml", b"a: 1\nb: 1e999", "d.yaml:2: .*infinity"),
        ("d.yaml", b"a: 1\na: 2", "d.yaml:2: .*twice"),
        ("d.db", b"SQLite format 3\0" + b"x" * 200, "d.db: SQLite cannot read it"),
        ("d.xlsx", b"PK", "d.xlsx: data is a .json"),
    ],
)
def test_a_bad_file_is_named_with_the_line_and_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(nextstate.InputError, match=message):
        data_of(tmp_path / name)


def test_a_path_that_leads_to_no_data(tmp_path):
    for path, message in [(tmp_path, "has none"), (tmp_path / "x.db", "no such file")]:
        with pytest.raises(nextstate.InputError, match=message):
            data_of(path)
    assert list(tmp_path.iterdir()) == []


def test_a_database_keeps_its_types_and_is_not_changed(tmp_path):
    path = database(
        tmp_path / "db",
        """CREATE TABLE "a ""b" (id INTEGER PRIMARY KEY AUTOINCREMENT, x);
        INSERT INTO "a ""b" (x) VALUES (NULL), (1.5), (x'00ff');
        CREATE VIEW v AS SELECT 1;
        CREATE VIRTUAL TABLE pages USING fts5(body); INSERT INTO pages VALUES ('hi');
        CREATE TABLE own_data (x)""",
    )
    before = path.read_bytes()
    rows = [{"id": 1, "x": None}, {"id": 2, "x": 1.5}, {"id": 3, "x": "AP8="}]
    assert data_of(path) == {'a "b': rows, "pages": [{"body": "hi"}], "own_data": []}
    assert path.read_bytes() == before
    with pytest.raises(nextstate.InputError, match=r"own_data\.x is infinite in row 1"):
        data_of(database(path, "INSERT INTO own_data VALUES (9e999)"))


@pytest.mark.parametrize(
    "text",
    [
        "a: [NO, 007, 12:30, 2024-05-20, 1e3, ~, '1', é, true]\n1: x\nb: |\n  two\n  lines\n",
        "a: &a {x: 1}\nb: {<<: *a, y: 2}",
        r'a: "\ud83d\ude00"',
        "a: 1\na: 2",
        "a: !!binary eA==",
        "a: !!str [1]",
        "a: [1}",
        "a: &a [*a]",
        "a: 1\n---\nb: 2",
        "a: " + "[" * 100_000,
    ],
    ids=lambda text: text[:20],
)
def test_large_yaml_is_read_as_small_yaml_is(tmp_path, monkeypatch, text):
    def read():
        try:
            document = yamlio.read_yaml(path)
        except nextstate.InputError as error:
            return str(error)
        return repr(document.value), document.locate(["b"])

    (path := tmp_path / "a.yaml").write_text(text)
    monkeypatch.setattr(yamlio, "_LARGE_BYTES", 10**9)
    slowly = read()
    monkeypatch.setattr(yamlio, "_LARGE_BYTES", 0)
    assert read() == slowly


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("a.csv", "learn log.jsonl --data a.csv"),
        ("tables/a.csv", "learn log.jsonl --data tables"),
        ("a.har", "learn a.har"),
        ("a.json", "learn a.json"),
        ("a.yaml", "eval agent --tasks a.yaml"),
    ],
)
def test_a_file_that_is_too_large_to_parse_is_refused(tmp_path, name, flags):
    (tmp_path / "log.jsonl").write_bytes((SAMPLES / "shop/log.jsonl").read_bytes())
    (tmp_path / "tables").mkdir()
    with (tmp_path / name).open("wb") as file:
        file.write(b'{"openapi": ')
        file.truncate(256 * 2**20 + 1)
    result = run_cli(*flags.split(), "--out", "out", cwd=tmp_path)
    assert result.returncode == 2
    assert f"{name}: 268,435,457 bytes are over the limit of 256 MiB." in result.stderr
