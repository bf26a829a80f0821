"""How well an agent does at tasks."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from nextstate.core.files import atomic_write
from nextstate.core.jsonio import encode_line, write_json
from nextstate.core.trajectory import Trajectory, Turn, write_trajectories
from nextstate.eval.attempts import Plan, Progress, attempted
from nextstate.eval.intervals import Sample, wilson
from nextstate.eval.journal import FORMAT

MEASURES = ("solved", "reward", "harmed")


def evaluate_agent(plan: Plan, out: Path, progress: Progress) -> dict[str, Any]:
    """Write summary.json, attempts.jsonl and trajectories.jsonl, and return the first."""
    with attempted(plan, out, progress) as attempts:
        rows, failures, sources = [], [], Counter[bool]()
        for attempt in attempts():
            if "failure" in attempt:
                failures.append(attempt["failure"])
                continue
            sources.update(map(is_predicted, trajectory_of(attempt).turns))
            rows.append({k: v for k, v in attempt.items() if k != "trajectory"})
            rows[-1]["solved"] = attempt["reward"] >= 1
        played = (trajectory_of(attempt) for attempt in attempts() if "failure" not in attempt)
        write_trajectories(out / "trajectories.jsonl", played)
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


def trajectory_of(attempt: dict[str, Any]) -> Trajectory:
    return Trajectory.model_validate(attempt["trajectory"])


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
