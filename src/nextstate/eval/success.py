"""How well an agent does at tasks."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nextstate.agents.arena import Attempt
from nextstate.core.files import atomic_write
from nextstate.core.jsonio import encode_line, write_json
from nextstate.core.trajectory import Trajectory, Turn, write_trajectories
from nextstate.eval.attempts import Plan, attempted
from nextstate.eval.intervals import Sample, wilson
from nextstate.eval.summary import FORMAT
from nextstate.eval.workers import Progress

MEASURES = ("solved", "reward", "harmed")


def evaluate_agent(plan: Plan, out: Path, progress: Progress) -> dict[str, Any]:
    """Write summary.json, attempts.jsonl and trajectories.jsonl, and return the first."""
    rows: list[dict[str, Any]] = []
    failures: list[str] = []
    sources: Counter[bool] = Counter()
    outputs = ["summary.json", "attempts.jsonl", "trajectories.jsonl"]
    with attempted(plan, out, outputs, progress) as (_, attempts):

        def played() -> Iterator[Trajectory]:
            for _, attempt in attempts:
                if isinstance(attempt, str):
                    failures.append(attempt)
                else:
                    rows.append(_row(attempt))
                    sources.update(map(is_predicted, attempt.trajectory.turns))
                    yield attempt.trajectory

        write_trajectories(out / "trajectories.jsonl", played())
    with atomic_write(out / "attempts.jsonl") as file:
        file.writelines(map(encode_line, rows))
    kinds = defaultdict(list)
    for row in rows:
        kinds[row["kind"]].append(row)
    summary = {
        "format": FORMAT,
        **_measures(rows),
        "failed": len(failures),
        "first_failure": next(iter(failures), None),
        "model_share": sources[True] / (sources.total() or 1),
        "by_kind": {kind: _measures(found) for kind, found in kinds.items()},
    }
    write_json(out / "summary.json", summary)
    return summary


def _row(attempt: Attempt) -> dict[str, Any]:
    about = {"task": attempt.trajectory.group, "kind": attempt.trajectory.meta["kind"]}
    return about | {"reward": attempt.reward, "harmed": attempt.harmed, "solved": attempt.solved}


def is_predicted(turn: Turn) -> bool:
    """Whether a model wrote the observation, or some of it."""
    return turn.source == "model" or (turn.source != "real" and turn.confidence not in (None, 1.0))


def _measures(rows: list[dict[str, Any]]) -> dict[str, Any]:
    samples = {name: Sample((row["task"], row[name]) for row in rows) for name in MEASURES}
    figures = {name: {"mean": s.mean, "interval": s.interval()} for name, s in samples.items()}
    if rows and len({row["task"] for row in rows}) == len(rows):
        for name in ("solved", "harmed"):
            figures[name]["interval"] = wilson(samples[name].total / len(rows), len(rows))
    return {"attempts": len(rows), **figures}
