"""Write docs/reference from the code: its commands, docstrings, file formats and routes."""

import ast
import importlib
import inspect
import re
import sys
import textwrap
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args, get_origin

sys.path.insert(0, str(ROOT := Path(__file__).parents[1]))

import nextstate
from nextstate.core.jsonio import dumps
from nextstate.serve.app import create_app
from nextstate.serve.episodes import Episodes
from tests.cli import test_conventions
from tests.test_public import MODULES, python_names

FILES = {
    "The world file": "sim.spec.WorldFile",
    "Model settings": "models.config.ModelConfig",
    "A fault": "sim.faults.Fault",
    "Run settings": "sandbox.settings.RunSettings",
    "Corpus settings": "search.corpus.CorpusSettings",
    "A search tool's format": "search.formats.ToolFormat",
    "The task file": "agents.tasks.file._File",
    "A task": "agents.tasks.file._Entry",
    "A customer": "agents.tasks.brief.Brief",
    "The rules file": "sources.learned.rules.RuleBook",
    "A table of the rules": "sources.learned.tables.RecordTable",
    "A tool of the rules": "sources.learned.rules.ToolRules",
    "A rule": "sources.learned.rules.Rule",
    "A tool's nearest results": "sources.learned.rules.Nearest",
    "A trajectory's context": "core.trajectory.Context",
}


def as_text(text):
    """Outside code, `<` and `*` are no markup."""
    parts = text.split("`")
    parts[::2] = (part.replace("<", "&lt;").replace("*", r"\*") for part in parts[::2])
    return "`".join(parts)


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def flag_row(flag):
    names = [*flag.opts, *flag.secondary_opts]
    names = names if flag.param_type_name == "option" else [flag.name.upper()]
    has_default = flag.default is not False and flag.default not in (None, (), [])
    default = "required" if flag.required else f"`{flag.default}`" * has_default
    return [", ".join(f"`{name}`" for name in names), default, as_text(flag.help or "")]


def commands():
    yield "# Commands"
    for path, command in list(test_conventions.walk(test_conventions.ROOT))[1:]:
        yield f"{'#' * (len(path.split()) + 1)} nextstate {path}"
        yield as_text(inspect.cleandoc(command.help))
        if flags := [flag for flag in command.params if not flag.hidden]:
            yield table(["Argument", "Default", "Meaning"], map(flag_row, flags))


def docstring(value):
    for part in inspect.cleandoc(value.__doc__ or "").split("\n\n"):
        title, _, items = part.partition("\n")
        if part.startswith(">>>"):
            yield f"```pycon\n{part}\n```"
        elif re.fullmatch(r"[A-Z]\w+:", title):
            entries = re.split(r"\n(?=\S)", textwrap.dedent(items))
            named = (re.sub(r"^([\w*]+):", r"`\1`:", " ".join(entry.split())) for entry in entries)
            yield f"{title}\n\n" + "\n".join(f"- {as_text(entry)}" for entry in named)
        else:
            yield as_text(part)


def signature(name, function):
    """Without types. A default is shown if it is a plain value."""
    plain = (type(None), str, int, float, tuple)
    found = [
        each.replace(
            annotation=each.empty,
            default=each.default
            if each.default is each.empty or isinstance(each.default, plain)
            else Ellipsis,
        )
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    text = f"{name}{inspect.Signature(found)}".replace("Ellipsis", "...")
    return f"```python\n{'async ' * inspect.iscoroutinefunction(function)}{text}\n```"


def python():
    yield "# Python API"
    public = set(python_names())
    with_arguments = {name.partition("(")[0] for name in public if "(" in name}
    for module in map(importlib.import_module, MODULES):
        yield f"## {module.__name__}"
        for key in sorted(module.__all__):
            value, name = getattr(module, key), f"{module.__name__}.{key}"
            if not (inspect.isclass(value) or inspect.isroutine(value)):
                continue
            yield f"### {key}"
            yield from [signature(key, value)] if name in with_arguments else ()
            yield from docstring(value)
            for inner in (each for each in dir(value) if f"{name}.{each}" in public):
                if inspect.isroutine(member := getattr(value, inner)):
                    yield from (f"#### {key}.{inner}", signature(inner, member), *docstring(member))
                elif isinstance(member, property):
                    yield from (f"#### {key}.{inner}", *docstring(member))


def key_rows(record):
    """Each key is described by the docstring below it."""
    said = {}
    for base in (each for each in record.__mro__ if each.__module__.startswith("nextstate")):
        for field, text in pairwise(ast.parse(inspect.getsource(base)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr):
                said.setdefault(field.target.id, text.value.value)
    for key, field in record.model_fields.items():
        is_plain = isinstance(field.default, str | int | float) and field.default != ""
        default = f"`{dumps(field.default)}`" if is_plain else "required" * field.is_required()
        meaning = as_text(said[key])
        if get_origin(field.annotation) is Literal:
            meaning += f" One of {', '.join(f'`{each}`' for each in get_args(field.annotation))}."
        yield [f"`{key}`", default, meaning]


def files():
    yield "# File formats"
    for title, name in FILES.items():
        module, _, key = name.rpartition(".")
        record = getattr(importlib.import_module(f"nextstate.{module}"), key)
        yield from (f"## {title}", table(["Key", "Default", "Meaning"], key_rows(record)))


def http():
    document = create_app(Episodes([nextstate.World.load("mcp")])).openapi()

    def keys(part):
        named = re.search(r"#/components/schemas/(\w+)", dumps(part))
        schema = document["components"]["schemas"][named[1]] if named else {}
        return ", ".join(f"`{key}`" for key in schema.get("properties", ()))

    def row(method, path, operation):
        query = [each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"]
        sent = keys(operation.get("requestBody")) or ", ".join(f"`?{name}=`" for name in query)
        reply = next(each for status, each in operation["responses"].items() if status < "300")
        meaning = as_text(operation.get("description") or operation["summary"])
        return [f"`{method.upper()} {path}`", meaning, sent, keys(reply)]

    rows = [row(m, path, o) for path, by in document["paths"].items() for m, o in by.items()]
    yield from ("# HTTP routes", "A server gives their schemas at `/openapi.json`.")
    yield table(["Route", "Does", "Takes", "Gives"], rows)


def pages():
    note = "<!-- Written by scripts/write_reference.py. Change the code, and run `make docs`. -->"
    return {
        ROOT / "docs/reference" / f"{page.__name__}.md": "\n\n".join([note, *page()]) + "\n"
        for page in (commands, python, files, http)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
