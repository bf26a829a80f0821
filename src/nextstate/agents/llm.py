"""A language model as the agent."""

import re
from typing import Any

from nextstate.core.env import Env, Observation
from nextstate.core.errors import ContextOverflowError, InputError, ReplyError, brief
from nextstate.core.jsonio import dumps
from nextstate.core.trajectory import Action, Context
from nextstate.domains.base import Domain
from nextstate.domains.registry import get_domain
from nextstate.domains.tools import ToolDomain
from nextstate.models.base import Completion, Message, Model, ModelInfo, Request
from nextstate.sim.prompt import message, restore, signature
from nextstate.sim.window import clip

ATTEMPTS = 3
OPEN, CLOSE, DONE = "<action>", "</action>", "<done/>"
DEFAULT_TASK = "Explore this environment as a careful user would: look around, and try things."
_OBSERVATION_CHARS = 6000
_SMALL_MODEL_TOKENS = 200


class LlmPolicy:
    def __init__(self, model: Model, task: str | None = None, seed: int = 0) -> None:
        self._model = model
        self._task = task
        self._seed = seed
        self._domain: Domain | None = None
        self._context = Context()
        self._turns: list[Message] = []
        self._calls = 0

    async def act(self, env: Env, observation: Observation) -> Action | None:
        if self._domain is None:
            trajectory = env.trajectory
            self._domain, self._context = get_domain(trajectory.domain), trajectory.context
        info = await self._model.describe()
        room = min(_OBSERVATION_CHARS, info.context_length or _OBSERVATION_CHARS)
        empty = "(no output)" if self._turns else "Begin."
        self._turns.append(message("user", clip(observation.text, room) or empty))
        correction: list[Message] = []
        for _ in range(ATTEMPTS):
            completion = await self._complete(self._domain, info, correction)
            try:
                action = _read(self._domain, completion, info.guided)
            except InputError as error:
                problem = f"{error} The reply was {brief(completion.text, 200)}."
                said = message("assistant", clip(completion.text, 1000))
                correction = [] if info.guided else [said, message("user", f"{error} Try again.")]
                continue
            if action is not None:
                self._turns.append(message("assistant", _tagged(action)))
            return action
        raise ReplyError(f"{info.name} gave no usable action in {ATTEMPTS} attempts. {problem}")

    async def _complete(self, domain: Domain, info: ModelInfo, extra: list[Message]) -> Completion:
        self._calls += 1
        while True:
            request = Request(
                [self._system(domain, info.guided), *self._turns, *extra],
                seed=(self._seed * 10_007 + self._calls) % 2**31,
                prefill=OPEN if info.guided else None,
                schema=_call_schema(self._context.tools) if info.guided else None,
                stop=(CLOSE if self._context.tools else "\n") if info.guided else None,
                max_tokens=min(_SMALL_MODEL_TOKENS, info.max_tokens) if info.guided else None,
                temperature=0.8 if info.guided else None,
            )
            try:
                return await self._model.complete(request)
            except ContextOverflowError:
                if len(self._turns) == 1:
                    raise
                del self._turns[: 2 * max(1, len(self._turns) // 4)]

    def _system(self, domain: Domain, is_small: bool) -> Message:
        context = self._context
        tools = [signature(tool) if is_small else dumps(tool) for tool in context.tools]
        syntax = domain.action_space
        if domain.name == "terminal":
            syntax = "An action is one shell command."
        examples = [] if tools else [_tagged(e.action) for e in domain.demonstrations]
        parts = [
            f"You are an agent. {context.description}",
            f"Your task: {self._task or context.task or DEFAULT_TASK}",
            "\n".join([syntax, *tools, *examples]),
            f"End each reply with exactly one action inside {OPEN}{CLOSE}. You will then be shown "
            f"its result. When the task is finished, reply {DONE} instead.",
        ]
        return message("system", "\n\n".join(parts))


def _tagged(action: Action) -> str:
    return f"{OPEN}{action if isinstance(action, str) else dumps(action)}{CLOSE}"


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


def _read(domain: Domain, completion: Completion, prefilled: bool) -> Action | None:
    if completion.finish_reason == "length":
        raise InputError("The reply was cut off.")
    text = restore(completion.text)
    text = OPEN + text + CLOSE if prefilled else text.rpartition("</think>")[2]
    found = re.findall(f"{OPEN}(.*?){CLOSE}", text, re.DOTALL)
    if not found and DONE in text:
        return None
    if not found or not found[0].strip():
        raise InputError(f"The reply has no action inside {OPEN}{CLOSE}.")
    chosen = found[0 if prefilled else -1].strip()
    return domain.parse(chosen if isinstance(domain, ToolDomain) else domain.from_line(chosen))
