"""Policies, and the loop that plays them in any environment."""

from nextstate.agents.loop import Policy, arollout, rollout
from nextstate.agents.policies import ActionList, Explorer

__all__ = ["ActionList", "Explorer", "Policy", "arollout", "rollout"]
