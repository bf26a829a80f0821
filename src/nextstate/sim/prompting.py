"""What the model is told of a world: its context, and its records and files where they are few."""

import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from nextstate.core.clipping import clip
from nextstate.core.jsonio import dumps, scalars
from nextstate.domains.base import Call
from nextstate.models.base import Model
from nextstate.predict.predictor import PromptSetup
from nextstate.predict.privacy import secrets_in_files
from nextstate.predict.prompt import Prompter
from nextstate.shell.starting_files import derived
from nextstate.sim.records import Records, plain
from nextstate.sim.spec import WorldSpec
from nextstate.sim.tape import TapedModel

_SMALL_DATA_CHARS = 4000
_MAX_FILES_CHARS = 8000
_MAX_RECORDS = 8
_MAX_RECORD_CHARS = 2000


def prompt_setup(spec: WorldSpec, model: Model) -> PromptSetup:
    facts = [spec.context.initial_state]
    if records := text_if_small(spec.data):
        facts.append(f"The environment's records:\n{records}")
    if not spec.state:  # with no shell to hold them, the files go into the prompt
        facts.append(derived(_as_text, spec.files))
    context = spec.context.model_copy(update={"initial_state": "\n\n".join(filter(None, facts))})
    demonstrations = () if spec.index else spec.domain.demonstrations
    prompter = Prompter(
        spec.domain, context, spec.template, demonstrations, spec.system, not spec.is_replayed
    )
    secrets = derived(secrets_in_files, spec.files)
    return PromptSetup(TapedModel(model), spec.domain, prompter, spec.tools, spec.index, secrets)


def _as_text(files: Mapping[str, bytes]) -> str:
    texts = (f"{path}:\n{data.decode(errors='replace')}" for path, data in files.items())
    return clip("\n".join(texts), _MAX_FILES_CHARS)


def record_notes(initial: Records, records: Records, call: Call) -> list[str]:
    """Notes on the records that the system prompt lacks, or has out of date."""
    if (shown := text_if_small(initial)) and (now := text_if_small(records)):
        return [] if now == shown else [f"**The records now:**\n{now}"]
    named = islice(_named(records, set(scalars(dict(call.arguments)))), _MAX_RECORDS)
    found = [f"{path}: {clip(dumps(plain(record)), _MAX_RECORD_CHARS)}" for path, record in named]
    return ["\n".join(["**Records that this call names:**", *found])] if found else []


def _named(data: Records, wanted: set[str]) -> Iterator[tuple[str, Any]]:
    """Records whose key is among the wanted values, then those with such a field."""
    tables: dict[str, Mapping[Any, Any]] = {
        name: table if isinstance(table, Mapping) else dict(enumerate(table))
        for name, table in data.items()
        if isinstance(table, Mapping | list)
    }
    for key in sorted(wanted):
        if key in data:
            yield key, data[key]
        for name, table in tables.items():
            if key in table:
                yield f"{name}.{key}", table[key]
    for name, table in tables.items():
        for key, record in table.items():
            fields = record.values() if isinstance(record, Mapping) and key not in wanted else ()
            if any(isinstance(field, str | int) and str(field) in wanted for field in fields):
                yield f"{name}.{key}", record


def text_if_small(records: Records) -> str:
    """The records as JSON, if there are any and they are few enough to show whole."""
    text = ""
    for piece in json.JSONEncoder(ensure_ascii=False, default=dict).iterencode(records):
        if len(text := text + piece) > _SMALL_DATA_CHARS:
            return ""
    return text if records else ""
