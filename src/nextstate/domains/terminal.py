"""A bash session, seen as its screen."""

import re
from typing import Any

from pydantic import Field

from nextstate.core.errors import InputError, brief
from nextstate.core.jsonio import dumps, json_or
from nextstate.core.trajectory import Action
from nextstate.core.validation import Record, validate
from nextstate.domains.base import Call, Domain, Example, fence
from nextstate.domains.shell import SHELL_ERRORS, looks_failed, program

PROMPT = re.compile(r"^(?:\(\S+\) )?[\w.-]+@[\w.-]+:[^\n#$]*[#$](?= |$)", re.MULTILINE)
CONTROL_KEY = re.compile(r"[CM]-.|Escape|Tab|BSpace|Up|Down|Left|Right")
_CHANGES_PROMPT = re.compile(
    r"\b(cd|pushd|popd|su|ssh|exit|source|activate|sleep|vim?|nano|less|man|top|sqlite3|psql|mysql)\b"
    r"|\b(i?python3?|node|bash|sh)( -i)?$|<<|\\$"
)
_PAGER = "--More--"


class _Keys(Record):
    keystrokes: str
    duration: float = Field(default=1.0, ge=0)


def keystrokes(action: Action) -> list[dict[str, Any]]:
    """Either form of a terminal action, as a list of keystrokes."""
    if not isinstance(action, str):
        return list(action) if isinstance(action, list) else [action]
    whole = CONTROL_KEY.fullmatch(action) or action.endswith("\n")
    return [{"keystrokes": action if whole else action + "\n", "duration": 0.1}]


def typed(action: Action) -> str:
    keys = (entry["keystrokes"] for entry in keystrokes(action))
    return "".join("\n" if key == "Enter" else key for key in keys)


def last_line(screen: str) -> str:
    return screen.rstrip().rpartition("\n")[2]


class Terminal(Domain):
    name = "terminal"
    task = (
        "You are a Linux terminal running bash. An agent types, and you show what appears on the "
        "screen: the prompt with the typed command, its output, and the next prompt. You never "
        "type a command yourself, and never explain.\n"
        "Files, variables and the working directory stay as earlier commands left them. Many "
        "commands print nothing when they succeed. A program that is still running, or is "
        "waiting for input, shows no shell prompt."
    )
    action_space = (
        "An action is a list of keystrokes, each followed by a wait of `duration` seconds. "
        "A newline is Enter, C-c and C-d are control keys, and empty keystrokes only wait."
    )
    initial_observation = "root@sandbox:/app#"
    errors = SHELL_ERRORS
    demonstrations = (
        Example(
            "ls /usr/local",
            "root@sandbox:/app# ls /usr/local\nbin  etc  include  lib  share\nroot@sandbox:/app#",
        ),
        Example("mkdir -p /tmp/work", "root@sandbox:/app# mkdir -p /tmp/work\nroot@sandbox:/app#"),
        Example("perl -v", "root@sandbox:/app# perl -v\nThis is perl 5.36.0\nroot@sandbox:/app#"),
        Example(
            "cat /tmp/none",
            "root@sandbox:/app# cat /tmp/none\n"
            "cat: /tmp/none: No such file or directory\nroot@sandbox:/app#",
        ),
        Example("uname -sm", "root@sandbox:/app# uname -sm\nLinux x86_64\nroot@sandbox:/app#"),
    )

    def parse(self, action: object) -> Action:
        if isinstance(action, str):
            return action
        entries = [action] if isinstance(action, dict) else action
        if not isinstance(entries, list):
            raise InputError(
                'A terminal action is a command or [{"keystrokes": "ls\\n", "duration": 0.1}], '
                f"not {brief(action)}."
            )
        for entry in entries:
            validate(_Keys, entry, "The terminal action")
        return entries

    def is_error(self, action: Action, text: str) -> bool | None:
        return looks_failed(text)

    def render(self, action: Action) -> str:
        return fence("json", dumps(keystrokes(action), indent=2))

    def render_briefly(self, action: Action) -> str:
        text = typed(action)
        return f"$ {text[:-1]}" if text.endswith("\n") else dumps(keystrokes(action))

    def from_line(self, line: str) -> object:
        return json_or(line, line) if re.match(r'\[\s*\{\s*"', line) else line

    def call(self, action: Action) -> Call:
        command = typed(action).removesuffix("\n")
        return Call(program(command), {"command": command}, command)

    def opening(self, action: Action, screen: str) -> str:
        keys = keystrokes(action)
        line, enter, _ = typed(keys[:1]).partition("\n")
        prompt = self.prompt(screen)
        if not enter or not prompt or not line.isprintable():
            return ""
        return f"{prompt} {line}".rstrip() + "\n"

    def ending(self, action: Action, screen: str) -> str:
        command = typed(action)
        is_plain = command.count("\n") == 1 and not _CHANGES_PROMPT.search(command)
        return last_line(screen) if is_plain and self.opening(action, screen) else ""

    def prompt(self, screen: str) -> str:
        return last_line(screen) if PROMPT.fullmatch(last_line(screen)) else ""

    def oversteps(self, action: Action, screen: str, text: str) -> bool:
        sent = typed(action)
        lines = (text[found.end() :].partition("\n")[0].strip() for found in PROMPT.finditer(text))
        # Part of a command may have been typed earlier, or recalled with a key.
        odd = [line for line in lines if line and line not in sent and line not in screen]
        return len(odd) > (0 if self.opening(action, screen) else 1) and "\t" not in sent

    def frame(self, output: str, action: Action, screen: str) -> str:
        prompt = last_line(screen) or self.initial_observation
        command = typed(action).removesuffix("\n").replace("\n", "\n> ")
        lines = [f"{prompt} {command}".rstrip(), *([output.removesuffix("\n")] if output else [])]
        return "\n".join(lines if output.endswith(_PAGER) else [*lines, prompt])

    def frame_page(self, page: str, screen: str) -> str:
        return page if page.endswith(_PAGER) else f"{page}\n{last_line(screen)}"

    def unframe(self, text: str, action: Action, screen: str) -> str:
        lines = text.split("\n")
        if PROMPT.match(lines[0]):
            del lines[: max(1, typed(action).count("\n"))]
        if lines and PROMPT.fullmatch(lines[-1].rstrip()):
            lines.pop()
        return "\n".join(lines)

    def page_note(self, left: int, cursor: str) -> str:
        return _PAGER

    def turns_page(self, action: Action, cursor: str) -> bool:
        return typed(action) in (" ", "\n", " \n")
