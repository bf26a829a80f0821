"""Flags, errors and progress look the same in every command."""

import logging
import re
from collections import defaultdict
from pathlib import Path

import pytest
import typer

import nextstate.cli
from nextstate.cli.main import app, run
from nextstate.cli.progress import LogLines

ROOT = typer.main.get_group(app)
PUBLISHED = {"eval infer", "eval judge"}  # their flags have the published script's names too


def walk(command, path=""):
    yield path, command
    for name in command.list_commands(None) if hasattr(command, "list_commands") else ():
        if not (child := command.get_command(None, name)).hidden:
            yield from walk(child, f"{path} {name}".strip())


def faults_of(path, parameter):
    text = parameter.help or ""
    sentence, _, default = text.partition("[default: ")
    # The switches and lists of `train` are made from the stages' settings.
    is_written = parameter.param_type_name == "option" and not path.startswith("train")
    rules = {
        "needs help that ends in a full stop": text and re.search(r"(^|\.)\s*$", sentence),
        "gives a default only as [default: ...]": "by default" not in text.lower(),
        "has two defaults": not default or parameter.default is None,
        "has several names": path in PUBLISHED or sum("--" in o for o in parameter.opts) < 2,
    }
    if is_written:
        rules["must say Repeatable. if it is"] = parameter.multiple == ("Repeatable." in text)
        rules["is off, so needs no --no-"] = not (
            parameter.default is False and parameter.secondary_opts
        )
    return [f"{path} {parameter.opts[0]} {rule}" for rule, holds in rules.items() if not holds]


def test_every_command_keeps_the_rules(capsys):
    faults, shapes, owners = [], defaultdict(set), defaultdict(set)
    for path, command in walk(ROOT):
        assert command.help, path
        for parameter in command.params:
            faults += faults_of(path, parameter)
            if parameter.param_type_name == "option":
                short = tuple(name for name in parameter.opts if not name.startswith("--"))
                for name in set(parameter.opts) - set(short):
                    shapes[name].add((short, parameter.is_flag))
                for name in short:
                    owners[name].add(parameter.opts[-2])
        assert run(ROOT, [*path.split(), "--nonsense"]) == 2
        out, err = capsys.readouterr()
        see = f"See '{f'nextstate {path}'.strip()} --help'."
        assert not out and re.fullmatch(rf"error: No such option: --nonsense.*\. {see}\n", err)
    assert faults == []
    assert {name: kinds for name, kinds in shapes.items() if len(kinds) > 1} == {}
    assert owners == {"-o": {"--out"}}
    sources = Path(nextstate.cli.__file__).parent.glob("*.py")
    assert [f.name for f in sources if "file=sys.stderr" in f.read_text()] == ["progress.py"]


@pytest.mark.parametrize(
    ("line", "status", "start"),
    [
        ("ply", 2, "error: No such command 'ply'. Did you mean 'play'"),
        ("play", 2, "error: Missing argument"),
        ("serve --port x", 2, "error: Invalid value for '--port'"),
        ("serve --port", 2, "error: Option '--port' requires an argument"),
        ("init", 2, "error: Name a tool list"),
        ("eval", 2, "Usage: nextstate eval"),
        ("eval run -h", 0, "Usage: nextstate eval run"),
    ],
)
def test_misuse(capsys, line, status, start):
    assert run(ROOT, line.split()) == status
    out, err = capsys.readouterr()
    assert (err if status else out).startswith(start) and not (out if status else err)


def test_no_summary_is_cut_short(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for path, _ in walk(ROOT):
        assert run(ROOT, [*path.split(), "--help"]) == 0
        assert "..." not in capsys.readouterr().out.partition("\nCommands:")[2], path


def test_a_warning_says_that_it_is_one(capsys):
    log = logging.Logger("alone")
    log.addHandler(LogLines())
    log.info("step %d", 1)
    log.warning("skipped")
    assert capsys.readouterr() == ("", "step 1\nwarning: skipped\n")


def test_the_published_flags_take_several_servers():
    infer = dict(walk(ROOT))["eval infer"]
    context = infer.make_context("infer", ["--data-dir=d", "--base-url=a", "--model-base-url=b"])
    assert list(context.params["model_base_url"]) == ["a", "b"]
