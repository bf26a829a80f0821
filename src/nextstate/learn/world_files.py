"""The contents of a learned world's files."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from nextstate.core.jsonio import dumps
from nextstate.core.masking import Masker
from nextstate.core.trajectory import Trajectory
from nextstate.core.yamlio import dump_yaml
from nextstate.domains.base import Domain
from nextstate.domains.cursors import without_cursor
from nextstate.domains.offers import Offers
from nextstate.domains.read_only import plain_lookups
from nextstate.domains.toolbox import Tool, parse_tool
from nextstate.learn.logs import LoggedCall, LoggedRun
from nextstate.sources.learned.rules import FORMAT, RuleBook, ToolRules

_RULES_HEADER = (
    "# Rules that nextstate learned from logs. You may edit them; docs/rules.md says how.\n"
    "# For each tool, the first rule whose `when` holds gives the reply.\n"
)


def rules_text(book: RuleBook) -> str:
    """One expression a line, however long, and a blank line before each tool."""
    value = {"format": FORMAT, **book.model_dump(exclude_defaults=True)}
    tools = value.pop("tools", {})
    text = _RULES_HEADER + dump_yaml(value, for_code=True) + "tools:" + " {}\n" * (not tools)
    for name, tool in tools.items():
        text += "\n" + dump_yaml({"tools": {name: tool}}, for_code=True).removeprefix("tools:\n")
    return text


def offers_text(offers: Offers | None) -> str:
    """With secrets masked. It is empty if the server has only tools."""
    if offers is None or not (
        offers.instructions or offers.resources or offers.resource_templates or offers.prompts
    ):
        return ""
    return dumps(Masker().mask(offers.model_dump(exclude_defaults=True)), 1) + "\n"


def tool_definitions(
    given: Sequence[Mapping[str, Any]],
    trajectories: Sequence[Trajectory],
    runs: Sequence[LoggedRun],
) -> list[dict[str, Any]]:
    """Given definitions come first, then those that the logs declare, then inferred ones."""
    declared = {
        tool.get("name") or id(tool): tool for t in trajectories for tool in t.context.tools
    }
    tools = {tool["name"]: dict(tool) for tool in given}
    for tool in map(parse_tool, declared.values()):
        tools.setdefault(tool["name"], without_cursor(Tool(tool)))
    calls: dict[str, list[LoggedCall]] = defaultdict(list)
    for call in (call for run in runs for call in run.calls):
        calls[call.name].append(call)
    for name, own in calls.items():
        tools.setdefault(name, {"name": name, "inputSchema": _input_schema(own)})
    return list(tools.values())


def _input_schema(calls: Sequence[LoggedCall]) -> dict[str, Any]:
    """A call that breaks the schema is refused as a certainty, and logs cannot show what a backend
    refuses. So the types are told to the agent in words, and are not enforced.
    """
    values: dict[str, list[Any]] = defaultdict(list)
    for call in calls:
        for name, value in call.arguments.items():
            values[name].append(value)
    return {
        "type": "object",
        "properties": {name: {"description": _in_words(seen)} for name, seen in values.items()},
        "required": [name for name, seen in values.items() if len(seen) == len(calls)],
    }


def _in_words(values: Sequence[Any]) -> str:
    """The commonest shape of these values. It quotes none, since they are the user's data."""
    kinds = Counter(type(value) for value in values if value is not None)
    kind = kinds.most_common(1)[0][0] if kinds else None
    alike = [value for value in values if type(value) is kind]
    if kind is list:
        return f"list of {_in_words([item for value in alike for item in value])}"
    if kind is dict:
        keys = list(dict.fromkeys(key for value in alike for key in value))
        fields = (f"{key}: {_in_words([value.get(key) for value in alike])}" for key in keys)
        return f"object {{{', '.join(fields)}}}" if 0 < len(keys) <= 20 else "object"
    names = {str: "string", int: "number", float: "number", bool: "boolean", None: "any value"}
    return names[kind]


def lookups(
    domain: Domain, tools: Sequence[Mapping[str, Any]], trajectories: Sequence[Trajectory]
) -> set[str]:
    """The tools that only read, going by their definitions, names and calls."""
    unhinted = [tool for tool in tools if _hint(tool) is None]
    return {*plain_lookups(domain, unhinted, trajectories), *(t["name"] for t in tools if _hint(t))}


def read_only_tools(
    book: RuleBook, tools: Sequence[Mapping[str, Any]], lookups: Collection[str]
) -> list[str]:
    """Of the tools whose own definitions do not say, those that are known only to read."""
    found = ((t["name"], book.tools.get(t["name"], ToolRules())) for t in tools if _hint(t) is None)
    return [
        name
        for name, own in found
        if own.only_reads or (name in lookups and not any(r.do or r.unproven for r in own.rules))
    ]


def _hint(tool: Mapping[str, Any]) -> Any:
    return (tool.get("annotations") or {}).get("readOnlyHint")
