"""How each layout words the user's side of a turn: the action, and the screen and task with it."""

from nextstate.core.jsonio import dumps
from nextstate.core.trajectory import Action
from nextstate.domains.base import Domain
from nextstate.domains.screens import ScreenDomain
from nextstate.domains.swe import Swe


def full_turn(domain: Domain, task: str, turn: int, action: Action, screen: str) -> str:
    heading = f"### Turn {turn}"
    if task and domain.shows_state(turn):
        heading += f"\n**Task Instruction:**\n{task}\n"
    return f"{heading}\n{state_and_action(domain, turn, action, screen)}"


def published_turn(domain: Domain, task: str, turn: int, action: Action, screen: str) -> str:
    """In the published rows, a coding agent's arguments are a JSON string."""
    if isinstance(domain, Swe) and isinstance(action, dict):
        action = action | {"arguments": dumps(action["arguments"])}
    return full_turn(domain, task, turn, action, screen)


def state_and_action(domain: Domain, turn: int, action: Action, screen: str) -> str:
    state = f"**Current State:**\n{screen}\n\n" if screen and domain.shows_state(turn) else ""
    return f"{state}**Action:**\n{domain.render(action)}"


def compact_turn(domain: Domain, task: str, turn: int, action: Action, screen: str) -> str:
    """Only the first turn shows the screen: later, it is the model's own last message."""
    parts = [domain.render_briefly(action)]
    if turn == 1 and screen and domain.shows_state(2):
        parts = [f"Screen:\n{screen}", f"Action: {parts[0]}"]
    elif domain.shows_state(2):
        parts = [f"Action: {parts[0]}"]
    if turn == 1 and task:
        parts.insert(0, f"The agent's task: {task}")
    return "\n".join(parts)


def terse_turn(domain: Domain, task: str, turn: int, action: Action, screen: str) -> str:
    """Where the model writes edits of a screen, every turn shows the screen that it is to edit."""
    is_edited = isinstance(domain, ScreenDomain)
    text = compact_turn(domain, task, turn, action, "" if is_edited else screen)
    needs_screen = is_edited or (turn == 1 and screen and not domain.shows_state(2))
    return f"{screen}\n{text}" if needs_screen else text
