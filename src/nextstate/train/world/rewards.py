"""The reward of a prediction: 0.9 of a rubric and 0.1 of a rule, from 0 to 1."""

from collections.abc import Callable
from pathlib import Path
from statistics import mean

from nextstate.core.clipping import clip
from nextstate.core.errors import HandlerError
from nextstate.core.plugins import load_reference
from nextstate.core.trajectory import Turn
from nextstate.eval import workers
from nextstate.eval.judge import ask_judge, judge_messages
from nextstate.eval.metrics import ActionResult, measure
from nextstate.eval.rubrics import Rubrics
from nextstate.models.connect import connect
from nextstate.train.settings import RewardSettings
from nextstate.train.world.turns import Target

RUBRIC_SHARE = 0.9
_JUDGE_ATTEMPTS = 3
_HISTORY_CHARS = 12_000


class Reward:
    def __init__(self, settings: RewardSettings) -> None:
        self._judge = None if settings.judge is None else connect(settings.judge)
        self._verifiers: dict[str, Callable[[str, Turn], float]] = {
            name: load_reference(name, Path()) for name in settings.verifier
        }
        judge = settings.judge and (settings.judge.name or "the served model")
        self.rubric = f"judged by {judge}" if judge else "computed from the rule-based metrics"

    async def __call__(self, target: Target, predicted: str | None) -> float | None:
        """None if the judge never gives usable scores. Its outage raises: neither is a zero."""
        turn, domain, screen = target.turn, target.before.spec.domain, target.before.screen
        if predicted is None:
            return 0.0
        texts = predicted, turn.observation, screen
        output, truth, last = (domain.unframe(text, turn.action, screen).strip() for text in texts)
        if output in ("", last) and output != truth:  # saying nothing, or the last thing again
            return 0.0
        guess = ActionResult(predicted, domain.is_error(turn.action, predicted))
        real = ActionResult(turn.observation, turn.is_error)
        metrics = measure(domain, guess, real, screen, turn.action)
        checks = [self._verify(name, predicted, turn) for name in self._verifiers]
        rubric = await self._judged(target, predicted) if self._judge else _computed(metrics)
        if rubric is None:
            return None
        rule = mean([metrics["exact_match"] or 0.0, *checks])
        return RUBRIC_SHARE * rubric + (1 - RUBRIC_SHARE) * rule

    def close(self) -> None:
        if self._judge is not None:
            self._judge.close()

    async def _judged(self, target: Target, predicted: str) -> float | None:
        judge, domain = self._judge, target.before.spec.domain
        assert judge is not None
        shown = [
            f"{domain.render(turn.action)}\n{turn.observation}" for turn in target.before.turns
        ]
        history = "\n\n".join([target.before.initial.text, *shown]).strip()
        messages = judge_messages(
            Rubrics().of(domain.name),
            clip(history, _HISTORY_CHARS),
            domain.render(target.turn.action),
            predicted,
            target.turn.observation,
        )
        verdict = await workers.patiently(lambda: ask_judge(judge, messages, _JUDGE_ATTEMPTS))
        return None if verdict["failed"] else float(verdict["total_score"]) / 5

    def _verify(self, name: str, predicted: str, turn: Turn) -> float:
        try:
            score = float(self._verifiers[name](predicted, turn))
        except Exception as error:
            raise HandlerError(f"The verifier {name} failed: {error!r}.") from error
        if not 0 <= score <= 1:
            raise HandlerError(f"The verifier {name} gave {score:g}, which is not from 0 to 1.")
        return score


def _computed(metrics: dict[str, float | None]) -> float:
    """Half for a match, and half for closeness, which the wrong outcome halves."""
    closeness = mean(v for key in ("similarity", "json_values") if (v := metrics[key]) is not None)
    is_wrong_outcome = metrics["outcome_match"] == 0 and not metrics["masked_match"]
    return ((metrics["masked_match"] or 0.0) + closeness / (1 + is_wrong_outcome)) / 2
