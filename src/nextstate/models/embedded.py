"""A model that runs on this machine. It is fetched and started when first asked something."""

import asyncio
import threading
from collections.abc import Callable
from pathlib import Path

from nextstate.core.errors import InputError, missing_extra
from nextstate.core.jsonio import read_json
from nextstate.models import checkpoints, derived
from nextstate.models.base import Completion, Model, ModelInfo, OnDelta, Request
from nextstate.models.config import ModelConfig
from nextstate.models.profile import profile_of


class EmbeddedModel:
    def __init__(self, config: ModelConfig, on_load: Callable[[], None] | None = None) -> None:
        assert config.name is not None
        checkpoints.check_name(config.name)
        self._name = config.name
        self._config = config
        self._on_load = on_load
        self._backend: Model | None = None
        self._loading = threading.Lock()

    async def describe(self) -> ModelInfo:
        return await (self._backend or await asyncio.to_thread(self._load)).describe()

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> Completion:
        backend = self._backend or await asyncio.to_thread(self._load)
        return await backend.complete(request, on_delta)

    def close(self) -> None:
        if self._backend is not None:
            self._backend.close()
            self._backend = None

    def _load(self) -> Model:
        with self._loading:
            self._backend = self._backend or self._choose()
            return self._backend

    def _check(self, folder: Path) -> None:
        """Refuse, before its weights are downloaded, a model that nothing here could run."""
        from nextstate.models.convert import ARCHITECTURES

        if read_json(folder / "config.json").get("model_type") not in ARCHITECTURES:
            try:
                from nextstate.models.weights import text_config
            except ModuleNotFoundError:
                raise missing_extra(self._name, "transformers") from None
            text_config(folder)

    def _choose(self) -> Model:
        from nextstate.models.llamacpp import LlamaCppModel
        from nextstate.models.vocabulary import NotConvertibleError

        if self._on_load is not None:
            self._on_load()
        path, backend = checkpoints.fetch(self._name, self._check), self._config.backend
        if path.is_file():
            if backend == "transformers":
                raise InputError(f"{self._name} is a GGUF file, which only llama.cpp runs.")
            return LlamaCppModel(self._config, path)
        need = "The Transformers backend"
        if backend != "transformers":
            try:
                known = {"profile": self._config.profile or profile_of(path)}
                return LlamaCppModel(self._config.model_copy(update=known), derived.as_gguf(path))
            except NotConvertibleError as reason:
                cause = f"{self._name} cannot be converted to GGUF, since {reason}"
                if backend == "llama.cpp":
                    raise InputError(f"{cause}. Name a GGUF file, or another backend.") from None
                need = f"{cause}, and so it"
        try:
            from nextstate.models.transformers import TransformersModel
        except ModuleNotFoundError:
            raise missing_extra(need, "transformers") from None
        return TransformersModel(self._config, path)
