"""A screen as controls that a person can press, each with the action that does so."""

import re

from nextstate.core.jsonio import dumps
from nextstate.screens.dialects import DIALECTS
from nextstate.screens.screen import Screen
from nextstate.serve.schemas import ShownControl

MAX_CONTROLS = 1000
_PRESSED = re.compile(r"button|link|check|radio|tab$|menu(?! bar)|option|switch|item|combo box")
_TYPED_IN = ("textbox", "searchbox", "spinbutton", "input", "text", "entry", "spin button")
_CHECKED = re.compile(r"\b(checked|selected)\b(?!=['\"]?[Ff]alse)")
_CENTRE = re.compile(r".*(\(-?\d+, -?\d+\))", re.DOTALL)


def controls_of(domain: str, text: str) -> list[ShownControl]:
    if (dialect := DIALECTS.get(domain)) is None:
        return []
    screen, controls = dialect.read(text), []
    for at, node in enumerate(screen.nodes[:MAX_CONTROLS]):
        click, typing = _actions(domain, screen, at)
        is_field = node.role in _TYPED_IN and node.value is not None
        is_pressed = _PRESSED.search(node.role) or "clickable" in node.states
        control = ShownControl(
            role=node.role,
            name=" ".join(node.name.replace("<br>", " ").split()),
            depth=node.depth,
            value=node.value,
            checked=bool(_CHECKED.search(node.states)),
            click=click if is_pressed else None,
            type=typing if is_field else None,
        )
        controls.append(control)
    return controls


def _actions(domain: str, screen: Screen, at: int) -> tuple[str | None, list[str] | None]:
    """The action that presses a node, and the two ends of the one that types in it."""
    node, number = screen.nodes[at], screen.ids[at]
    if domain == "os":
        if not node.role or not (centre := _CENTRE.match(node.text.partition("\n")[0])):
            return None, None
        click = f"pyautogui.click{centre[1]}"
        return click, [f"{click}; pyautogui.hotkey('ctrl', 'a'); pyautogui.write(", ")"]
    if number is None:
        return None, None
    if domain == "android":
        view = f"<{node.role} id={number}>"
        return f"touch {view}", [f"set_text {view} ", ""]
    above = screen.parent(at)
    if node.role == "option" and above is not None and screen.ids[above] is not None:
        chooser = f"{screen.nodes[above].id_prefix}{screen.ids[above]}"
        return f"select_option('{chooser}', {dumps(node.name)})", None
    return f"click('{node.id_prefix}{number}')", [f"fill('{node.id_prefix}{number}', ", ")"]
