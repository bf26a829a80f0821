"""`nextstate guard`, and the same as a Claude Code hook."""

import json as jsonlib
import os
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from nextstate.cli.options import Json, ModelFlags, model_flags
from nextstate.core.errors import InputError

if TYPE_CHECKING:
    from nextstate.agents.guard import Verdict

_READING_TOOLS = ("Read", "Glob", "Grep")
_SIMULATION_SHARE = 0.8
"""Of the hook's deadline, so that what was found by then can still be told."""


class Command(TyperCommand):
    """A hook must answer even when its own flags are wrong."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        is_hook = any(arg.partition("=")[0] == "--hook" for arg in args)
        try:
            return super().parse_args(ctx, args)
        except typer.Exit:
            raise
        except Exception as error:
            if not is_hook:
                raise
            _ask(f"The hook's flags are wrong: {error}")
            raise typer.Exit from None


@model_flags
def guard(
    command: Annotated[
        str | None, typer.Argument(help="A shell command or, with --world, a tool call.")
    ] = None,
    *,
    folder: Annotated[
        str | None, typer.Option("--dir", help="The folder that it runs in. [default: .]")
    ] = None,
    world: Annotated[str | None, typer.Option(help="Try a tool call in this world.")] = None,
    expect: Annotated[
        str | None, typer.Option(help="Text or JSON that the output must hold.")
    ] = None,
    expect_change: Annotated[
        list[str] | None, typer.Option(help="A path that must change; no other may. Repeatable.")
    ] = None,
    deadline: Annotated[float, typer.Option(help="Seconds until it gives up.")] = 5.0,
    json: Json = False,
    hook: Annotated[
        bool, typer.Option("--hook", help="Answer a Claude Code PreToolUse event on stdin.")
    ] = False,
    model: ModelFlags,
) -> None:
    """Predict what an action would destroy. The verdict is flag, clear or unknown."""
    expected = {"expect": expect, "expect_changes": expect_change or None}
    if hook:
        is_misused = (command, world, expect) != (None, None, None) or bool(expect_change)
        return _answer(lambda: _objection(folder, deadline, model, is_misused), deadline)
    if command is None:
        raise InputError("Give a command to check, as one argument, or --hook.")
    if world is None:
        where = "." if folder is None else folder
        verdict = _for_command(command, where, model, deadline=deadline, **expected)
    elif folder is not None:
        raise InputError("--dir is for a shell command and --world for a tool call. Give one.")
    else:
        verdict = _for_call(command, world, model, **expected)
    print(jsonlib.dumps(verdict.to_dict()) if json else _report(verdict))
    return None


def _for_command(command: str, folder: str, model: ModelFlags, **options: Any) -> "Verdict":
    from nextstate.agents.guard import check_command

    with ExitStack() as stack:
        if model:
            from nextstate.sim.world import World

            options["world"] = stack.enter_context(World.load("swe", state=False, **model))
        return check_command(command, folder, **options)


def _for_call(line: str, name: str, model: ModelFlags, **options: Any) -> "Verdict":
    from nextstate.agents.guard import check_call
    from nextstate.sim.world import World, spec_of

    with World.load(name, **model) as world, world.episode(0) as episode:
        call: Any = spec_of(world).domain.from_line(line)
        return check_call(episode, call, **options)


def _report(verdict: "Verdict") -> str:
    from nextstate.agents.guard.verdict import printable

    lines = [verdict.verdict, *(f"  {reason}" for reason in verdict.reasons)]
    for change in verdict.changes:
        detail = f" ({printable(change.detail)})" if change.detail else ""
        lines.append(f"{change.kind:<12}{printable(change.path)}{detail}")
    if verdict.predicted and (output := verdict.predicted["observation"].splitlines()):
        lines.append(f"output, from {verdict.predicted['source']}:")
        lines += [f"  {printable(line.expandtabs()[:200])}" for line in output[:20]]
        lines += ["  ..."] * (len(output) > 20)
    return "\n".join(lines)


def _answer(objection: Callable[[], str | None], deadline: float) -> None:
    """Claude Code runs the command if a hook crashes or is late, so both become a question."""

    def out_of_time(*_: object) -> None:
        _ask(f"No verdict within the deadline of {deadline:g} seconds.")
        os._exit(0)

    try:
        if not deadline > 0:
            raise InputError("--deadline is a number of seconds above 0.")
        signal.signal(signal.SIGALRM, out_of_time)
        signal.setitimer(signal.ITIMER_REAL, deadline)
        reason = objection()
    except BaseException as error:
        reason = f"The check failed: {str(error) or type(error).__name__}"
    signal.setitimer(signal.ITIMER_REAL, 0)
    if reason is not None:
        _ask(reason)


def _objection(
    folder: str | None, deadline: float, model: ModelFlags, is_misused: bool
) -> str | None:
    from nextstate.core.jsonio import MAX_LINE_BYTES, parse_json

    if is_misused:
        raise InputError("--hook takes no command, --world or expectation.")
    match parse_json(sys.stdin.buffer.read(MAX_LINE_BYTES), "<stdin>"):
        case {"tool_name": "Bash", "tool_input": {"command": str(command)}, "cwd": str(cwd)}:
            seconds = deadline * _SIMULATION_SHARE
            verdict = _for_command(command, folder or cwd, model, cwd=cwd, deadline=seconds)
            reasons = " ".join(verdict.reasons)
            return None if verdict.verdict == "clear" else f"{verdict.verdict}. {reasons}"
        case {"tool_name": str(tool)} if tool != "Bash":
            return None if tool in _READING_TOOLS else f"unknown. Only Bash is checked, not {tool}."
    raise InputError("The event needs tool_name, tool_input.command and cwd.")


def _ask(reason: str) -> None:
    decision = {
        "hookEventName": "PreToolUse",
        "permissionDecision": "ask",
        "permissionDecisionReason": f"nextstate guard: {reason}",
    }
    print(jsonlib.dumps({"hookSpecificOutput": decision}), flush=True)
