"""JSON schemas, inferred from recorded calls and their results."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from nextstate.core.jsonio import dumps
from nextstate.core.trajectory import Turn
from nextstate.domains.tools import ToolDomain

_TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    type(None): "null",
}


def infer_schema(values: Sequence[Any], tight: bool = False) -> dict[str, Any]:
    """A schema that all the values satisfy.

    A tight schema also forbids new keys and caps lengths near those seen, so that a model
    which is held to it cannot run on.
    """
    by_type: dict[str, list[Any]] = defaultdict(list)
    for value in values:
        by_type[_TYPES[type(value)]].append(value)
    if "number" in by_type:
        by_type.pop("integer", None)
    options = [{"type": kind, **_details(kind, seen, tight)} for kind, seen in by_type.items()]
    return options[0] if len(options) == 1 else {"anyOf": options} if options else {}


def _details(kind: str, values: list[Any], tight: bool) -> dict[str, Any]:
    if kind == "array":
        items = infer_schema([item for value in values for item in value], tight)
        return {"items": items} | ({"maxItems": _usual_length(values)} if tight else {})
    if kind == "string" and tight and (longest := max(map(len, values))) < 100:
        return {"maxLength": 2 * longest + 20}
    if kind != "object":
        return {}
    counts = Counter(key for value in values for key in value)
    if _keyed_by_id(counts, values):
        fields = [field for value in values for field in value.values()]
        most = {"maxProperties": _usual_length([list(v.values()) for v in values])} if tight else {}
        return {"additionalProperties": infer_schema(fields, tight)} | most
    return {
        "properties": {
            key: infer_schema([value[key] for value in values if key in value], tight)
            for key in counts
        },
        "required": [key for key, count in counts.items() if count == len(values)],
    } | ({"additionalProperties": False} if tight else {})


def _usual_length(lists: list[list[Any]]) -> int:
    """As many items as most lists have, and as fit in about 1,000 characters."""
    sizes = [len(dumps(item)) for items in lists for item in items]
    if not sizes:
        return 0
    usual = sorted(map(len, lists))[len(lists) * 3 // 4]
    return max(1, min(usual, 1000 * len(sizes) // sum(sizes)))


def _keyed_by_id(counts: Counter[str], objects: list[dict[str, Any]]) -> bool:
    """Whether the keys are data, such as ids or dates, and not the names of fields."""
    numbered = sum(any(character.isdigit() for character in key) for key in counts)
    shared = any(count == len(objects) for count in counts.values())
    return not shared and len(counts) > 1 and (numbered == len(counts) or len(counts) > 50)


def infer_tools(domain: ToolDomain, turns: Iterable[Turn]) -> list[dict[str, Any]]:
    """Definitions of the tools that the turns call. Calls that failed may have been wrong."""
    calls: dict[str, list[Turn]] = defaultdict(list)
    for turn in turns:
        if turn.source != "validation":
            calls[domain.call(turn.action).name].append(turn)
    tools = []
    for name, seen in calls.items():
        good = [turn for turn in seen if not turn.is_error]
        arguments = [dict(domain.call(turn.action).arguments) for turn in good or seen]
        schema = _loosened(infer_schema(arguments))
        if not good:
            schema.pop("required", None)
        tools.append({"name": name, "inputSchema": schema})
    return tools


def _loosened(schema: Any) -> Any:
    """Seeing only whole numbers, or only null, does not show that others are refused."""
    if isinstance(schema, list):
        return [_loosened(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if schema in ({"type": "integer"}, {"type": "null"}):
        return {"type": "number"} if schema["type"] == "integer" else {}
    return {key: _loosened(value) for key, value in schema.items()}
