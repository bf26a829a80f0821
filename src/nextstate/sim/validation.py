"""Checking a tool call against its schema, before any source sees it."""

from nextstate.core.clipping import clip
from nextstate.core.env import Observation
from nextstate.domains.tools import ToolDomain
from nextstate.sim.source import Step


def rejection(step: Step) -> Observation | None:
    """The error that a real server gives for an unknown tool or bad arguments."""
    domain, tools = step.spec.domain, step.spec.tools
    if not isinstance(domain, ToolDomain):
        return None
    assert isinstance(step.action, dict)
    name, arguments = step.call.name, step.action["arguments"]
    if isinstance(arguments, dict):
        arguments = step.call.arguments  # without an empty cursor
    if tools and name not in tools:
        return Observation(domain.unknown_tool(name), True, "validation", confidence=1.0)
    if tools and isinstance(arguments, dict) and tools[name].definition in domain.tools:
        arguments = domain.canonical(name, arguments)
    problem = tools[name].input.problem(arguments) if tools else None
    if problem is None and not isinstance(arguments, dict):
        problem = f"{arguments!r} is not of type 'object'"
    if problem is None:
        return None
    text = domain.bad_arguments(name, clip(problem, 1000))
    return Observation(text, True, "validation", confidence=1.0)
