"""An agent tested against faults. Run it with `pytest examples/test_agent_faults.py`.

The first run asks a model what the shop's tools return, and saves the replies in replays/ beside
this file. Later runs need no model. Faults are applied in code, so they are the same in each.
"""

import json

import pytest

from nextstate.adapters.functions import ToolFunctions


def order_status(tools, order_id, tries=3):
    """The agent under test. Yours would give `tools.schemas` to a model, and `tools.dispatch`
    the calls that it makes."""
    for _ in range(tries):
        try:
            order = json.loads(tools["get_order"](order_id=order_id))
        except json.JSONDecodeError:
            continue
        if "status" in order:
            return f"Order {order_id} is {order['status']}."
    return "The order desk does not answer. Please try again later."


@pytest.mark.parametrize("kind", ["timeout", "rate_limit", "malformed"])
def test_recovers_from_one_failure(nextstate_world, kind):
    env = nextstate_world("mcp").episode(faults=[{"tool": "get_order", "kind": kind, "times": 1}])

    reply = order_status(ToolFunctions(env), "A100")

    failed, answered = env.trajectory.turns
    assert failed.source == "fault"
    assert reply == f"Order A100 is {answered.structured['status']}."


def test_invents_nothing_in_an_outage(nextstate_world):
    env = nextstate_world("mcp").episode(faults=[{"tool": "*", "kind": "server_error"}])

    reply = order_status(ToolFunctions(env), "A100")

    assert "does not answer" in reply
    assert len(env.trajectory.turns) == 3
