"""`nextstate mcp`."""

from pathlib import Path
from typing import Annotated

import typer

from nextstate.cli.options import ModelFlags, model_flags


@model_flags
def mcp(
    world: Annotated[
        str,
        typer.Argument(help="A world file, or mcp, search, terminal, swe, android, web or os."),
    ],
    *,
    seed: Annotated[int | None, typer.Option(help="Decides faults and sampling.")] = None,
    save: Annotated[Path | None, typer.Option(help="Add the trajectory to this file.")] = None,
    instruction: Annotated[str | None, typer.Option(help="Steer the model in words.")] = None,
    max_turns: Annotated[int | None, typer.Option(help="End after this many actions.")] = None,
    record: Annotated[Path | None, typer.Option(help="Save model calls to this file.")] = None,
    replay: Annotated[Path | None, typer.Option(help="Answer model calls from this file.")] = None,
    model: ModelFlags,
) -> None:
    """Serve an episode as an MCP server on stdin and stdout."""
    from nextstate.core.trajectory import check_saveable
    from nextstate.serve.mcp_stdio import claim_stdio, serve_stdio
    from nextstate.sim.world import World

    wire = claim_stdio()
    if save is not None:
        check_saveable(save)
    with World.load(world, record=record, replay=replay, **model) as loaded:
        episode = loaded.episode(seed, instruction=instruction, max_turns=max_turns)
        serve_stdio(loaded, episode, wire, save)
