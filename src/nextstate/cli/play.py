"""`nextstate play`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from nextstate.cli.options import (
    Instruction,
    MaxTurns,
    ModelFlags,
    RecordCalls,
    ReplayCalls,
    Save,
    Seed,
    WorldName,
    model_flags,
)

if TYPE_CHECKING:
    from nextstate.sim.episode import Episode


@model_flags
def play(
    world: WorldName,
    *,
    seed: Seed = None,
    save: Save = None,
    json: Annotated[
        bool, typer.Option("--json", help="Read one JSON action a line; write one result a line.")
    ] = False,
    instruction: Instruction = None,
    max_turns: MaxTurns = None,
    record: RecordCalls = None,
    replay: ReplayCalls = None,
    model: ModelFlags,
) -> None:
    """Play an episode, at a prompt or from stdin."""
    from nextstate.core.trajectory import check_saveable, save_trajectory
    from nextstate.models.connect import announce_starter
    from nextstate.worlds.world import World

    if save is not None:
        check_saveable(save)
    with World.load(world, record=record, replay=replay, **model) as loaded:
        is_learned = loaded.spec.rules or loaded.spec.graph  # it may never need a model
        if loaded.spec.model.is_starter and replay is None and not is_learned:
            announce_starter()  # now, and not in the middle of a step
        episode = loaded.episode(seed, instruction=instruction, max_turns=max_turns)
        try:
            if json:
                _play_json(episode)
            else:
                from nextstate.cli.repl import Repl

                Repl(loaded, episode, save).run()
        finally:
            episode.close()
            if save is not None and (trajectory := episode.trajectory).turns:
                save_trajectory(save, trajectory)


def _play_json(episode: "Episode") -> None:
    from nextstate.core.jsonio import encode_line, numbered_lines, parse_line
    from nextstate.core.validation import located

    for number, line in numbered_lines(sys.stdin.buffer, "<stdin>"):
        action = parse_line(line, "<stdin>", number)
        with located(f"<stdin>:{number}"):
            observation = episode.step(action)
        sys.stdout.buffer.write(encode_line(observation.to_dict()))
        sys.stdout.buffer.flush()
        if observation.done:
            return
