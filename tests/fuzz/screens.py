"""Any text as a screen, which must print back to the byte. Its first line is an action on it."""

from contextlib import suppress

import nextstate
from nextstate.core.errors import InputError
from nextstate.screens.dialects import DIALECTS
from nextstate.serve.controls import controls_of

_ACTIONS = {
    "web": "fill('11', 'a')",
    "android": 'set_text <input id=0> "a"',
    "os": "pyautogui.write('a')",
}
SEEDS = [
    f"{action}\n{nextstate.World.load(name).episode().initial.text}".encode()
    for name, action in _ACTIONS.items()
]


def check(data):
    action, _, text = data.decode(errors="replace").partition("\n")
    for domain, dialect in DIALECTS.items():
        screen = dialect.read(text)
        assert screen.text == text
        controls_of(domain, text)
        with suppress(InputError):
            dialect.effect(action, dialect.act(action, screen), screen)
