"""A tool's JSON schema, as the signature and docstring of a Python function."""

import functools
import keyword
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from inspect import Parameter, Signature
from types import NoneType
from typing import Any, Literal, get_args

from nextstate.core.jsonio import dumps

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "null": NoneType}
_MAX_NAME = 60  # OpenAI allows 64, and a name that clashes gets a number
_MAX_DEPTH = 8
# Docstring parsers act on these words wherever they stand.
_HEADINGS = re.compile(r"(Args|Returns|Raises|\((?i:choices)):")


def identifiers(names: Iterable[str]) -> dict[str, str]:
    """A distinct Python identifier for each name. A name that is already one is kept."""
    wanted = {name: _identifier(name) for name in names}
    taken = set(wanted)
    for name, stem in wanted.items():
        number = 1
        while wanted[name] != name and wanted[name] in taken:
            number += 1
            wanted[name] = f"{stem}_{number}"
        taken.add(wanted[name])
    return wanted


def _identifier(name: str) -> str:
    # No leading underscore: pydantic, which most frameworks build on, refuses one.
    word = re.sub(r"\W", "_", name, flags=re.ASCII).lstrip("_")[:_MAX_NAME]
    if not word[:1].isalpha():
        word = f"x{word}"
    return f"{word}_" if keyword.iskeyword(word) or word in ("self", "cls") else word


class ToolSignature:
    """Describes one tool to code that inspects functions, and reads the calls made that way."""

    def __init__(self, tool: Mapping[str, Any]) -> None:
        self.name: str = tool["name"]
        self._description = str(tool.get("description") or self.name)
        self._schema = tool.get("inputSchema") or {}
        top = self._resolve(self._schema)
        self._required = top.get("required", [])
        fields = top.get("properties", {})
        order = [*(key for key in fields if key in self._required), *self._required, *fields]
        self._fields = {key: self._resolve(fields.get(key)) for key in order}
        self._aliases = identifiers(self._fields)
        self._keys = {alias: key for key, alias in self._aliases.items()}
        self._types = {key: self._annotation(field) for key, field in self._fields.items()}

    def describe(self, function: Callable[..., Any], name: str, *, method: bool = False) -> None:
        """Give a function that takes `*args` and `**kwargs` this tool's name and signature."""
        parameters = [self._parameter(key) for key in self._fields]
        function.__name__ = function.__qualname__ = name
        function.__doc__ = self._docstring()
        function.__annotations__ = {p.name: p.annotation for p in parameters} | {"return": str}
        if method:
            parameters.insert(0, Parameter("self", Parameter.POSITIONAL_ONLY))
        function.__dict__["__signature__"] = Signature(parameters, return_annotation=str)

    def arguments(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """A call's arguments under the tool's own names. The world judges if they are right."""
        if len(args) > len(self._fields):
            raise TypeError(f"{self.name}() takes {len(self._fields)} arguments, not {len(args)}")
        given = dict(zip(self._fields, args, strict=False))
        for alias, value in kwargs.items():
            key = self._keys.get(alias, alias)
            if key in given:
                raise TypeError(f"{self.name}() got two values for {key!r}")
            given[key] = value
        return {key: v for key, v in given.items() if v is not None or self._keeps_null(key)}

    def _keeps_null(self, key: str) -> bool:
        """Frameworks pass None for an optional argument that the agent left out."""
        if key in self._required or key not in self._types:
            return True
        return NoneType in get_args(self._types[key])

    def _parameter(self, key: str) -> Parameter:
        annotation, default = self._types[key], self._fields[key].get("default")
        if key in self._required:
            default = Parameter.empty
        elif default is None and annotation not in (Any, NoneType):
            annotation |= None
        kind = Parameter.POSITIONAL_OR_KEYWORD
        return Parameter(self._aliases[key], kind, default=default, annotation=annotation)

    def _docstring(self) -> str:
        lines = [_HEADINGS.sub(r"\1 -", self._description.strip())]
        if self._fields:
            lines += ["", "Args:"]
        for key, field in self._fields.items():
            text = str(field.get("description") or field.get("title") or "").strip() or key
            shape = dumps(self._inlined({k: v for k, v in field.items() if k != "description"}))
            if '"properties"' in shape:  # more than an annotation can say
                text += f" JSON schema: {shape}"
            line = _HEADINGS.sub(r"\1 -", " ".join(text.split()))
            lines.append(f"    {self._aliases[key]}: {line}")
        return "\n".join(lines)

    def _annotation(self, schema: Any, depth: int = 0) -> Any:
        schema = self._resolve(schema)
        values = [schema["const"]] if "const" in schema else schema.get("enum")
        kind = schema.get("type")
        if depth > _MAX_DEPTH:
            return Any
        if values and all(isinstance(value, str | int | None) for value in values):
            options = [NoneType] * (None in values)
            if named := tuple(value for value in values if value is not None):
                options.insert(0, Literal[named])  # type: ignore[arg-type]
            return _union(options)
        if isinstance(kind, list):
            return _union([self._annotation(schema | {"type": k}, depth + 1) for k in kind])
        if kind == "array":
            return list[self._annotation(schema.get("items"), depth + 1)]  # type: ignore[misc]
        if kind == "object":
            return dict[str, Any]
        if kind is None and (choices := schema.get("anyOf") or schema.get("oneOf")):
            return _union([self._annotation(choice, depth + 1) for choice in choices])
        return _TYPES.get(str(kind), Any)

    def _resolve(self, schema: Any) -> dict[str, Any]:
        """A schema with the definition that it refers to written in."""
        if not isinstance(schema, dict):
            return {}
        found = re.fullmatch(r"#/(\$defs|definitions)/([^/]+)", str(schema.get("$ref")))
        target = self._schema.get(found[1], {}).get(found[2]) if found else None
        if not isinstance(target, dict):
            return schema
        return target | {key: value for key, value in schema.items() if key != "$ref"}

    def _inlined(self, value: Any, seen: tuple[str, ...] = ()) -> Any:
        if isinstance(value, list):
            return [self._inlined(item, seen) for item in value]
        if not isinstance(value, dict):
            return value
        if "$ref" in value and value["$ref"] not in seen and len(seen) < _MAX_DEPTH:
            value, seen = self._resolve(value), (*seen, value["$ref"])
        return {key: self._inlined(item, seen) for key, item in value.items()}


def _union(options: list[Any]) -> Any:
    return Any if Any in options else functools.reduce(operator.or_, options)
