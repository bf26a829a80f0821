"""Running a command over the real files, once for each way in which it may go."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nextstate.agents.guard import host
from nextstate.agents.guard.effects import changes_in
from nextstate.agents.guard.overlay import NETWORK, Overlay
from nextstate.agents.guard.surroundings import Surroundings, counts_characters, starting_variables
from nextstate.agents.guard.verdict import Findings, losses, named
from nextstate.agents.guard.watcher import UNSURE, LostError, Watcher
from nextstate.shell.context import Jump, Shell
from nextstate.shell.limits import Budget, OutOfTimeError
from nextstate.shell.oracle import Answer, Oracle, Question
from nextstate.shell.signals import LimitError, UnsupportedError
from nextstate.shell.streams import Pipe, Stream
from nextstate.shell.text import from_bytes
from nextstate.shell.variables import Variables

MAX_WAYS = 32


class _NoModel(Oracle):
    def ask(self, question: Question) -> Answer:
        raise UnsupportedError


@dataclass
class _Run:
    findings: Findings
    choices: int
    order_mattered: bool
    skimmed: bool


class Trial:
    def __init__(
        self, command: str, folder: str, cwd: str, environment: Mapping[str, str], seconds: float
    ) -> None:
        self._command, self._folder, self._cwd = map(host.to_shell, (command, folder, cwd))
        self._environment = environment
        self._seconds, self._deadline = seconds, time.monotonic() + seconds

    def findings(self, needs_output: bool) -> Findings:
        """Reading a large folder is skipped at first: it often shows that nothing is written."""
        found, skimmed = self._explore(skim=not needs_output)
        if skimmed and found.doubts:
            again = self._explore(skim=False)[0]
            return found if found.flags and not again.flags and again.doubts else again
        return found

    def _explore(self, skim: bool) -> tuple[Findings, bool]:
        """The run in which all that is not computed succeeds, with the doubts of the others."""
        first, skimmed = None, False
        pending: list[tuple[tuple[bool, ...], bool]] = [((), False)]
        for _ in range(MAX_WAYS):
            failures, reverse = pending.pop()
            run = self._run(failures, reverse, skim)
            skimmed |= run.skimmed
            if first is None:
                first = run.findings
            elif not run.findings.is_clear:
                case = "If files are listed in another order" if reverse else "If a program fails"
                reasons = [*run.findings.flags, *run.findings.doubts]
                first.doubts += [f"{case}: {reason}" for reason in reasons]
            elif reverse and not failures and run.findings.changes != first.changes:
                first.doubts.append("What it changes depends on the order of a listing.")
            if run.order_mattered and not reverse and not failures:
                pending.append(((), True))
            for at in range(len(failures), run.choices):
                pending.append(((*failures, *[False] * (at - len(failures)), True), reverse))
            if not first.is_clear or not pending:
                return first, skimmed
        assert first is not None
        first.doubts.append(f"It can go more than {MAX_WAYS} ways.")
        return first, skimmed

    def _run(self, failures: tuple[bool, ...], reverse: bool, skim: bool) -> _Run:
        fs, screen = Overlay(self._folder, self._cwd), Pipe()
        fs.oldest_first, fs.umask = reverse, _UMASK
        start = starting_variables(self._environment, self._cwd)
        watcher = Watcher(fs, Surroundings(fs, start), failures, skim)
        shell = Shell(
            run=watcher,
            fs=fs,
            budget=Budget(self._deadline - time.monotonic()),
            oracle=_NoModel({}, {}),
            variables=Variables(start, strict=False),
            streams={0: Stream(), 1: screen, 2: screen},
            functions={},
            options=set(),
            aliases=set(),
            folders=[],
        )
        status = self._status(shell, watcher)
        found = self._judged(fs, watcher)
        is_wide = fs.saw_wide_name and counts_characters(self._environment)
        if is_wide and watcher.matches_characters and found.is_clear:
            found.doubts.append("In this locale, a pattern may match other names than computed.")
        if not (watcher.doubts or watcher.choices or screen.unknown):
            found.predicted = _observation(screen.value(), status)
        return _Run(found, watcher.choices, watcher.order_mattered, fs.skimmed)

    def _status(self, shell: Shell, watcher: Watcher) -> int:
        try:
            if self._environment.get("BASH_ENV"):
                watcher.source(shell, '. "$BASH_ENV"')
            return watcher.source(shell, self._command)
        except Jump as jump:
            return jump.value
        except LostError:
            return UNSURE
        except OutOfTimeError:
            limit = f"the deadline of {self._seconds:g} seconds"
        except LimitError as error:
            limit = str(error)
        except (RecursionError, UnsupportedError):
            limit = "a command that could not be followed"
        watcher.doubts[f"The simulation stopped at {limit}."] = None
        return UNSURE

    def _judged(self, fs: Overlay, watcher: Watcher) -> Findings:
        changes = changes_in(fs)
        found = Findings([*watcher.flags, *losses(changes)], [*watcher.doubts], changes)
        network = [path for path in fs.outside if path.startswith(NETWORK)]
        if fs.outside:
            verb = "reaches the network through" if network else "writes outside the folder, to"
            found.flags.append(f"It {verb} {named(map(host.from_shell, network or fs.outside))}.")
        if not found.flags:
            found.doubts += fs.caveats
        return found


def _observation(output: str, status: int) -> dict[str, Any]:
    return {
        "observation": from_bytes(output),
        "is_error": None if status == UNSURE else status != 0,
        "source": "state",
        "confidence": 1.0,
    }


# It can only be read by setting it, so that is done once, and to the safe side.
_UMASK = os.umask(0o077)
os.umask(_UMASK)
