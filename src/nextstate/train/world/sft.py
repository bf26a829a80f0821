"""Stage 2, supervised fine-tuning on the best of a teacher's answers, reasoning included."""

import logging
import random
from contextlib import closing
from dataclasses import replace
from typing import Any

from nextstate.core import aio
from nextstate.core.errors import InputError, NextstateError
from nextstate.core.files import read_text
from nextstate.eval import workers
from nextstate.eval.journal import open_journal
from nextstate.predict.prompt import TERSE
from nextstate.predict.system_prompt import DEFAULT_TEMPLATE
from nextstate.train.loop import fit_sequences
from nextstate.train.packing import PrefixTree
from nextstate.train.run import RunFolder
from nextstate.train.settings import SftSettings
from nextstate.train.world.rewards import Reward
from nextstate.train.world.student import Student
from nextstate.train.world.turns import Target

Answer = dict[str, Any]
_ASKING = ("model", "teacher", "judge", "verifier", "world", "seed", "include_simulated", "whole")
"""The settings that decide the teacher's answers."""
_OPENINGS = (
    "Predict what the environment returns.",
    "You stand in for a real system.",
    "Answer each action as the environment would.",
    "Keep track of the state, and report each result.",
    "An agent acts. Show it what happens.",
    "Simulate faithfully, errors included.",
    "What comes back next?",
    "Be the machine on the other end.",
    "Continue this log of actions and results.",
)


def train(run: RunFolder, settings: SftSettings) -> None:
    student, rng = Student(settings), random.Random(settings.seed)
    templates = _templates(settings, student)
    for rank in range(student.accelerator.num_processes):  # the first asks; the others read
        if rank == student.accelerator.process_index:
            best = _best_answers(run, settings, student)
        student.accelerator.wait_for_everyone()
    kept = [(target, answer) for target, answer in best if answer["reward"] >= settings.threshold]
    reasoned = sum(bool(answer["reasoning"]) for _, answer in kept)
    counts = {"queries": len(best), "kept": len(kept), "with_reasoning": reasoned}
    run.note(teacher=counts | {"share_kept": len(kept) / len(best)})
    logging.getLogger("nextstate").info(
        f"Kept {len(kept)} of {len(best)} queries ({len(kept) / len(best):.0%}), "
        f"{reasoned} with reasoning. The rubric is {run.record['rubric']}."
    )
    if not kept:
        raise NextstateError("No answer passed. Use a stronger teacher, or a lower --threshold.")
    student.adopt(replace(student.profile, thinking=2 * reasoned > len(kept)))
    trees = [tree for pair in kept if (tree := sequence(student, *pair, rng.choice(templates)))]
    if not trees:
        raise InputError("No query fits the model. Raise --max-length.")
    run.note(too_long=len(kept) - len(trees), learning_rate=student.learning_rate(0.1))
    fit_sequences(run, student, trees)


def _best_answers(
    run: RunFolder, settings: SftSettings, student: Student
) -> list[tuple[Target, Answer]]:
    """With no teacher, the model teaches itself. Each answer is on disk as soon as it comes."""
    given = settings.teacher.model_dump(exclude_unset=True) if settings.teacher else {}
    own = {} if given.keys() & {"name", "base_url"} else {"name": settings.model}
    identity = {key: run.record["settings"].get(key) for key in _ASKING}
    identity["data"] = run.record["sha256"][str(settings.data)]
    with (
        closing(student.turns({"temperature": 0.8, **own, **given})) as turns,
        closing(Reward(settings)) as reward,
        open_journal(run.out / "teacher.jsonl", identity) as journal,
    ):
        run.note(rubric=reward.rubric)
        targets = turns.targets(settings.queries)

        async def ask(target: Target) -> None:
            for sample in range(settings.samples):  # in turn, for the server's cache
                if (key := f"{target.key}:{sample}") not in journal:
                    said = await target.predict(settings.seed + sample)
                    score = said and await reward(target, said.text)
                    reasoning = said.meta.get("reasoning", "") if said else ""
                    answer = {"observation": said and said.text, "reasoning": reasoning}
                    journal.add(key, answer | {"reward": -1 if score is None else score})
            advance()

        def best(target: Target) -> Answer:
            answers = (journal.get(f"{target.key}:{n}") or {} for n in range(settings.samples))
            return max(answers, key=lambda answer: (answer["reward"], bool(answer["reasoning"])))

        with run.progress("Asking the teacher", len(targets)) as advance:
            aio.run(aio.on_shared_loop(workers.each(targets, ask, turns.simulators.concurrency)))
        return [(target, best(target)) for target in targets]


def sequence(
    student: Student, target: Target, answer: Answer, template: str | None
) -> PrefixTree | None:
    """The simulator's prompt for the turn, and the reply that it would read as the answer."""
    reasoning, observation = answer["reasoning"], answer["observation"]
    room = len(student.encode(reasoning + observation))
    info = student.info(room, template=template, thinking=bool(reasoning))
    request, reply = target.request(info), target.reply_for(info, observation)
    return student.example(request, reply, reasoning) if request and reply is not None else None


def _templates(settings: SftSettings, student: Student) -> list[str | None]:
    """The checkpoint's own, which it will be prompted with, and others."""
    own = student.profile.template
    if settings.templates is not None:
        if not (files := sorted(settings.templates.glob("*.txt"))):
            raise InputError(f"{settings.templates} is not a folder with .txt templates.")
        return [own, *map(read_text, files)]
    default = DEFAULT_TEMPLATE if student.profile.layout == "full" else TERSE.template
    return [own, *(f"{opening}\n{own or default}" for opening in _OPENINGS)]
