"""Supervised training of an agent on chats. The loss is on the assistant's messages alone."""

from collections.abc import Iterator

from pydantic import BaseModel, Field

from nextstate.core.errors import InputError
from nextstate.core.jsonio import read_jsonl
from nextstate.core.validation import validate
from nextstate.predict.prompt import message
from nextstate.train.learner import Learner
from nextstate.train.loop import fit_sequences
from nextstate.train.packing import PrefixTree, windows
from nextstate.train.run import RunFolder
from nextstate.train.settings import ImitateSettings


class _Message(BaseModel):
    role: str
    content: str


class _Chat(BaseModel):
    messages: list[_Message] = Field(min_length=3)


def train(run: RunFolder, settings: ImitateSettings) -> None:
    learner = Learner(settings)
    run.note(learning_rate=learner.learning_rate(0.5))
    fit_sequences(run, learner, sequences(settings, learner))


def sequences(settings: ImitateSettings, learner: Learner) -> Iterator[PrefixTree]:
    line = 0
    for line, value in read_jsonl(settings.data):
        where = f"{settings.data}:{line}"
        chat = [message(m.role, m.content) for m in validate(_Chat, value, where).messages]
        if [m["role"] for m in chat] != ["system", *["user", "assistant"] * (len(chat) // 2)]:
            raise InputError(
                f"{where}: expected a system message, then user and assistant in turn."
            )
        yield from windows(
            *learner.conversation(chat, [True] * (len(chat) // 2)), learner.max_length
        )
    if not line:
        raise InputError(f"{settings.data} holds no chats.")
