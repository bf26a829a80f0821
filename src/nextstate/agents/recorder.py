"""Recording many episodes at once, so that a kill loses only those under way.

Each finished episode is a file of its own in a folder beside the output. The output itself
appears only when all are there.
"""

import asyncio
import hashlib
import json
import shutil
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nextstate.agents.loop import Move, Policy, rollout
from nextstate.core.env import Env, Observation
from nextstate.core.errors import InputError, RealEnvError
from nextstate.core.files import exclusive
from nextstate.core.trajectory import Trajectory, read_trajectories, write_trajectories


@dataclass(frozen=True)
class Plan:
    open_env: Callable[[int], Env]
    make_policy: Callable[[int], Policy]
    """Both are given the episode's seed."""
    seeds: range
    max_turns: int
    settings: Mapping[str, Any]
    """What decides an episode besides its seed. Runs that differ here are never mixed."""

    @property
    def fingerprint(self) -> str:
        text = json.dumps([self.max_turns, self.settings], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:8]


class _StoppedError(Exception):
    pass


@dataclass(frozen=True)
class _Stoppable:
    policy: Policy
    stop: threading.Event

    async def act(self, env: Env, observation: Observation) -> Move:
        acting = asyncio.ensure_future(self.policy.act(env, observation))
        while not self.stop.is_set():
            await asyncio.wait([acting], timeout=0.1)
            if acting.done():
                return acting.result()
        acting.cancel()  # a model may take minutes over a reply
        await asyncio.wait([acting])
        raise _StoppedError


def record(
    plan: Plan, out: Path, parallel: int = 1, on_episode: Callable[[], None] = lambda: None
) -> Counter[str]:
    """Record the episodes that `out` and any earlier attempt lack, and count what it then holds."""
    folder = out.with_name(f"{out.name}.unfinished")
    with exclusive(out):
        _take_up(plan, out, folder)
        missing = [seed for seed in plan.seeds if not _file(plan, folder, seed).exists()]
        for _ in range(len(plan.seeds) - len(missing)):
            on_episode()
        try:
            _run(plan, missing, folder, parallel, on_episode)
        except BaseException:
            if folder.exists() and not any(folder.iterdir()):
                folder.rmdir()
            raise
        counts: Counter[str] = Counter()

        def counted(trajectory: Trajectory) -> Trajectory:
            broken = trajectory.meta["end_reason"] == "broken"
            counts.update(episodes=1, turns=len(trajectory.turns), broken=broken)
            return trajectory

        files = sorted(folder.glob("*.jsonl"), key=lambda file: int(file.stem.partition("-")[2]))
        write_trajectories(out, (counted(t) for file in files for t in read_trajectories(file)))
        shutil.rmtree(folder)
    return counts


def _file(plan: Plan, folder: Path, seed: int) -> Path:
    return folder / f"{plan.fingerprint}-{seed}.jsonl"


def _take_up(plan: Plan, out: Path, folder: Path) -> None:
    """Make sure that what is already there comes from the same settings, and keep it."""
    advice = "Name another file with --out, or delete it."
    if any(not file.name.startswith(plan.fingerprint) for file in folder.glob("*.jsonl")):
        raise InputError(f"{folder} holds a recording made with other settings. {advice}")
    if not out.exists():
        return
    if any(t.meta.get("recording") != plan.fingerprint for t in read_trajectories(out)):
        raise InputError(f"{out} holds trajectories that these settings did not record. {advice}")
    for trajectory in read_trajectories(out):
        write_trajectories(_file(plan, folder, trajectory.meta["seed"]), [trajectory])


def _run(
    plan: Plan, seeds: list[int], folder: Path, parallel: int, on_episode: Callable[[], None]
) -> None:
    stop, queue, taking = threading.Event(), iter(seeds), threading.Lock()

    def work() -> None:
        while not stop.is_set():
            with taking:
                seed = next(queue, None)
            if seed is None:
                return
            write_trajectories(_file(plan, folder, seed), [_episode(plan, seed, stop)])
            on_episode()

    with ThreadPoolExecutor(parallel) as pool:
        try:
            running = {pool.submit(work) for _ in range(parallel)}
            while running:  # an endless wait would miss a Ctrl-C that another thread is handed
                done, running = wait(running, 0.2, FIRST_EXCEPTION)
                for worker in done:
                    worker.result()
        finally:
            stop.set()


def _episode(plan: Plan, seed: int, stop: threading.Event) -> Trajectory:
    try:
        env = plan.open_env(seed)
    except RealEnvError:  # a busy machine can miss a start-up deadline once
        env = plan.open_env(seed)
    try:
        trajectory = rollout(env, _Stoppable(plan.make_policy(seed), stop), plan.max_turns)
    except RealEnvError as error:
        if stop.wait(0.2):  # Ctrl-C reaches the environment's processes too
            raise _StoppedError from error
        trajectory = env.trajectory
        trajectory.meta.update(end_reason="broken", error=str(error))
    finally:
        env.close()
    trajectory.meta.update(seed=seed, recording=plan.fingerprint, policy=plan.settings["policy"])
    name = f"{trajectory.domain}-{plan.fingerprint}-{seed}"
    return trajectory.model_copy(update={"id": name})
