"""The one loop in which a policy acts, whether the environment is real or simulated."""

from typing import Protocol

from nextstate.core import aio
from nextstate.core.env import Env, Observation
from nextstate.core.trajectory import Action, Trajectory


class Policy(Protocol):
    """Chooses the actions of one episode."""

    async def act(self, env: Env, observation: Observation) -> Action | None:
        """The next action, given the latest observation; None to stop."""


async def arollout(env: Env, policy: Policy, max_turns: int = 20) -> Trajectory:
    """Play until the policy stops, the episode ends or the turns run out. `env` stays open."""
    observation, reason = env.initial, "max_turns"
    for _ in range(max_turns):
        if env.end_reason is not None:
            break
        if (action := await policy.act(env, observation)) is None:
            reason = "policy_stopped"
            break
        observation = await env.astep(action)
    trajectory = env.trajectory
    trajectory.meta["end_reason"] = env.end_reason or reason
    return trajectory


def rollout(env: Env, policy: Policy, max_turns: int = 20) -> Trajectory:
    return aio.run(arollout(env, policy, max_turns))
