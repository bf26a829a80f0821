"""A model that is being trained as a world model, and how it is prompted."""

from dataclasses import replace
from typing import Any

from nextstate.core.errors import InputError
from nextstate.core.files import read_text
from nextstate.models.base import ModelInfo, Request
from nextstate.models.profile import Profile, with_profile
from nextstate.train.learner import Learner
from nextstate.train.packing import PrefixTree, Tokens
from nextstate.train.settings import WorldModelSettings
from nextstate.train.world.turns import TrainingTurns


class Student(Learner):
    settings: WorldModelSettings

    def __init__(self, settings: WorldModelSettings) -> None:
        super().__init__(settings)
        old, is_small = self.old_profile, self.small_context or not self.has_chat
        layout = settings.layout or (old.layout if old else "terse" if is_small else "full")
        if settings.whole and layout == "terse" and not settings.layout:
            layout = "brief"
        if layout == "full" and (not self.has_chat or (old and old.layout != "full")):
            raise InputError(
                f"The full layout needs a chat template, which {settings.model} lacks."
            )
        profile = old if old and old.layout == layout else Profile(layout)
        template = profile.template if settings.template is None else read_text(settings.template)
        self.adopt(replace(profile, template=template))
        self.is_whole = bool(settings.whole) or layout == "brief"

    def adopt(self, profile: Profile) -> None:
        """Prompt it like this, in training and after."""
        chat = self.tokenizer.chat_template if profile.layout == "full" else self.terse_chat()
        self.profile, self.tokenizer.chat_template = profile, with_profile(chat, profile)

    def turns(self, model: dict[str, Any] | None = None) -> TrainingTurns:
        return TrainingTurns(self.settings, model or {"model": self.settings.model}, self.is_whole)

    def info(self, reply_tokens: int = 0, **changes: Any) -> ModelInfo:
        """What the prompt builder needs to know. `changes` are to the profile."""
        profile = replace(self.profile, **changes)
        guided = profile.layout != "full" and not profile.thinking
        limits = self.max_length, reply_tokens
        return ModelInfo(self.settings.model, *limits, profile.thinking, guided, "off", profile)

    def example(
        self, request: Request, reply: str, reasoning: str = "", most: int | None = None
    ) -> PrefixTree | None:
        """A prompt and the start of its reply, or None if the prompt leaves no room."""
        text = self.prompt(request, bool(reasoning))
        if reasoning:
            reply = reasoning + "\n</think>" * text.rstrip().endswith("<think>") + "\n\n" + reply
        prompt, answer = self.encode(text), (*self.encode(reply), self.tokenizer.eos_token_id)
        answer = answer[: max(0, self.max_length - len(prompt))][:most]
        return PrefixTree(prompt, [Tokens.of(answer, True)]) if answer else None
