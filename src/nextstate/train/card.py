"""What a person reads of a trained model: its card, and its curves."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml
from matplotlib.figure import Figure

from nextstate.core.files import atomic_write
from nextstate.train.settings import POLICY_STAGES

_CURVES = ("loss", "reward", "real_reward", "grad_norm", "learning_rate")
_STAGES = {
    "cpt": "continued pre-training",
    "sft": "supervised fine-tuning",
    "rl": "reinforcement learning (GSPO)",
    "imitate": "imitation of chats",
    "agent": "multi-turn reinforcement learning (GSPO)",
}
_WORLD_MODEL = (
    "A language world model: it predicts what an environment returns for an agent's action. It is "
    "no assistant, and what it writes is a guess.",
    "play terminal --model",
    "To measure its fidelity, run `nextstate eval run` on held-out trajectories.",
)
_POLICY = (
    "An agent's policy: given a goal, it answers each observation with an action.",
    "eval agent --tasks terminal --real --out scores --policy-model",
    "It can take destructive actions, so run it in a sandbox.",
)


def plot_curves(path: Path, history: list[dict[str, Any]]) -> None:
    names = [name for name in _CURVES if any(name in entry for entry in history)]
    figure = Figure(figsize=(4 * len(names), 3), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        if name == "real_reward":
            _plot_scores(axes, history)
            continue
        steps, values = _series(history, name)
        span = max(1, len(values) // 10)
        axes.plot(steps, values, color="C0", alpha=0.3)
        axes.plot(steps[span - 1 :], np.convolve(values, np.ones(span) / span, "valid"), color="C0")
        axes.set(title=name.replace("_", " "), xlabel="step")
    with atomic_write(path) as file:
        figure.savefig(file, format="png")


def _series(history: list[dict[str, Any]], name: str) -> tuple[list[int], list[float]]:
    entries = [entry for entry in history if name in entry]
    return [entry["step"] for entry in entries], [entry[name] for entry in entries]


def _plot_scores(axes: Any, history: list[dict[str, Any]]) -> None:
    for place, style in (("simulated", "s--"), ("real", "o-")):
        steps, values = _series(history, f"{place}_reward")
        if steps:
            axes.plot(steps, values, style, label=place, fillstyle="none")
    axes.set(title="reward on validation tasks", xlabel="step")
    axes.legend()


def write_card(folder: Path, record: dict[str, Any]) -> None:
    lineage = [record]
    while lineage[0]["parent"] is not None:
        lineage.insert(0, lineage[0]["parent"])
    base = lineage[0]["settings"]["model"]
    is_policy, name = record["stage"] in POLICY_STAGES, folder.resolve().name
    what, command, advice = _POLICY if is_policy else _WORLD_MODEL
    header = {
        "library_name": "peft" if record["settings"]["lora"] else "transformers",
        "pipeline_tag": "text-generation",
        "tags": ["agent" if is_policy else "world-model", "nextstate"],
        **({} if Path(base).exists() else {"base_model": base}),
    }
    lines = [
        f"---\n{yaml.safe_dump(header)}---\n",
        f"# {name}\n",
        f"{what} It was trained with nextstate from `{Path(base).name}`.\n",
        f"```sh\nnextstate {command} {name}\n```\n",
        "## Training\n",
        "| Stage | Data | SHA-256 | Steps | Minutes | Reward's rubric |\n" + "| --- " * 6 + "|",
        *map(_stage_row, lineage),
        f"\n{advice} It can repeat its training data, and any secret in it. `training.json` has "
        "every setting.\n",
        "![Training curves](curves.png)\n",
    ]
    with atomic_write(folder / "README.md") as file:
        file.write("\n".join(lines).encode(errors="replace"))


def _stage_row(record: dict[str, Any]) -> str:
    data = record["settings"].get("data") or record["settings"]["tasks"]
    cells = [_STAGES[record["stage"]], f"`{Path(data).name}`", record["sha256"].get(data, "")[:12]]
    cells += [record["steps"], f"{record['seconds'] / 60:.1f}", record.get("rubric", "")]
    return f"| {' | '.join(map(str, cells))} |"
