"""Synthetic data: an agent's simulated episodes that pass the check, as chats to learn from."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nextstate.agents import dialogue
from nextstate.agents.arena import Attempt
from nextstate.agents.loop import Answer
from nextstate.core.files import atomic_write
from nextstate.core.jsonio import encode_line, has_keys
from nextstate.core.trajectory import Trajectory, write_trajectories
from nextstate.domains.base import Domain
from nextstate.eval.attempts import attempted
from nextstate.eval.plan import AttemptPlan
from nextstate.eval.success import is_predicted
from nextstate.eval.workers import Progress

FATES = {
    "kept": "kept",
    "failed": "lost to a failure of the simulator",
    "unusable": "ended by replies of the agent's that held no action",
    "unsolved": "below --min-reward",
    "unfinished": "not ended by the agent",
    "unsure": "below --min-confidence",
    "repeated": "the same as another",
}
_OUTPUTS = {"chat.jsonl": has_keys("messages", "task", "kind", "reward", "simulated")}


def synthesise(
    plan: AttemptPlan,
    out: Path,
    min_reward: float,
    min_confidence: float,
    progress: Progress,
    force: bool = False,
) -> Counter[str]:
    """Write chat.jsonl and trajectories.jsonl, and count the episodes by their fate."""
    counts: Counter[str] = Counter()
    seen: set[int] = set()
    with (
        attempted(plan, out, _OUTPUTS, progress, force) as run,
        atomic_write(out / "chat.jsonl") as chats,
    ):

        def kept() -> Iterator[Trajectory]:
            for result in run.results:
                if isinstance(attempt := result.attempt, str):
                    counts["failed"] += 1
                elif flaw := _flaw(attempt, min_reward, min_confidence):
                    counts[flaw] += 1
                else:
                    chat = _chat(run.arena.world(result.task).spec.domain, attempt.trajectory)
                    key = hash(encode_line(chat["messages"]))
                    counts["repeated" if key in seen else "kept"] += 1
                    if key not in seen:
                        seen.add(key)
                        chats.write(encode_line(chat))
                        yield attempt.trajectory

        write_trajectories(out / "trajectories.jsonl", kept())
    return counts


def _flaw(attempt: Attempt, min_reward: float, min_confidence: float) -> str | None:
    if attempt.policy_failure:
        return "unusable"
    if attempt.reward < min_reward:
        return "unsolved"
    if attempt.trajectory.meta["end_reason"] != "policy_stopped":
        return "unfinished"
    predicted = filter(is_predicted, attempt.trajectory.turns)
    return "unsure" if any((turn.confidence or 0) < min_confidence for turn in predicted) else None


def _chat(domain: Domain, trajectory: Trajectory) -> dict[str, Any]:
    meta = trajectory.meta
    messages = dialogue.chat(domain, trajectory, meta["goal"])
    last = dialogue.said(Answer(meta["answer"]) if "answer" in meta else None)
    about = {"task": trajectory.group, "kind": meta["kind"], "reward": meta["reward"]}
    return {"messages": [*messages, last], **about, "simulated": "simulated" in meta}
