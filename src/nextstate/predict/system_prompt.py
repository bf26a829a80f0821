"""The text of the system prompt: built in, or filled into a template."""

import re
from collections import Counter
from collections.abc import Sequence
from heapq import nlargest
from typing import Any

from nextstate.core.jsonio import dumps
from nextstate.core.trajectory import Context
from nextstate.domains.base import Domain

DEFAULT_TEMPLATE = (
    "# Task Description\n{domain_task}\n\n{description}\n\n"
    "# Action Space\n{action_space}\n{tool_definitions}"
)
_HEADINGS = {
    "description": "This environment",
    "tool_definitions": "Action Space",
    "initial_state": "Initial State",
    "demonstrations": "Demonstrations",
    "instruction": "Simulation Instruction",
}
_RELATED_TOOLS = 4
_NAME_WORD = re.compile(r"[A-Z]?[a-z]{2,}?(?=s?(?![a-z]))")
SLOTS = (*_HEADINGS, "domain", "domain_task", "action_space")
_SLOT = re.compile(r"\{(" + "|".join(SLOTS) + r")\}")


def system_prompt(
    domain: Domain,
    context: Context,
    template: str | None,
    tools: str,
    demonstrations: str,
    is_verbatim: bool = False,
) -> str:
    """A part that the template has no slot for is added at the end, except demonstrations."""
    parts = {
        "description": context.description,
        "tool_definitions": tools,
        "initial_state": context.initial_state,
        "demonstrations": demonstrations,
        "instruction": context.instruction,
    }
    if template is None:
        task = [domain.task, parts.pop("description")]
        text = "# Task Description\n" + "\n\n".join(filter(None, task))
        parts["tool_definitions"] = f"{domain.action_space}\n{tools}".strip()
    else:
        # Not `str.format`: a template may hold JSON, whose braces must stay as they are.
        values = {"domain": domain.name, "domain_task": domain.task, **parts}
        values["action_space"] = domain.action_space
        text = _SLOT.sub(lambda slot: values[slot[1]], template)
        text = text if is_verbatim else text.rstrip()
        for slot in {*_SLOT.findall(template), "demonstrations"}:
            parts.pop(slot, None)
    sections = (f"# {_HEADINGS[slot]}\n{body}" for slot, body in parts.items() if body)
    return "\n\n".join([text, *sections])


def definition(tool: dict[str, Any]) -> str:
    """A tool as one line of JSON, with its whole schemas."""
    keys = ("name", "description", "inputSchema", "outputSchema")
    return dumps({key: tool[key] for key in keys if key in tool})


def signature(tool: dict[str, Any]) -> str:
    """A tool in one short line: a small model gains nothing from whole schemas."""
    arguments = ", ".join((tool.get("inputSchema") or {}).get("properties") or {})
    summary = re.split(r"(?<=\.)\s|\n", str(tool.get("description") or "").strip())[0]
    return f"- {tool['name']}({arguments}){': ' if summary else ''}{summary}"


def tools_for(name: str, tools: Sequence[dict[str, Any]], is_short: bool) -> str:
    """The tool that is called, and in short those whose names share its rarest words."""
    words = {tool["name"]: {w.lower() for w in _NAME_WORD.findall(tool["name"])} for tool in tools}
    if name not in words:
        return ""
    counts = Counter(word for own in words.values() for word in own)

    def nearness(tool: dict[str, Any]) -> tuple[bool, float]:
        return tool["name"] == name, sum(1 / counts[w] for w in words[tool["name"]] & words[name])

    called, *others = nlargest(1 + _RELATED_TOOLS, tools, key=nearness)
    related = [signature(tool) for tool in others if nearness(tool)[1]]
    first = signature(called) if is_short else definition(called)
    return "\n".join(["**This tool, and related ones:**", first, *related])
