"""Plain JSON schemas as llama.cpp grammars, for small models.

llama.cpp's own translation leaves numbers, maps and whitespace unbounded, and a small model runs
on in each of them. This one bounds them, and spaces JSON as recorded results usually are.
"""

import json
from typing import Any

_UNDERSTOOD = {
    *("type", "enum", "anyOf", "properties", "required", "additionalProperties", "maxProperties"),
    *("items", "maxItems", "maxLength", "title", "description", "default", "$schema"),
}
_PRIMITIVES = {
    "integer": '"-"? ("0" | [1-9] [0-9]{0,14})',
    "number": '"-"? ("0" | [1-9] [0-9]{0,14}) ("." [0-9]{1,8})?',
    "boolean": '"true" | "false"',
    "null": '"null"',
}
_CHARACTER = r'char ::= [^"\\\x00-\x1f] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4})'
LINE_CHARS = 200
_MOST_ITEMS = 20
_LONGEST_COUNTED = 1000


class _TooRichError(Exception):
    pass


def to_grammar(schema: dict[str, Any]) -> str | None:
    """None if the schema says more than this translation understands."""
    rules: dict[str, str] = {}
    try:
        root = _rule(schema, rules)
    except _TooRichError:
        return None
    named = (f"{name} ::= {body}" for body, name in rules.items())
    return "\n".join([f"root ::= {root}", *named, _CHARACTER])


def lines_grammar(most: int) -> str:
    return f'root ::= (line "\\n"){{0,{most - 1}}} line "\\n"?\nline ::= [^\\n]{{0,{LINE_CHARS}}}'


def _literal(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _rule(schema: Any, rules: dict[str, str]) -> str:
    if not isinstance(schema, dict) or schema.keys() - _UNDERSTOOD:
        raise _TooRichError
    return rules.setdefault(_body(schema, rules), f"r{len(rules)}")


def _body(schema: dict[str, Any], rules: dict[str, str]) -> str:
    kind = schema.get("type")
    if "enum" in schema:
        return " | ".join(_literal(json.dumps(value)) for value in schema["enum"])
    if "anyOf" in schema and kind is None:
        return " | ".join(_rule(option, rules) for option in schema["anyOf"])
    if "anyOf" in schema or not isinstance(kind, str):
        raise _TooRichError
    if kind == "string":
        longest = schema.get("maxLength")
        count = "*" if longest is None else f"{{0,{min(longest, _LONGEST_COUNTED)}}}"
        return f'"\\"" char{count} "\\""'
    if kind == "array":
        most = min(schema.get("maxItems", _MOST_ITEMS), _MOST_ITEMS)
        return f'"[" {_list(_rule(schema.get("items"), rules), most) if most else ""} "]"'
    return _object(schema, rules) if kind == "object" else _PRIMITIVES[kind]


def _list(item: str, most: int) -> str:
    return f'({item} (", " {item}){{0,{most - 1}}})?' if most > 1 else f"({item})?"


def _object(schema: dict[str, Any], rules: dict[str, str]) -> str:
    properties, required = schema.get("properties", {}), schema.get("required", [])
    if not set(required) <= properties.keys():
        raise _TooRichError
    if not properties:
        most = schema.get("maxProperties", _MOST_ITEMS)
        if schema.get("additionalProperties") is False or not most:
            return '"{}"'
        key = _rule({"type": "string", "maxLength": 60}, rules)
        pair = f'{key} ": " {_rule(schema.get("additionalProperties"), rules)}'
        return f'"{{" {_list(pair, most)} "}}"'
    names = list(properties)
    first = next((name for name in names if name in required), names[0])
    pairs = {n: f"{_literal(json.dumps(n) + ': ')} {_rule(properties[n], rules)}" for n in names}
    before = [f'({pairs[name]} ", ")?' for name in names[: names.index(first)]]
    after = [
        f'(", " {pairs[name]}){"" if name in required else "?"}'
        for name in names[names.index(first) + 1 :]
    ]
    return " ".join(['"{"', *before, pairs[first], *after, '"}"'])
