"""Domains whose actions are tool calls."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from nextstate.core.errors import InputError, brief, suggest
from nextstate.core.jsonio import dumps, json_or, parse_json
from nextstate.core.trajectory import Action
from nextstate.domains.base import Call, Domain, fence

_SHAPE = '{"name": "...", "arguments": {...}}'


class ToolDomain(Domain):
    """A domain whose actions are `{"name": ..., "arguments": {...}}`."""

    action_space = f"Each action is one call, written as {_SHAPE}, to one of these tools."
    tools: ClassVar[Sequence[Mapping[str, Any]]] = ()
    """The tools of a world that lists none, in MCP's format."""

    def parse(self, action: object) -> Action:
        if isinstance(action, str):
            action = json_or(action, action)
        if not isinstance(action, dict):
            raise self._misshapen(action)
        for key in action.keys() - {"name", "arguments"}:
            raise InputError(
                f"Unknown key {brief(key)} in an action. {suggest(key, ['name', 'arguments'])}"
            )
        if not isinstance(action.get("name"), str):
            raise self._misshapen(action)
        arguments = action.get("arguments")
        if isinstance(arguments, str):  # as OpenAI's API and the benchmark's SWE rows have it
            arguments = json_or(arguments or "{}", arguments)
        return {"name": action["name"], "arguments": {} if arguments is None else arguments}

    def _misshapen(self, action: object) -> InputError:
        return InputError(f"In {self.name}, an action is {_SHAPE}, not {brief(action)}.")

    def is_error(self, action: Action, text: str) -> bool | None:
        value = json_or(text) if text.lstrip().startswith("{") else None
        if isinstance(value, dict):
            failed = value.get("status") == "error" or value.get("success") is False
            return failed or bool(value.get("error") or value.get("isError"))
        return super().is_error(action, text)

    def render(self, action: Action) -> str:
        return fence("json", dumps(action, indent=2))

    def render_briefly(self, action: Action) -> str:
        call = self.call(action)
        return f"{call.name}({call.text})"

    def from_line(self, line: str) -> object:
        """A call typed as JSON, as `tool {"key": "value"}`, or as `tool key=value`."""
        if line.lstrip().startswith("{"):
            return parse_json(line, "the action")
        name, _, rest = line.strip().partition(" ")
        if rest.lstrip().startswith("{"):
            return {"name": name, "arguments": parse_json(rest, "the arguments")}
        try:
            pairs = [word.partition("=") for word in shlex.split(rest)]
        except ValueError as error:
            raise InputError(f"{error} in {brief(rest)}.") from None
        if not all(equals for _, equals, _ in pairs):
            raise InputError(f"Type a call as `tool key=value` or as JSON, not {brief(line)}.")
        return {"name": name, "arguments": {key: json_or(text, text) for key, _, text in pairs}}

    def call(self, action: Action) -> Call:
        assert isinstance(action, dict)
        arguments = action["arguments"]
        return Call(
            action["name"], arguments if isinstance(arguments, dict) else {}, dumps(arguments)
        )

    def canonical(self, name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments of one of `tools`, under the names that its schema has."""
        return dict(arguments)

    def unknown_tool(self, name: str) -> str:
        return f"Unknown tool: {name}"

    def bad_arguments(self, name: str, problem: str) -> str:
        return f"Input validation error: {problem}"

    def page_note(self, left: int, cursor: str) -> str:
        return f'[{left} more. Repeat the call with "cursor": "{cursor}" for the next page.]'

    def turns_page(self, action: Action, cursor: str) -> bool:
        return self.call(action).arguments.get("cursor") == cursor


def tool(name: str, description: str, read_only: bool = False, **fields: Any) -> dict[str, Any]:
    """An MCP tool definition. A field is `(type, description)`; a type ending in ? is optional."""
    properties = {}
    for key, (kind, text) in fields.items():
        kinds = re.findall(r"\w+", kind)
        properties[key] = {"type": kinds[0] if len(kinds) == 1 else kinds, "description": text}
        if "array" in kinds:
            properties[key]["items"] = {"type": "string"}
    required = [key for key, (kind, _) in fields.items() if not kind.endswith("?")]
    return {
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": properties, "required": required},
        "annotations": {"readOnlyHint": read_only},
    }
