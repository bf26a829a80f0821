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
    base_url: str | None = None
    backend: Literal["auto", "llama.cpp", "transformers"] = "auto"
    temperature: float | None = Field(default=None, ge=0)
    top_p: float | None = Field(default=None, gt=0, le=1)
    top_k: int | None = Field(default=None, ge=1)
    max_tokens: int | None = Field(default=None, ge=1)
    thinking: bool | None = None
    context_length: int | None = Field(default=None, ge=64)
    guided: bool | None = None
    confidence: Literal["off", "tokens", "samples"] = "off"
    timeout: float = Field(default=600, gt=0)
    retries: int = Field(default=3, ge=0)
    concurrency: int = Field(default=64, ge=1)
    slots: int = Field(default=4, ge=1)
    drafts: bool = True
    profile: Profile | None = None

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
