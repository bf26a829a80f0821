"""Stage 1, continued pre-training: next-token loss on observations, with no reasoning."""

import random
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from nextstate.core.errors import InputError
from nextstate.core.files import read_text
from nextstate.core.jsonio import read_jsonl
from nextstate.predict.prompt import message
from nextstate.train.loop import fit_sequences
from nextstate.train.packing import PrefixTree, Tokens, windows
from nextstate.train.run import RunFolder
from nextstate.train.settings import CptSettings
from nextstate.train.world.names import common_words, renamed
from nextstate.train.world.student import Student
from nextstate.train.world.turns import TrainingTurns, in_turn


def train(run: RunFolder, settings: CptSettings) -> None:
    student = Student(settings)
    student.adopt(replace(student.profile, thinking=False))
    run.note(learning_rate=student.learning_rate(1.0))
    fit_sequences(run, student, sequences(settings, student))


def sequences(settings: CptSettings, student: Student) -> Iterator[PrefixTree]:
    """The turns, with plain text between them while it lasts."""
    texts = in_turn([_plain_text(file, student) for file in settings.text])
    tokens = plain_tokens = 0
    with closing(student.turns()) as turns:
        for tree in (_questions if student.is_whole else _conversations)(settings, student, turns):
            tokens += len(tree)
            yield tree
            while plain_tokens < settings.text_share * (tokens + plain_tokens):
                if (text := next(texts, None)) is None:
                    break
                plain_tokens += len(text)
                yield text
        if not tokens:
            raise turns.nothing_to_learn()


def _conversations(
    settings: CptSettings, student: Student, turns: TrainingTurns
) -> Iterator[PrefixTree]:
    """Windows of whole trajectories."""
    for number, trajectory in turns.simulators.trajectories():
        episode, rng = turns.start_of(trajectory), random.Random(f"{settings.seed}:{number}")
        in_loss: list[bool] = []
        for turn in trajectory.turns:
            episode.observe(turn)
            if len(episode.history) > len(in_loss):  # it took effect
                in_loss.append(rng.random() < turns.weight(trajectory, turn, settings.turn_weights))
        if any(in_loss):
            layout = episode.layout(student.info())
            past = (m for e in layout.history(episode.history, 0) for m in (e.user, e.assistant))
            tokens = student.conversation([*layout.preamble, *past], in_loss)
            yield from windows(*tokens, student.max_length, not layout.writes_edits)


def _questions(
    settings: CptSettings, student: Student, turns: TrainingTurns
) -> Iterator[PrefixTree]:
    """Each turn that reaches the model, as it is asked then. Half of them get made-up names."""
    info, rng = student.info(settings.max_new_tokens or 0), random.Random(settings.seed)
    targets = turns.targets(settings.queries or sys.maxsize, settings.turn_weights)
    replies = [target.reply_for(info, target.turn.observation) for target in targets]
    common = common_words(filter(None, replies))
    for target, reply in zip(targets, replies, strict=True):
        if reply is not None and (request := target.request(info)):
            if rng.random() < 0.5:
                roles, texts = ([m[key] for m in request.messages] for key in ("role", "content"))
                *texts, reply = renamed(texts, reply, common, rng)
                request = replace(request, messages=list(map(message, roles, texts)))
            if tree := student.example(request, reply, most=settings.max_new_tokens):
                yield tree


def _plain_text(file: Path, student: Student) -> Iterator[PrefixTree]:
    is_lines = ".jsonl" in file.suffixes
    for line, value in read_jsonl(file) if is_lines else [(1, {"text": read_text(file)})]:
        if not isinstance(value, dict) or not isinstance(value.get("text"), str):
            raise InputError(f"{file}:{line}: expected an object with the key 'text'.")
        ids = [*student.encode(value["text"]), student.tokenizer.eos_token_id]
        for start in range(0, len(ids) - 1, student.max_length):
            yield PrefixTree((), [Tokens.of(ids[start : start + student.max_length], True)])
