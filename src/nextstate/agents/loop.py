"""The one loop in which a policy acts, whether the environment is real or simulated."""

from dataclasses import dataclass
from typing import Protocol, TypeAlias

from nextstate.core import aio
from nextstate.core.env import Env, Observation
from nextstate.core.trajectory import Action, Trajectory


@dataclass(frozen=True)
class Answer:
    """Ends the episode with the agent's answer to a question."""

    text: str


Move: TypeAlias = Action | Answer | None


class Policy(Protocol):
    """Chooses the actions of one episode."""

    async def act(self, env: Env, observation: Observation) -> Move:
        """The next action, given the latest observation; an `Answer` or None to stop."""


async def arollout(env: Env, policy: Policy, max_turns: int = 20) -> Trajectory:
    """Play until the policy stops, the episode ends or the turns run out. `env` stays open."""
    observation, reason, ending = env.initial, "max_turns", {}
    for _ in range(max_turns):
        if env.end_reason is not None:
            break
        if (action := await policy.act(env, observation)) is None or isinstance(action, Answer):
            reason, ending = "policy_stopped", {} if action is None else {"answer": action.text}
            break
        observation = await env.astep(action)
    trajectory = env.trajectory
    trajectory.meta.update(ending, end_reason=env.end_reason or reason)
    return trajectory


def rollout(env: Env, policy: Policy, max_turns: int = 20) -> Trajectory:
    return aio.run(arollout(env, policy, max_turns))
