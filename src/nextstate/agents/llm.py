"""A language model as the agent."""

from dataclasses import replace
from typing import Any

from nextstate.agents import dialogue
from nextstate.agents.dialogue import CLOSE, OPEN
from nextstate.agents.loop import Move
from nextstate.agents.toolview import domain_of
from nextstate.core.env import Env, Observation
from nextstate.core.errors import ContextOverflowError, InputError, ReplyError, brief
from nextstate.core.files import StrPath
from nextstate.core.jsonio import dumps
from nextstate.core.validation import validate
from nextstate.models.base import Completion, Message, Model, ModelInfo, Request
from nextstate.models.config import ModelConfig
from nextstate.models.connect import connect
from nextstate.sim.prompt import message
from nextstate.sim.window import clip

ATTEMPTS = 3
EXPLORE = "Explore this environment as a careful user would: look around, and try things."
_SMALL_MODEL_TOKENS = 200
_VARIED = 0.8


def open_model(name: StrPath | None = None, **settings: Any) -> Model:
    """A model for `LlmPolicy`. The keywords are the keys of a world file's `model` block."""
    named = {} if name is None else {"name": str(name)}
    return connect(validate(ModelConfig, settings | named, "The policy's settings"))


class LlmPolicy:
    """It reads what has happened from the environment, so it can take over any episode."""

    def __init__(
        self, model: Model, goal: str | None = None, seed: int = 0, temperature: float | None = None
    ) -> None:
        self._model = model
        self._goal = goal
        self._seed = seed
        self._temperature = temperature
        self._forgotten = 0

    async def act(self, env: Env, observation: Observation) -> Move:
        domain, trajectory, info = domain_of(env), env.trajectory, await self._model.describe()
        goal = self._goal or trajectory.context.task
        room = info.context_length if info.guided else None
        messages = dialogue.chat(domain, trajectory, goal or EXPLORE, room)
        correction: list[Message] = []
        for attempt in range(ATTEMPTS):
            seed = (self._seed * 10_007 + len(trajectory.turns) * ATTEMPTS + attempt) % 2**31
            request = Request([], seed, temperature=self._temperature, episode=trajectory.id)
            if info.guided:
                request = _guided(request, info, trajectory.context.tools, attempt > 0 or not goal)
            completion = await self._complete(request, messages, correction)
            try:
                return dialogue.read(domain, _whole(request, completion))
            except InputError as error:
                problem = f"{error} The reply was {brief(completion.text, 200)}."
                said = message("assistant", clip(completion.text, 1000))
                correction = [] if info.guided else [said, message("user", f"{error} Try again.")]
        raise ReplyError(f"{info.name} gave no usable action in {ATTEMPTS} attempts. {problem}")

    async def _complete(
        self, request: Request, messages: list[Message], extra: list[Message]
    ) -> Completion:
        """At an overflow the oldest turns go, and the goal stays."""
        while True:
            turns = messages[2 + self._forgotten :]
            try:
                shown = [*messages[:2], *turns, *extra]
                return await self._model.complete(replace(request, messages=shown))
            except ContextOverflowError:
                if len(turns) <= 2:
                    raise
                self._forgotten += 2 * max(1, len(turns) // 4)


def _guided(
    request: Request, info: ModelInfo, tools: list[dict[str, Any]], must_act: bool
) -> Request:
    """A small model starts inside a tag. With no goal, or after a failure, it is an action's."""
    request = replace(request, max_tokens=min(_SMALL_MODEL_TOKENS, info.max_tokens))
    if not must_act:
        return replace(request, prefill="<", stop=CLOSE)
    return replace(
        request,
        prefill=OPEN,
        schema=_call_schema(tools),
        stop=CLOSE if tools else "\n",
        temperature=request.temperature or _VARIED,
    )


def _whole(request: Request, completion: Completion) -> str:
    if completion.finish_reason == "length":
        raise InputError("The reply was cut off.")
    return completion.text if request.prefill is None else request.prefill + completion.text + CLOSE


def _call_schema(tools: list[dict[str, Any]]) -> dict[str, Any] | None:
    calls = [
        {
            "type": "object",
            "properties": {"name": {"enum": [tool["name"]]}, "arguments": tool["inputSchema"]},
            "required": ["name", "arguments"],
        }
        for tool in tools
        if "$ref" not in dumps(tool["inputSchema"])
    ]
    return {"anyOf": calls} if calls else None
