"""AgentWorldBench's first two steps, in the published script's files."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nextstate.core import aio
from nextstate.core.errors import ContextOverflowError, InputError, ReplyError
from nextstate.core.files import atomic_write
from nextstate.core.jsonio import encode_line, read_jsonl
from nextstate.eval import conversation, judge, rows, workers
from nextstate.eval.journal import open_journal
from nextstate.eval.rows import Row, RowLocation
from nextstate.eval.rubrics import DIMENSIONS, Rubrics
from nextstate.eval.simulators import Simulators
from nextstate.eval.workers import Progress
from nextstate.models.base import Model, Request
from nextstate.models.config import ModelConfig

_VERDICT_KEYS = {*DIMENSIONS, "strengths", "weaknesses", "extracted_output", "judge_raw_output"}
_STALE_KEYS = {"error_message", *_VERDICT_KEYS}


@dataclass
class JobSummary:
    path: Path
    rows: int = 0
    resumed: int = 0
    unusable: int = 0
    """Rows that a second try would not mend."""
    outages: list[str] = field(default_factory=list)
    tokens: Counter[str] = field(default_factory=Counter)


def infer(
    files: Sequence[Path],
    out: Path,
    model: Model | Simulators,
    config: ModelConfig,
    progress: Progress,
    force: bool = False,
) -> JobSummary:
    """With `Simulators`, each row is answered by the whole world of its domain."""
    domains: set[str] = set()

    def check(row: Row) -> None:
        rows.messages_of(row)
        domains.add(rows.domain_of(row))

    places, digest = rows.index(files, check)
    settings: dict[str, Any] = {"data": digest}
    if isinstance(model, Simulators):
        worlds = {domain: model.world(domain) for domain in sorted(domains)}
        settings |= model.settings()

    async def simulate(row: Row) -> Row:
        try:
            seen = await conversation.answer(worlds[rows.domain_of(row)], rows.messages_of(row))
        except (ContextOverflowError, InputError, ReplyError) as error:
            return unanswered(str(error))
        about = {"source": seen.source, "confidence": seen.confidence}
        return {"gen": conversation.as_reply(seen), **about, "tokens": seen.meta.get("tokens", {})}

    async def predict(row: Row) -> Row:
        if isinstance(model, Simulators):
            return await simulate(row)
        try:
            reply = await model.complete(Request(rows.messages_of(row), seed=None))
        except ContextOverflowError as error:
            return unanswered(str(error))
        tokens = {
            "prompt": reply.prompt_tokens,
            "cached": reply.cached_tokens,
            "completion": reply.completion_tokens,
        }
        return {"gen": reply.text, "finish_reason": reply.finish_reason, "tokens": tokens}

    def unanswered(reason: str) -> Row:
        return {"gen": "", "error_message": reason}

    job = _Job(places, predict, unanswered, "tokens", {"tokens", "error_message"})
    return job.run(out / "predictions.jsonl", settings, config, progress, force)


def judge_predictions(
    predictions: Path,
    out: Path,
    model: Model,
    config: ModelConfig,
    rubrics: Rubrics,
    attempts: int,
    progress: Progress,
    force: bool = False,
) -> JobSummary:
    def check(row: Row) -> None:
        if not isinstance(row.get("gen", 0), str | None):
            raise InputError("the row has no 'gen'. Is this the output of `eval infer`?")
        rubrics.of(rows.domain_of(row))
        _material(row)

    places, digest = rows.index([predictions], check)
    stamp = {"judge_model": config.name, "judge_rubric": rubrics.name}

    async def grade(row: Row) -> Row:
        predicted = judge.extract(row["gen"] or "")
        if predicted is None or (row.get("finish_reason") == "length" and predicted == row["gen"]):
            reason = row.get("error_message") or "The model's reply holds no observation"
            return judge.failure(reason) | stamp
        history, turn, real = _material(row)
        rubric = rubrics.of(rows.domain_of(row))
        messages = judge.judge_messages(rubric, history, turn, predicted, real)
        try:
            verdict = await judge.ask_judge(model, messages, attempts)
        except ContextOverflowError as error:
            verdict = judge.failure(str(error))
        return verdict | {"extracted_output": predicted} | stamp

    job = _Job(
        places, grade, lambda reason: judge.failure(reason) | stamp, "judge_tokens", {*stamp}
    )
    settings = {"predictions": digest, "rubric": rubrics.name}
    return job.run(out / "judged.jsonl", settings, config, progress, force)


def _material(row: Row) -> tuple[str, str, str]:
    """The history, the turn and the true observation."""
    prompts, responses = rows.texts(row, "prompt"), rows.texts(row, "response")
    index = max(rows.turn_of(row) - 1, 0)
    if isinstance(row.get("response"), str):
        index = 0  # a row in this form holds only its own turn
    if index >= len(responses):
        raise InputError(f"'turn_idx' is {index + 1}, and 'response' has {len(responses)} turns.")
    history = "\n\n".join(f"{p}\n{r}" for p, r in zip(prompts[:index], responses, strict=False))
    turn = rows.text(row, "current_prompt") or "".join(prompts[index : index + 1])
    return history, turn, judge.unmarked(responses[index])


@dataclass
class _Job:
    places: list[RowLocation]
    work: Callable[[Row], Awaitable[Row]]
    on_outage: Callable[[str], Row]
    tokens_key: str
    marks: set[str]
    """Every row that it writes has one of these keys. The published script's rows have none."""

    def run(
        self,
        path: Path,
        settings: Mapping[str, Any],
        config: ModelConfig,
        progress: Progress,
        force: bool,
    ) -> JobSummary:
        """The output appears, in the input's order, only once every row has been tried."""
        settings = {**settings, **config.sampling()}
        outputs = {path.name: self._wrote}
        with open_journal(path.with_suffix(".journal"), settings, outputs, force) as journal:
            outcome = JobSummary(path, len(self.places), resumed=len(journal))
            left = [place for place in self.places if place.key not in journal]
            with progress(len(left)) as advance:

                async def work(place: RowLocation) -> None:
                    journal.add(place.key, await self.work(place.read()))
                    advance()

                chains = rows.chains(left, config.concurrency)
                run = workers.in_chains(chains, work, config.concurrency)
                failed = aio.run(aio.on_shared_loop(run))
            if failed and not len(journal):
                raise next(iter(failed.values()))
            outcome.outages = [str(error) for error in failed.values()]
            with atomic_write(path) as file:
                for place in self.places:
                    answer = journal.get(place.key)
                    outcome.unusable += answer is not None and "error_message" in answer
                    answer = answer or self.on_outage(str(failed[place]))
                    outcome.tokens.update(answer.get(self.tokens_key, {}))
                    row = {k: v for k, v in place.read().items() if k not in _STALE_KEYS}
                    file.write(encode_line(row | answer))
        return outcome

    def _wrote(self, path: Path) -> bool:
        return all(isinstance(row, dict) and row.keys() & self.marks for _, row in read_jsonl(path))
