"""The `model` block of a world file."""

import re
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from nextstate.core.validation import Record
from nextstate.models.base import ModelInfo
from nextstate.models.profile import Profile

STARTER = "HuggingFaceTB/SmolLM2-360M-Instruct"
SMALL_MODEL_PARAMETERS = 3e9

_AGENTWORLD = {"temperature": 0.6, "top_p": 0.95, "top_k": 20, "thinking": True, "guided": False}
_AGENTWORLD_MAX_TOKENS = 32_768


def is_agentworld(name: str) -> bool:
    return "agentworld" in name.lower()


def _split(urls: str) -> list[str]:
    return re.split(r",\s*(?=\w+://)", urls)


class ModelConfig(Record):
    name: str | None = None
    """A hub id, a folder, a GGUF file, or a served model's name. By default, the starter."""
    base_url: str | None = None
    """An OpenAI-compatible server, or a list of them."""
    backend: Literal["auto", "llama.cpp", "transformers"] = "auto"
    """What runs a local model."""
    temperature: float | None = Field(default=None, ge=0)
    """By default 0.6, or 0.3 for a guided model."""
    top_p: float | None = Field(default=None, gt=0, le=1)
    """By default, the server's."""
    top_k: int | None = Field(default=None, ge=1)
    """By default, the server's."""
    max_tokens: int | None = Field(default=None, ge=1)
    """By default 4,096 and half the context at most; guided, 2,048 and a quarter."""
    thinking: bool | None = None
    """Whether it reasons first. It is sent in the field that the server understands."""
    context_length: int | None = Field(default=None, ge=64)
    """By default the server's, or 8,192 when embedded."""
    guided: bool | None = None
    """Help for a small model. On for local and llama.cpp models under 3B parameters."""
    confidence: Literal["off", "tokens", "samples"] = "off"
    """How the model's confidence is measured."""
    timeout: float = Field(default=600, gt=0)
    """Seconds for one request."""
    retries: int = Field(default=3, ge=0)
    """After a time-out, a lost connection, 429 or 5xx, with back-off."""
    concurrency: int = Field(default=64, ge=1)
    """Requests to each server at once. Evaluation sends an embedded model one, unless this is
    set."""
    slots: int = Field(default=4, ge=1)
    """Prompts that embedded llama.cpp keeps. Each holds a whole context in memory."""
    drafts: bool = True
    """Whether embedded llama.cpp drafts text that repeats an earlier screen or reply."""
    profile: Profile | None = None
    """How a trained model is prompted, for a server that does not show its chat template."""

    @field_validator("base_url", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else value

    @field_validator("base_url")
    @classmethod
    def _is_http(cls, urls: str | None) -> str | None:
        for url in [] if urls is None else _split(urls):
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError(f"{url!r} is not a URL such as 'http://localhost:8000/v1'.")
        return urls

    @field_validator("confidence", mode="before")
    @classmethod
    def _yes_or_no(cls, value: object) -> object:
        return ("tokens" if value else "off") if isinstance(value, bool) else value

    def per_server(self) -> list["ModelConfig"]:
        """`base_url` can name several servers of the same model."""
        return [self.model_copy(update={"base_url": url}) for url in _split(self.base_url or "")]

    @property
    def name_in_use(self) -> str | None:
        """None if only the server knows it."""
        return self.name or (None if self.base_url else STARTER)

    @property
    def is_starter(self) -> bool:
        """Whether the user has named no model."""
        return self.name is None and self.base_url is None

    @property
    def is_agentworld(self) -> bool:
        return is_agentworld(self.name or "")

    def settled(
        self,
        name: str,
        *,
        context_length: int | None = None,
        parameters: float | None = None,
        profile: Profile | None = None,
    ) -> "ModelConfig":
        """Fill in what the user left open, once the model is known.

        `parameters` is given only by backends that can continue a prefill.
        """
        context_length = self.context_length or context_length
        small = parameters is not None and parameters < SMALL_MODEL_PARAMETERS
        thinking, profile = self.thinking, self.profile or profile
        guided = small and not thinking if self.guided is None else self.guided
        if profile is not None:  # its training has decided this
            thinking = profile.thinking if thinking is None else thinking
            guided = profile.layout != "full" and not thinking
        defaults = {"guided": guided, "temperature": 0.3 if guided else 0.6}
        max_tokens = 2048 if guided else 4096
        if profile is None and is_agentworld(name):
            defaults, max_tokens = dict(_AGENTWORLD), _AGENTWORLD_MAX_TOKENS
        defaults["max_tokens"] = min(max_tokens, (context_length or 2**30) // (4 if guided else 2))
        open_settings = {key: v for key, v in defaults.items() if getattr(self, key) is None}
        known: dict[str, object] = {"name": name, "context_length": context_length}
        if profile is not None:
            known |= {"profile": profile, "guided": guided, "thinking": thinking}
        return self.model_copy(update=open_settings | known)

    def sampling(self) -> dict[str, object]:
        """The settings that change what the model writes, as against how it is reached."""
        reach = {"base_url", "timeout", "retries", "concurrency", "slots", "drafts"}
        return self.model_dump(exclude=reach, exclude_defaults=True)

    def info(self) -> ModelInfo:
        assert self.name is not None and self.max_tokens is not None, "call settled() first"
        return ModelInfo(
            self.name,
            self.context_length,
            self.max_tokens,
            self.thinking,
            bool(self.guided),
            self.confidence,
            self.profile,
        )
