"""A recipe's evaluations, and the table that sets them side by side."""

from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import Field

from nextstate.core import aio
from nextstate.core.figures import figure
from nextstate.core.files import atomic_write, begins
from nextstate.core.jsonio import has_keys, write_json
from nextstate.eval import fidelity, workers
from nextstate.eval.intervals import Sample
from nextstate.eval.simulators import Simulators
from nextstate.eval.summary import BASELINES, read_results
from nextstate.models.config import ModelConfig
from nextstate.train.run import FORMAT, Progress
from nextstate.train.settings import RewardSettings
from nextstate.train.world.rewards import Reward
from nextstate.train.world.turns import Target

OUTPUTS = {
    "summary.json": has_keys("format", "stages"),
    "report.md": begins(rb"The (model alone|whole simulator) on \d+ held-out turns.*\|\n\Z"),
}


class Evaluation(RewardSettings):
    data: Path
    world: list[str] = Field(default_factory=list)
    whole: bool = False
    limit: int | None = Field(default=None, ge=1)
    model: ModelConfig = Field(default_factory=ModelConfig)


@dataclass(frozen=True)
class StageResult:
    name: str
    start: str | None
    summary: dict[str, Any]
    rewards: dict[str, tuple[str, float]]
    """By turn: its group and its reward."""
    rubric: str


def evaluate(
    settings: Evaluation,
    trained_on: list[Path],
    out: Path,
    progress: Progress,
    force: bool,
    name: str,
    start: str | None,
    model: str,
    template: Path | None,
) -> StageResult:
    options = settings.model.model_dump(exclude_unset=True) | {"name": model, "template": template}
    worlds = Simulators(settings.data, settings.world, (), not settings.whole, options, trained_on)
    folder = out / "eval" / name
    rewards: dict[str, tuple[str, float]] = {}

    async def score(row: dict[str, Any]) -> None:
        number, index = map(int, row["key"].split(":"))
        before = worlds.world(row["domain"]).resume(trajectories[number], index)
        target = Target(row["key"], row["group"], before, trajectories[number].turns[index])
        if (value := await reward(target, row["predicted"])) is not None:
            rewards[row["key"]] = row["group"], value

    with closing(worlds), closing(Reward(settings)) as reward:
        summary = fidelity.evaluate(
            worlds, folder, partial(progress, name), settings.limit, 0, force
        )
        trajectories = dict(worlds.trajectories())
        aio.run(workers.each(read_results(folder), score, 64))
    return StageResult(name, start, summary, dict(sorted(rewards.items())), reward.rubric)


def write(out: Path, results: list[StageResult]) -> str:
    """Write report.md and summary.json, and return the former."""
    by_name, first = {result.name: result for result in results}, results[0].summary
    stages = {r.name: _figures(r, by_name.get(r.start or "")) for r in results}
    write_json(out / "summary.json", {"format": FORMAT, "stages": stages})
    rows = [["", "Exact", "Exact, not empty", "Reward", "Reward less its start's", "AUROC"]]
    for name in BASELINES:
        parts = first, first["by_observation"].get("not empty")
        scores = (part["baselines"][name]["exact_match"] if part else None for part in parts)
        rows.append([f"baseline: {name}", *(figure(each, None, 3) for each in scores), "", "", ""])
    rows += [[name, *map(_cell, figures.values())] for name, figures in stages.items()]
    what = "model alone" if first["settings"]["model_only"] else "whole simulator"
    text = (
        f"The {what} on {first['turns']} held-out turns, with 95% intervals. The reward's rubric "
        f"is {results[0].rubric}. Each stage's turns are in eval/STAGE/report.html.\n{_table(rows)}"
    )
    rows = [["Domain", "Metric", "Turns", *BASELINES, *by_name]]
    for domain, part in first["by_domain"].items():
        for metric in ("exact_match", "similarity"):
            cells = [{"mean": part["baselines"][name][metric]} for name in BASELINES]
            cells += [_metric(result.summary["by_domain"][domain], metric) for result in results]
            rows.append([domain, metric.replace("_", " "), str(part["turns"]), *map(_cell, cells)])
    text += _table(rows) if len(first["by_domain"]) > 1 else ""
    with atomic_write(out / "report.md") as file:
        file.write(text.encode())
    return text


def _figures(result: StageResult, start: StageResult | None) -> dict[str, Any]:
    summary, before = result.summary, start.rewards if start else {}
    gains = ((g, now - before[key][1]) for key, (g, now) in result.rewards.items() if key in before)
    return {
        "exact_match": _metric(summary, "exact_match"),
        "exact_match_not_empty": _metric(summary["by_observation"].get("not empty"), "exact_match"),
        "reward": Sample(result.rewards.values()).to_dict(),
        "reward_gain": Sample(gains).to_dict(),
        "confidence_auroc": summary["confidence_auroc"],
    }


def _metric(part: dict[str, Any] | None, name: str) -> dict[str, Any]:
    if part is None:
        return {"mean": None}
    return {"mean": part[name], "interval": part["intervals"][name], "turns": part["turns"]}


def _cell(value: dict[str, Any]) -> str:
    return figure(value["mean"], value.get("interval"), 3)


def _table(rows: list[list[str]]) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n" + "".join(f"| {' | '.join(row)} |\n" for row in lines)
