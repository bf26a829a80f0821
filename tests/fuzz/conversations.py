"""Any text as a conversation for `/v1/chat/completions`. A form feed parts its messages."""

from contextlib import suppress
from itertools import chain, cycle

import nextstate
from nextstate.core import aio
from nextstate.core.errors import InputError, SimulationError
from nextstate.eval import conversation
from nextstate.models.base import Completion, ModelInfo
from nextstate.worlds.world import World


class _Model:
    async def describe(self):
        return ModelInfo("scripted")

    async def complete(self, request, on_delta=None):
        return Completion("ok")


_WORLDS = [World(nextstate.World.load(n).spec, n, _Model()) for n in ("terminal", "mcp", "web")]
_REPLY = "\f**Environment Observation:**\nok\f"
_TOOL = '[{"name": "get", "parameters": {"type": "object"}}]'
_TURNS = [
    '### Turn 1\n**Action:**\n```json\n[{"keystrokes": "ls\\n", "duration": 0.1}]\n```',
    '### Turn 1\n**Action:**\n```json\n{"name": "get", "arguments": {}}\n```',
    "### Turn 1\n**Current Page State:**\n[1] button 'A'\n\n**Action:**\nclick('1')",
]
SEEDS = [f"{chr(n)}{_TOOL}\f{turn}{_REPLY}{turn}".encode() for n, turn in enumerate(_TURNS)]


def check(data):
    roles = chain(["system"], cycle(["user", "assistant"]))
    texts = data[1:].decode(errors="replace").split("\f")
    messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]
    with suppress(*(InputError, SimulationError) * (data not in SEEDS)):
        aio.run(conversation.answer(_WORLDS[sum(data[:1]) % len(_WORLDS)], messages))
