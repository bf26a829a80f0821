"""Episodes played by the model that is being trained, in step with each other, as tokens."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from nextstate.agents import dialogue
from nextstate.agents.arena import Arena, Attempt
from nextstate.agents.loop import Move
from nextstate.agents.tasks.task import Task
from nextstate.agents.toolview import domain_of
from nextstate.core import aio
from nextstate.core.env import Env, Observation
from nextstate.core.errors import InputError, ModelError, RealEnvError, ReplyError, SimulationError
from nextstate.eval import workers
from nextstate.models.base import Request
from nextstate.train.packing import Ids, Tokens
from nextstate.train.sampling import Sampler, TokenChooser

_PLAYED_TOGETHER = 128


@dataclass
class Rollout:
    chooser: TokenChooser
    prompt: Ids = ()
    rest: Tokens = field(default_factory=Tokens)
    """The agent's tokens are in the loss, and the observations' are not."""
    attempt: Attempt | None = None
    failure: Exception | None = None
    """The environment's. There is then no attempt."""

    @property
    def reward(self) -> float | None:
        return self.attempt.reward if self.attempt else None


class _Round:
    """Samples once every episode that still runs is waiting, so the order is always the same."""

    def __init__(self, sampler: Sampler, choosers: Sequence[TokenChooser]) -> None:
        self.sampler, self._choosers = sampler, choosers
        self._running = len(choosers)
        self._waiting: dict[int, tuple[Ids, asyncio.Future[Ids]]] = {}

    async def reply(self, number: int, prompt: Ids) -> Ids:
        future: asyncio.Future[Ids] = asyncio.get_running_loop().create_future()
        self._waiting[number] = prompt, future
        self._sample_if_due()
        return await future

    def leave(self) -> None:
        self._running -= 1
        self._sample_if_due()

    def _sample_if_due(self) -> None:
        if self._waiting and len(self._waiting) == self._running:
            numbers = sorted(self._waiting)
            prompts, futures = zip(*map(self._waiting.pop, numbers), strict=True)
            replies = self.sampler(prompts, [self._choosers[number] for number in numbers])
            for future, reply in zip(futures, replies, strict=True):
                future.set_result(reply)


@dataclass
class _TokenPolicy:
    """What it sampled stays as it was sampled: encoding the text again could give other tokens."""

    round: _Round
    number: int
    goal: str
    rollout: Rollout

    async def act(self, env: Env, observation: Observation) -> Move:
        learner, rollout, domain = self.round.sampler.learner, self.rollout, domain_of(env)
        messages = dialogue.chat(domain, env.trajectory, self.goal, learner.small_context)
        shown = learner.next_turn(messages[-1]["content"]) if rollout.prompt else ()
        rollout.prompt = rollout.prompt or learner.encode(learner.prompt(Request(messages)))
        context = (*rollout.prompt, *rollout.rest.ids, *shown)
        if len(context) + self.round.sampler.most > learner.max_length:
            if not rollout.rest:
                raise InputError(
                    f"A task's prompt of {len(context)} tokens and --max-new-tokens "
                    "do not fit --max-length."
                )
            raise ReplyError("The episode has reached --max-length.")
        reply = await self.round.reply(self.number, context)
        rollout.rest += Tokens.of(shown, False) + Tokens.of(reply, True)
        if reply[-1] not in learner.ends:
            raise ReplyError("The reply was cut off.")
        try:
            return dialogue.read(domain, learner.tokenizer.decode(list(reply[:-1])))
        except InputError as error:
            raise ReplyError(str(error)) from None


def play(
    sampler: Sampler, arena: Arena, plan: Sequence[tuple[Task, TokenChooser]], seed: int
) -> list[Rollout]:
    """An episode of each task. Episodes of one task meet the same faults."""
    rollouts = [Rollout(chooser) for _, chooser in plan]
    round = _Round(sampler, [chooser for _, chooser in plan])

    async def one(number: int) -> None:
        task, rollout = plan[number][0], rollouts[number]
        try:
            policy = _TokenPolicy(round, number, task.goal, rollout)
            rollout.attempt = await arena.aattempt(task, policy, seed)
        except (SimulationError, RealEnvError) as error:
            rollout.failure = error
        round.leave()

    aio.run(workers.each(range(len(plan)), one, len(plan)))
    outages = [r.failure for r in rollouts if isinstance(r.failure, ModelError | RealEnvError)]
    if len(outages) == len(rollouts):
        raise outages[0]
    return rollouts


def greedy(sampler: Sampler, arena: Arena, tasks: Sequence[Task]) -> list[Attempt]:
    """The attempts in which the environment did not fail."""
    plan = [(task, TokenChooser()) for task in tasks]
    parts = (plan[n : n + _PLAYED_TOGETHER] for n in range(0, len(plan), _PLAYED_TOGETHER))
    return [r.attempt for part in parts for r in play(sampler, arena, part, 0) if r.attempt]
