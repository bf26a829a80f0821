"""Writing a first world file from what the user already has."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nextstate.core.errors import InputError
from nextstate.core.files import atomic_write, open_binary
from nextstate.core.jsonio import json_or, numbered_lines
from nextstate.core.trajectory import Context, Trajectory, read_trajectories
from nextstate.core.yamlio import dump_yaml
from nextstate.domains.base import Domain
from nextstate.domains.cursors import without_cursor
from nextstate.domains.file_servers import file_tools
from nextstate.domains.inference import infer_tools
from nextstate.domains.read_only import plain_lookups
from nextstate.domains.registry import get_domain
from nextstate.domains.swe import Swe
from nextstate.domains.toolbox import Tool, parse_tool
from nextstate.domains.tools import ToolDomain
from nextstate.sim.spec import FORMAT, load_spec, read_examples, read_tools
from nextstate.worlds.policy import policy_of

_HEADER = "# A nextstate world. Paths are relative to this file. See docs/worlds.md.\n"
_READ_ONLY_NOTE = (
    "# Look-ups that no recorded call shows to write. Add any others that only read.\n"
)
_FILES_NOTE = """\
# To compute these tools' results, name a folder. It is only read, and the agent finds it at /app.
# files: path/to/folder
"""


def scaffold(
    sources: Sequence[Path],
    out: Path,
    domain_name: str | None = None,
    server: Context | None = None,
) -> dict[str, Any]:
    """The keys of a world file at `out`, from tool lists, trajectories and a server's context."""
    server = server or Context()
    recordings = [path for path in sources if _holds_trajectories(path)]
    lists = [path for path in sources if path not in recordings]
    domain = get_domain(domain_name or _only_domain(recordings))
    examples = [trajectory for path in recordings for trajectory in read_examples(path, domain)]
    listed = {tool["name"] for path in lists for tool in read_tools(path)}
    listed |= {tool["name"] for tool in server.tools}
    if not listed and not examples:
        raise InputError(f"There are no tools or trajectories in {', '.join(map(str, sources))}.")
    world: dict[str, Any] = {"format": FORMAT, "domain": domain.name}
    world |= settings_of(domain, examples, server.description)
    if recordings:
        world["examples"] = [_relative(path, out) for path in recordings]
    tools: list[Any] = [*(_relative(path, out) for path in lists), *server.tools]
    if isinstance(domain, ToolDomain) and examples:
        found = [tool for tool in _recorded_tools(domain, examples) if tool["name"] not in listed]
        unhinted = [t for t in found if "readOnlyHint" not in (t.get("annotations") or {})]
        if read_only := plain_lookups(domain, unhinted, examples):
            world["read_only"] = read_only
        tools += found if listed or found != list(domain.tools) else []
    if tools:
        world["tools"] = tools
    return world


def settings_of(
    domain: Domain, examples: Sequence[Trajectory], description: str = ""
) -> dict[str, Any]:
    """The keys of a world file that say what its trajectories were recorded under."""
    texts = [description or _commonest(examples, "description"), policy_of(examples)]
    world = {"description": "\n\n".join(filter(None, texts))}
    if initial := _commonest(examples, "initial_observation"):
        world["initial_observation"] = initial
    if isinstance(domain, ToolDomain) and not isinstance(domain, Swe):
        # A recording answers only under the setting that it was made under.
        for key in ("initial_state", "instruction"):
            settings = {getattr(trajectory.context, key) for trajectory in examples}
            if len(settings) == 1 and (setting := settings.pop()):
                world[key] = setting
    return world


def write_world(world: dict[str, Any], out: Path) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    spec = load_spec(world, out.parent, lambda _: str(out))
    text = dump_yaml(world).replace("\nread_only:", f"\n{_READ_ONLY_NOTE}read_only:", 1)
    text += _FILES_NOTE * (spec.domain.name == "mcp" and bool(file_tools(spec.context.tools)))
    # A learned world's description may quote the logs.
    with atomic_write(out, private="rules" in world) as file:
        file.write((_HEADER + text).encode())


def _recorded_tools(domain: ToolDomain, examples: Sequence[Trajectory]) -> list[dict[str, Any]]:
    """The tools that trajectories declare, and inferred ones for those that they only call."""
    tools = {tool["name"]: dict(tool) for tool in domain.tools}
    turns = [turn for trajectory in examples for turn in trajectory.turns]
    for inferred in infer_tools(domain, turns):
        default = tools.get(inferred["name"], {}).get("inputSchema", {}).get("properties", {})
        if not default or not inferred["inputSchema"].get("properties", {}).keys() <= set(default):
            tools[inferred["name"]] = inferred
    declared = {tool.get("name") or id(tool): tool for t in examples for tool in t.context.tools}
    own = (without_cursor(Tool(parse_tool(tool))) for tool in declared.values())
    return list((tools | {tool["name"]: tool for tool in own}).values())


def _holds_trajectories(path: Path) -> bool:
    if path.name.endswith((".jsonl", ".jsonl.gz")):
        return True
    with open_binary(path) as stream:
        _, line = next(numbered_lines(stream, str(path)), (0, b""))
    first = json_or(line.decode(errors="replace"))
    return isinstance(first, dict) and "turns" in first


def _only_domain(recordings: Sequence[Path]) -> str:
    domains = sorted({t.domain for path in recordings for t in read_trajectories(path)})
    if len(domains) > 1:
        raise InputError(f"The trajectories are of {', '.join(domains)}. Choose one with --domain.")
    return domains[0] if domains else "mcp"


def _commonest(examples: Sequence[Trajectory], key: str) -> str:
    counts = Counter(str(getattr(trajectory.context, key)) for trajectory in examples)
    return counts.most_common(1)[0][0] if counts else ""


def _relative(path: Path, out: Path) -> str:
    return Path(os.path.relpath(path.resolve(), out.parent.resolve())).as_posix()
