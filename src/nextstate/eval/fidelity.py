"""Open-loop fidelity: each turn is predicted from the true turns before it."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from nextstate.core import aio
from nextstate.core.errors import ContextOverflowError, ReplyError
from nextstate.core.files import atomic_write, begins
from nextstate.core.jsonio import dumps, encode_line, has_keys, write_json
from nextstate.core.trajectory import Trajectory, Turn
from nextstate.domains.base import Domain, Example
from nextstate.eval import workers
from nextstate.eval.journal import Journal, open_journal
from nextstate.eval.metrics import ActionResult, measure
from nextstate.eval.report import write_report
from nextstate.eval.simulators import Simulators
from nextstate.eval.summary import FORMAT, read_results, summarise
from nextstate.eval.workers import Progress
from nextstate.predict.retrieval import ExampleIndex
from nextstate.sim.episode import Episode

LONG_AGO = 3
"""A fact that was last shown this many turns before, or more, tests the model's memory."""
JOURNAL = "run.journal"
OUTPUTS = {
    "summary.json": has_keys("format", "baselines", "by_domain", "settings"),
    "results.jsonl": has_keys("key", "trajectory", "metrics", "baselines"),
    "report.html": begins(rb"<!doctype html>.*?<title>nextstate"),
}


def evaluate(
    simulators: Simulators,
    out: Path,
    progress: Progress,
    limit: int | None = None,
    seed: int = 0,
    force: bool = False,
) -> dict[str, Any]:
    """Write results.jsonl, summary.json and report.html, and return the summary."""
    outlines, digest = simulators.survey()
    chosen = _choose(outlines, limit, seed)
    settings = {"data": digest, "limit": limit, "seed": seed, **simulators.settings()}
    with open_journal(out / JOURNAL, settings, OUTPUTS, force) as journal:
        with progress(sum(map(len, chosen.values())) - len(journal)) as advance:

            async def predict(item: tuple[int, Trajectory]) -> None:
                await _predict(simulators, *item, chosen[item[0]], journal, seed, advance)

            wanted = (item for item in simulators.trajectories() if item[0] in chosen)
            aio.run(aio.on_shared_loop(workers.each(wanted, predict, simulators.concurrency)))
        with atomic_write(out / "results.jsonl") as file:
            for number, trajectory in simulators.trajectories():
                for row in _rows(simulators, number, trajectory, chosen.get(number, []), journal):
                    file.write(encode_line(row))
    summary = {"format": FORMAT, **summarise(read_results(out)), "settings": settings}
    write_json(out / "summary.json", summary)
    write_report(out / "report.html", summary, read_results(out), simulators.data.name)
    return summary


def _choose(
    outlines: list[tuple[str, list[int]]], limit: int | None, seed: int
) -> dict[int, list[int]]:
    """The turns to test, by trajectory: all, or a random `limit` of each domain's."""
    by_domain: dict[str, list[tuple[int, int]]] = defaultdict(list)
    chosen = defaultdict(list)
    for number, (domain, turns) in enumerate(outlines):
        by_domain[domain] += [(number, turn) for turn in turns]
    for places in by_domain.values():
        count = min(limit or len(places), len(places))
        for number, turn in sorted(random.Random(seed).sample(places, count)):
            chosen[number].append(turn)
    return dict(chosen)


async def _predict(
    simulators: Simulators,
    number: int,
    trajectory: Trajectory,
    chosen: list[int],
    journal: Journal,
    seed: int,
    advance: Callable[[], None],
) -> None:
    left = {index for index in chosen if f"{number}:{index}" not in journal}
    if not left:
        return
    episode = simulators.world(trajectory.domain).resume(trajectory, turns=0, seed=seed)
    for index, turn in enumerate(trajectory.turns[: max(left) + 1]):
        if index in left:
            journal.add(f"{number}:{index}", await _answer(episode, turn))
            advance()
        episode.observe(turn)


async def _answer(episode: Episode, turn: Turn) -> dict[str, Any]:
    """A model that cannot answer has failed the turn. An outage stops the run, to be resumed."""
    try:
        observation = await workers.patiently(lambda: episode.apeek(turn.action))
    except (ReplyError, ContextOverflowError) as error:
        return {"predicted": None, "source": "failed", "failure": str(error)}
    return {
        "predicted": observation.text,
        "predicted_error": observation.is_error,
        "source": observation.source,
        "confidence": observation.confidence,
        "tokens": observation.meta.get("tokens", {}),
    }


def _rows(
    simulators: Simulators, number: int, trajectory: Trajectory, chosen: list[int], journal: Journal
) -> Iterator[dict[str, Any]]:
    domain, turns = simulators.world(trajectory.domain).spec.domain, trajectory.turns
    recorded = simulators.recorded(trajectory.domain)
    for index in chosen:
        turn, answer = turns[index], journal.get(f"{number}:{index}") or {}
        screen = turns[index - 1].observation if index else trajectory.context.initial_observation
        real = ActionResult(turn.observation, turn.is_error)
        guess = None
        if answer["predicted"] is not None:
            guess = ActionResult(answer["predicted"], answer["predicted_error"])
        baselines = _baselines(domain, recorded, turns[:index], turn, screen)
        yield {
            "key": f"{number}:{index}",
            "trajectory": trajectory.id,
            "group": trajectory.group or f"{trajectory.id} #{number}",
            "domain": domain.name,
            "tool": domain.call(turn.action).name,
            "depth": index + 1,
            "action": turn.action,
            "real": turn.observation,
            "real_error": turn.is_error,
            "empty": not domain.unframe(turn.observation, turn.action, screen).strip(),
            "instructed": bool(trajectory.context.instruction),
            "recalled": _is_recalled(domain, turns[:index], turn),
            **answer,
            "metrics": measure(domain, guess, real, screen, turn.action),
            "baselines": {
                name: measure(domain, b, real, screen, turn.action) for name, b in baselines.items()
            },
        }


def _baselines(
    domain: Domain, recorded: ExampleIndex, past: list[Turn], turn: Turn, screen: str
) -> dict[str, ActionResult]:
    """In a terminal each is given the prompt and the echoed command, which anyone could write."""
    action = turn.action
    nearest = recorded.copy_for(action, screen, [Example(t.action, t.observation) for t in past])
    last = domain.unframe(screen, past[-1].action if past else action, screen)
    empty = domain.frame("", action, screen)
    texts = {
        "empty": empty,
        "repeat": domain.frame(last, action, screen),
        "nearest": nearest.observation if nearest else empty,
    }
    return {name: ActionResult(text, domain.is_error(action, text)) for name, text in texts.items()}


def _is_recalled(domain: Domain, past: list[Turn], turn: Turn) -> bool:
    """Whether the observation repeats something from long before, and from nowhere since."""
    output = domain.unframe(turn.observation, turn.action, "").strip()
    if len(output) < 8 or turn.is_error:
        return False
    shown = [output in t.observation or dumps(output)[1:-1] in dumps(t.action) for t in past]
    return any(shown[: 1 - LONG_AGO]) and not any(shown[1 - LONG_AGO :])
