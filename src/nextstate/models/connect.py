"""Choosing the backend for a model's settings."""

import functools
import logging
from pathlib import Path

from nextstate.core.errors import InputError
from nextstate.core.files import StrPath
from nextstate.models.base import Model
from nextstate.models.config import STARTER, ModelConfig
from nextstate.models.embedded import EmbeddedModel
from nextstate.models.pool import ModelPool
from nextstate.models.replay import ReplayModel


def connect(
    config: ModelConfig,
    *,
    record: StrPath | None = None,
    replay: StrPath | None = None,
    api_key: str | None = None,
) -> Model:
    """The model that `config` names. Nothing is downloaded or contacted until its first call."""
    if record is not None and replay is not None:
        raise InputError("Give either record or replay, not both.")
    if replay is not None:
        return ReplayModel(Path(replay))
    model: Model
    if config.base_url is not None:
        from nextstate.models.remote import RemoteModel

        servers = [RemoteModel(one, api_key=api_key) for one in config.per_server()]
        model = servers[0] if len(servers) == 1 else ModelPool(servers)
    else:
        on_load = announce_starter if config.is_starter else None
        config = config.model_copy(update={"name": config.name_in_use})
        model = EmbeddedModel(config, on_load)
    return model if record is None else ReplayModel(Path(record), model, config.name)


@functools.cache
def announce_starter() -> None:
    logging.getLogger("nextstate").warning(
        "Using %s, a small starter model; for a strong one, serve Qwen/Qwen-AgentWorld-35B-A3B "
        "and pass --model and --base-url (see docs/models.md).",
        STARTER,
    )
