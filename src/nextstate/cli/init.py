"""`nextstate init`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from nextstate.core.errors import InputError


def init(
    sources: Annotated[
        list[Path],
        typer.Argument(help="Tool lists (MCP or OpenAI format) and trajectory files."),
    ],
    out: Annotated[Path, typer.Option("--out", "-o", help="The file to write.")] = Path(
        "world.yaml"
    ),
    domain: Annotated[
        str | None, typer.Option(help="By default that of the trajectories, or mcp.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a world file from a tool list or from trajectories."""
    from nextstate.sim.scaffold import scaffold, write_world

    if any(out.resolve() == source.resolve() for source in sources):
        raise InputError(f"{out} is one of the inputs. Name another file with --out.")
    if out.exists() and not force:
        raise InputError(f"{out} exists. Replace it with --force, or name another with --out.")
    write_world(scaffold(sources, out, domain), out)
    print(out)
    print(f"Try it: nextstate play {shlex.quote(str(out))}", file=sys.stderr)
