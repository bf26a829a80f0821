"""The program inside a desktop's sandbox: it starts the session, sends input and reads AT-SPI.

It is run as a script, and sees only the standard library and jeepney. Each line of stdin is a
request and each line of stdout a reply, in JSON. When it ends, so does all in the sandbox.
"""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from jeepney import DBusAddress, DBusErrorResponse, new_method_call
from jeepney.io.blocking import open_dbus_connection
from jeepney.wrappers import unwrap_msg

Ref = tuple[str, str]

_ROOT = ("org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root")
_SENSITIVE, _SHOWING, _VISIBLE = 24, 25, 30
_FLAGS = {4: "checked", 20: "checked", 23: "selected", 12: "focused"}
_LAYOUT = {
    "filler",
    "panel",
    "scroll pane",
    "viewport",
    "split pane",
    "menu bar",
    "group",
    "widget",
}
_CAPTIONS = {"label", "icon", "image", "table cell", "page tab list"}
_SKIPPED = {"separator", "scroll bar", "tool tip"}
_FIELDS = {"text", "entry", "spin button"}
_ROLES = {"push button": "button", "text box": "text"}
_CLASS_NAME = re.compile(r"^(Gtk|Adw)[A-Z]\w+$")  # what GTK 4 calls an element with no name
_MAX_CHILDREN = 200
_MAX_TEXT = 2000
_SETTINGS = "[Settings]\ngtk-enable-animations=0\ngtk-cursor-blink=0\ngtk-recent-files-enabled=0\n"
_WINDOW_MANAGER = """<openbox_config xmlns="http://openbox.org/3.4/rc"><applications>
<application class="*"><decor>no</decor></application></applications></openbox_config>"""
_FILE_TIME = 1_700_000_000


class Element(NamedTuple):
    role: str
    name: str
    centre: tuple[int, int]
    flags: list[str]
    children: list["Element"]

    def lines(self, depth: int) -> Iterator[str]:
        yield "  " * depth + " ".join([self.role, repr(self.name), str(self.centre), *self.flags])
        for child in self.children:
            yield from child.lines(depth + 1)


class Desktop:
    def __init__(self, command: list[str], files: dict[str, str], size: list[int]):
        _furnish(files)
        self._size = size
        self._lasting = cache(lambda ref, method: self._call(ref, "Accessible", method))
        screen = f"{size[0]}x{size[1]}x24"
        os.environ["DISPLAY"] = ":" + _daemon(
            "Xvfb", "-displayfd", "1", "-screen", "0", screen, "-noreset", "-extension", "GLX"
        )
        os.environ["DBUS_SESSION_BUS_ADDRESS"] = _daemon(
            "dbus-daemon", "--session", "--nofork", "--print-address"
        )
        _daemon("openbox", "--startup", "echo ready")
        launcher = DBusAddress("/org/a11y/bus", "org.a11y.Bus", "org.a11y.Bus")
        with open_dbus_connection() as session:
            reply = session.send_and_get_reply(new_method_call(launcher, "GetAddress"), timeout=30)
        self._bus = open_dbus_connection(unwrap_msg(reply)[0])
        self._app = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr)
        deadline = time.monotonic() + 40
        while not self.read():
            if self._app.poll() or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} showed no accessible window")
            time.sleep(0.1)

    def read(self) -> str:
        """The tree, which is empty once the application has gone."""
        for _ in range(20):
            try:
                return "\n".join(self._windows())
            except DBusErrorResponse:  # an element went away while it was being read
                time.sleep(0.1)
        raise RuntimeError("the accessibility tree cannot be read")

    def running(self) -> bool:
        return self._app.poll() is None

    def _windows(self) -> Iterator[str]:
        for app in self._children(_ROOT):
            # GTK 4 marks nothing within a window as showing, and knows no place on the screen.
            gtk4 = self._get(app, "Application", "Version").startswith("4.")
            for window in self._children(app):
                origin = self._origin(window) if gtk4 else None
                for element in self._elements(window, origin):
                    yield from element.lines(0)

    def _origin(self, window: Ref) -> tuple[int, int]:
        title = self._get(window, "Accessible", "Name")
        for number in _xdotool("search", "--onlyvisible", "--name", ".").split():
            if _xdotool("getwindowname", number).strip() == title:
                fields = _xdotool("getwindowgeometry", "--shell", number).split()
                place = dict(field.split("=") for field in fields)
                return int(place.get("X", 0)), int(place.get("Y", 0))
        return 0, 0

    def _elements(self, ref: Ref, origin: tuple[int, int] | None) -> list[Element]:
        """The element; or, if it only lays out others, those."""
        state = self._call(ref, "Accessible", "GetState")[0]
        if not state >> (_VISIBLE if origin else _SHOWING) & 1:
            return []
        role = self._lasting(ref, "GetRoleName")
        role = _ROLES.get(role, role)
        if role in _SKIPPED:
            return []
        below = self._children(ref)[:_MAX_CHILDREN]
        children = [element for child in below for element in self._elements(child, origin)]
        roles = {child.role for child in children}
        if role in _LAYOUT or (role == "button" and "button" in roles):
            return children
        interfaces = self._lasting(ref, "GetInterfaces")
        if role in _FIELDS and "org.a11y.atspi.Text" in interfaces:
            length = min(self._get(ref, "Text", "CharacterCount"), _MAX_TEXT)
            name = self._call(ref, "Text", "GetText", "ii", 0, length) if length else ""
        elif roles == {"label"} and ("button" in role or "item" in role):
            name, children = " ".join(child.name for child in children), []
        else:
            name = _CLASS_NAME.sub("", self._get(ref, "Accessible", "Name")).strip()
        if (role in _CAPTIONS and not name) or "org.a11y.atspi.Component" not in interfaces:
            return children
        flags = list(dict.fromkeys(flag for bit, flag in _FLAGS.items() if state >> bit & 1))
        if not state >> _SENSITIVE & 1:
            flags.append("disabled")
        centre = self._centre(ref, origin)
        return [Element(role, name, centre, flags, children)] if centre else children

    def _centre(self, ref: Ref, origin: tuple[int, int] | None) -> tuple[int, int] | None:
        x, y, width, height = self._call(ref, "Component", "GetExtents", "u", 1 if origin else 0)
        left, top = origin or (0, 0)
        x, y = left + x + width // 2, top + y + height // 2
        on_screen = 0 <= x < self._size[0] and 0 <= y < self._size[1]
        return (x, y) if width > 0 and height > 0 and on_screen else None

    def _children(self, ref: Ref) -> list[Ref]:
        children = self._call(ref, "Accessible", "GetChildren")
        return [child for child in children if not child[1].endswith("/null")]

    def _call(self, ref: Ref, interface: str, method: str, types: str = "", *values: Any) -> Any:
        return self._send(ref, f"org.a11y.atspi.{interface}", method, types, values)

    def _get(self, ref: Ref, interface: str, name: str) -> Any:
        values = (f"org.a11y.atspi.{interface}", name)
        return self._send(ref, "org.freedesktop.DBus.Properties", "Get", "ss", values)[1]

    def _send(self, ref: Ref, interface: str, method: str, types: str, values: Any) -> Any:
        address = DBusAddress(ref[1], ref[0], interface)
        message = new_method_call(address, method, types or None, values)
        return unwrap_msg(self._bus.send_and_get_reply(message, timeout=30))[0]


def _furnish(files: dict[str, str]) -> None:
    home = Path.home()
    for name, text in {
        "/etc/passwd": f"user:x:{os.getuid()}:{os.getgid()}::{home}:/bin/sh\n",
        "/etc/machine-id": "1" * 32 + "\n",
        ".config/gtk-3.0/settings.ini": _SETTINGS,
        ".config/gtk-4.0/settings.ini": _SETTINGS,
        ".config/openbox/rc.xml": _WINDOW_MANAGER,
        **files,
    }.items():
        path = home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    for path in home.rglob("*"):  # file dialogs show these
        os.utime(path, (_FILE_TIME, _FILE_TIME))


def _daemon(*command: str) -> str:
    """Start a program, and wait for the line that it prints when it is ready."""
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    assert process.stdout
    if not (line := process.stdout.readline().strip()):
        raise RuntimeError(f"{command[0]} did not start")
    _daemons.append(process)
    return line


_daemons: list[subprocess.Popen[str]] = []  # dropping one would close the pipe that it writes to


def _xdotool(*arguments: str, check: bool = False) -> str:
    return subprocess.run(
        ["xdotool", *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=check,
    ).stdout


def main() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # the host would read warnings as replies
    try:
        desktop = Desktop(**json.loads(sys.stdin.readline()))
        print("{}", flush=True)
        for line in sys.stdin:
            if arguments := json.loads(line):
                _xdotool(*arguments, check=True)
                print("{}", flush=True)
            else:
                print(
                    json.dumps({"tree": desktop.read(), "running": desktop.running()}), flush=True
                )
    except Exception as error:
        print(json.dumps({"error": str(error) or type(error).__name__}), flush=True)


if __name__ == "__main__":
    main()
