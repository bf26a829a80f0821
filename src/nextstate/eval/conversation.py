"""A world in the place of a world model: it answers a conversation in the published layout."""

import asyncio
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from nextstate.core.env import Observation
from nextstate.core.errors import InputError
from nextstate.core.trajectory import Action, Context, Trajectory, Turn
from nextstate.core.validation import located
from nextstate.data.importers.benchmark import action_in, observation_in, state_in, task_in
from nextstate.domains.registry import BUILT_IN, get_domain
from nextstate.domains.screens import ScreenDomain
from nextstate.domains.toolbox import Tool, parse_tool
from nextstate.domains.tools import ToolDomain
from nextstate.models.base import Message
from nextstate.predict.prompt import CLOSE_TAG, OPEN_TAG
from nextstate.sim.episode import Episode
from nextstate.worlds.world import World

_ROLES = {
    "terminal": "Terminal World Model",
    "search": "Search World Model",
    "android": "Android World Model",
    "web": "Web World Model",
    "os": "Desktop World Model",
    "swe": "Tool World Model.*command-line",
    "mcp": "Tool World Model",
}
"""How the published system prompts name the model's part. The first that fits counts."""
_JSON_START = re.compile(r"^[ \t]*[\[{]", re.MULTILINE)
_SCHEMA_KEYS = {"parameters", "inputSchema", "input_schema"}
_MAX_JSON_STARTS = 5000


def domain_of(messages: Sequence[Message]) -> str:
    """The domain that a system prompt is for, be it a published one or ours."""
    opening = _parted(messages)[0][:2000]
    for name, role in _ROLES.items():
        if re.search(role, opening) or get_domain(name).task in opening:
            return name
    raise InputError("The system prompt does not say which domain it is for. Name a world.")


async def answer(world: World, messages: Sequence[Message], seed: int = 0) -> Observation:
    """The observation of the last action, in the state that the turns before it left."""
    episode, action = await asyncio.to_thread(_resumed, world, messages, seed)
    return await episode.astep(action)


def as_reply(observation: Observation) -> str:
    return f"{OPEN_TAG}\n{observation.text}\n{CLOSE_TAG}"


def _parted(messages: Sequence[Message]) -> tuple[str, list[str], list[str]]:
    """The system prompt, the prompts and the responses."""
    has_system = bool(messages) and messages[0]["role"] in ("system", "developer")
    turns = messages[has_system:]
    if [m["role"] for m in turns] != [*["user", "assistant"] * (len(turns) // 2), "user"]:
        raise InputError("Expected user and assistant messages in turn, ending with the user's.")
    texts = [message["content"] for message in turns]
    return messages[0]["content"] * has_system, texts[::2], texts[1::2]


def _resumed(world: World, messages: Sequence[Message], seed: int) -> tuple[Episode, Action]:
    domain, (system, prompts, responses) = world.spec.domain, _parted(messages)
    actions, observations, first = [], list(map(observation_in, responses)), 0
    for number, prompt in enumerate(prompts):
        with located(f"turn {number + 1}"):
            actions.append(domain.parse(action_in(prompt, domain)))
        shown = state_in(prompt) if number and isinstance(domain, ScreenDomain) else ""
        if shown and shown.strip() != observations[number - 1].strip():
            first = number  # the turns before do not lead to this screen
    context = Context(
        initial_observation=state_in(prompts[first]),
        task=task_in(prompts[first]),
        tools=_tools(world, system, actions),
    )
    turns = [Turn(action=a, observation=o) for a, o in zip(actions, observations, strict=False)]
    past = Trajectory(id="history", domain=domain.name, context=context, turns=turns[first:])
    start = world.resume(past, 0, seed)
    episode = start.restarted(replace(start.spec, system=system or None))
    for turn in past.turns:
        episode.observe(turn)
    return episode, actions[-1]


def _tools(world: World, system: str, actions: Sequence[Action]) -> list[dict[str, Any]]:
    """The world's, and those that the system prompt declares.

    A built-in world's tools are only examples, so it refuses no call for want of a declaration.
    """
    domain, own = world.spec.domain, world.spec.tools
    if not isinstance(domain, ToolDomain):
        return []
    declared = {tool["name"]: tool for tool in _declared(system)}
    tools = {tool["name"]: tool for tool in own.definitions()}
    for name, tool in declared.items():
        if name not in own or own[name].input.value != tool["inputSchema"]:
            tools[name] = tool
    for call in map(domain.call, actions) if world.name in BUILT_IN else ():
        arguments = domain.canonical(call.name, call.arguments)
        if call.name not in declared and (
            call.name not in own or own[call.name].input.problem(arguments)
        ):
            tools[call.name] = {"name": call.name, "inputSchema": {}}
    return list(tools.values())


def _declared(system: str) -> Iterator[dict[str, Any]]:
    """Tool definitions that stand in a text as JSON, alone or in a list."""
    end = 0
    for _ in range(_MAX_JSON_STARTS):
        if (found := _JSON_START.search(system, end)) is None:
            return
        value, end = None, found.end()
        with suppress(ValueError, RecursionError):
            value, end = json.JSONDecoder().raw_decode(system, end - 1)
        for entry in value if isinstance(value, list) else [value]:
            inner = entry.get("function", entry) if isinstance(entry, dict) else None
            if isinstance(inner, dict) and inner.keys() & _SCHEMA_KEYS:
                with suppress(InputError):
                    yield Tool(parse_tool(entry)).definition
