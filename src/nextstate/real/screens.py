"""What the real browser, desktop and phone share: reading actions, and waiting for a screen."""

import ast
import asyncio
import inspect
import shutil
import textwrap
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from nextstate.core.errors import RealEnvError, brief, suggest

T = TypeVar("T")


class ActionError(Exception):
    """The agent's mistake. The message becomes an observation."""


def find_program(name: str, package: str, path: str | None = None) -> str:
    if found := shutil.which(name, path=path):
        return found
    raise RealEnvError(f"{name} is not installed. On Debian, run: apt install {package}")


def parse_calls(
    code: str, functions: Mapping[str, Callable[..., T]], modules: tuple[str, ...] = ()
) -> list[Callable[[], T]]:
    """Calls of `functions` with checked, literal arguments. The code itself is never run.

    A call may be written behind any of `modules`, and importing those does nothing.
    """
    code = textwrap.dedent(code.lstrip("\ufeff").replace("\r\n", "\n"))
    try:
        statements = ast.parse(code).body
    except SyntaxError as error:
        raise ActionError(f"SyntaxError: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError):
        raise ActionError("SyntaxError: the action cannot be read") from None
    calls = []
    for statement in statements:
        match statement:
            case ast.Import(names) if all(alias.name in modules for alias in names):
                pass
            case ast.Expr(ast.Call(ast.Name(name)) as call):
                calls.append(_bind(name, call, functions))
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(owner), name)) as call) if (
                owner in modules
            ):
                calls.append(_bind(name, call, functions))
            case _:
                raise ActionError(f"SyntaxError: expected a call of {', '.join(functions)}")
    return calls


def _bind(name: str, call: ast.Call, functions: Mapping[str, Callable[..., T]]) -> Callable[[], T]:
    if name not in functions:
        raise ActionError(
            f"NameError: there is no action {brief(name)}. {suggest(name, functions)}"
        )
    try:
        positional = [ast.literal_eval(node) for node in call.args]
        named = {word.arg or "**": ast.literal_eval(word.value) for word in call.keywords}
        repr((positional, named))  # refuses a number too long to print
    except (ValueError, TypeError, RecursionError):
        raise ActionError(f"ValueError: {name}: arguments must be literals") from None
    signature = inspect.signature(functions[name], eval_str=True)
    try:
        bound = signature.bind(*positional, **named)
    except TypeError as error:
        raise ActionError(f"TypeError: {name}: {error}") from None
    for key, value in bound.arguments.items():
        parameter = signature.parameters[key]
        kind: Any = parameter.annotation
        try:
            bound.arguments[key] = TypeAdapter(
                tuple[kind, ...] if parameter.kind is parameter.VAR_POSITIONAL else kind
            ).validate_python(value)
        except ValidationError as error:
            raise ActionError(f"ValueError: {name}: {key}: {error.errors()[0]['msg']}") from None
    return partial(functions[name], *bound.args, **bound.kwargs)


async def settled(read: Callable[[], Awaitable[T]], pause: float, tries: int = 8) -> T:
    """The screen once two readings agree, or the last reading of one that keeps changing."""
    before = None
    for _ in range(tries):
        await asyncio.sleep(pause)
        now = await read()
        if now == before:
            break
        before = now
    return now
