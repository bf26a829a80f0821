"""What the tests of the real terminal and SWE environments share."""

import random
from pathlib import Path

from tests.support.helpers import need_program


def need_sandbox():
    for program in ("bwrap", "/usr/bin/tmux", "/usr/bin/git", "/usr/bin/pytest"):
        need_program(program)


def explored(env, explore, seed, turns):
    """The actions and observations of an explorer's episode."""
    exploration = explore(random.Random(seed), env.trajectory.context)
    steps, observation = [], None
    for _ in range(turns):
        action = exploration.send(observation)
        observation = env.step(action)
        steps.append((action, observation))
    return steps


def compare(simulated, steps, left_out):
    """How many steps the simulator computed, and those that differ from the real ones.

    `left_out` picks real programs that change nothing. At any other step for the model it stops,
    since what follows would rest on a guess.
    """
    computed, different = 0, []
    for action, real in steps:
        if left_out(action):
            continue
        ours = simulated.step(action)
        if ours.source not in ("state", "validation"):
            break
        computed += 1
        status = ours.meta.get("exit_code", real.meta.get("exit_code"))
        if (ours.text, status) != (real.text, real.meta.get("exit_code")):
            different.append((action, real.text, ours.text))
    return computed, different


def descendants(pid):
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        if fields := _status(folder.name):
            parents[int(folder.name)] = int(fields[1])
    found = [pid]
    for parent in found:
        found += [child for child in parents if parents[child] == parent]
    return set(found[1:])


def alive(pids):
    return [pid for pid in pids if _status(pid)[:1] not in ([], ["Z"])]


def _status(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return []
