"""Synthetic data: an agent's simulated episodes that pass the check, as chats to learn from."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nextstate.agents import dialogue
from nextstate.agents.loop import Answer
from nextstate.core.files import atomic_write
from nextstate.core.jsonio import encode_line
from nextstate.core.trajectory import Trajectory, write_trajectories
from nextstate.domains.registry import get_domain
from nextstate.eval.attempts import Plan, Progress, attempted
from nextstate.eval.success import is_predicted, trajectory_of

FATES = {
    "kept": "kept",
    "failed": "lost to a failure of the simulator",
    "unsolved": "below --min-reward",
    "unfinished": "not ended by the agent",
    "unsure": "below --min-confidence",
    "repeated": "the same as another",
}


def synthesise(
    plan: Plan, out: Path, min_reward: float, min_confidence: float, progress: Progress
) -> Counter[str]:
    """Write chat.jsonl and trajectories.jsonl, and count the episodes by their fate."""
    counts: Counter[str] = Counter()
    seen: set[int] = set()

    def fate_of(attempt: dict[str, Any]) -> str:
        if "failure" in attempt:
            return "failed"
        if attempt["reward"] < min_reward:
            return "unsolved"
        trajectory = trajectory_of(attempt)
        if trajectory.meta["end_reason"] != "policy_stopped":
            return "unfinished"
        if any(
            (t.confidence or 0) < min_confidence for t in filter(is_predicted, trajectory.turns)
        ):
            return "unsure"
        size = len(seen)
        seen.add(hash(encode_line(_chat(trajectory)["messages"])))
        return "kept" if len(seen) > size else "repeated"

    with attempted(plan, out, progress) as attempts, atomic_write(out / "chat.jsonl") as chats:

        def kept() -> Iterator[Trajectory]:
            for attempt in attempts():
                counts[fate := fate_of(attempt)] += 1
                if fate == "kept":
                    chats.write(encode_line(_chat(trajectory := trajectory_of(attempt))))
                    yield trajectory

        write_trajectories(out / "trajectories.jsonl", kept())
    return counts


def _chat(trajectory: Trajectory) -> dict[str, Any]:
    meta = trajectory.meta
    messages = dialogue.chat(get_domain(trajectory.domain), trajectory, meta["goal"])
    last = dialogue.said(Answer(meta["answer"]) if "answer" in meta else None)
    about = {"task": trajectory.group, "kind": meta["kind"], "reward": meta["reward"]}
    return {"messages": [*messages, last], **about, "simulated": True}
