"""Worlds that each lack a part of the logs, so that its turns can be asked as if they were new."""

from collections.abc import Sequence
from pathlib import Path

from nextstate.core.trajectory import Trajectory, write_trajectories
from nextstate.learn.destination import WORLD
from nextstate.learn.domains import learn_file, screen_runs
from nextstate.learn.folder import learn_world, write_file_world
from nextstate.learn.inputs import tool_runs

FOLDS = 3


def write_folds(
    trajectories: Sequence[Trajectory], folder: Path, data: Path | None, tools: Path | None
) -> tuple[Path, list[Path]]:
    """The logs, and the world files. Logs of only a few tasks are parted by run."""
    runs = screen_runs(trajectories) or tool_runs(trajectories)[1]
    if len({run.group or run.id for run in runs}) < 2 * FOLDS:
        runs = [run.model_copy(update={"group": f"run-{n}"}) for n, run in enumerate(runs)]
    groups = list(dict.fromkeys(run.group or run.id for run in runs))
    write_trajectories(logs := folder / "logs.jsonl", runs)
    worlds = []
    for fold in range(min(FOLDS, len(groups))):
        held_out, out = set(groups[fold::FOLDS]), folder / str(fold)
        rest = [run for run in runs if (run.group or run.id) not in held_out]
        if learned := learn_file(rest):
            write_file_world(learned, rest, out, tools, force=True)
        else:
            learn_world(rest, out, data, tools, force=True, with_tasks=False)
        worlds.append(out / WORLD)
    return logs, worlds
