"""A strong model writes handlers for the tools that the rules do not answer well."""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from nextstate.core import aio
from nextstate.core.errors import InputError, RealEnvError
from nextstate.core.jsonio import dumps
from nextstate.core.validation import validate
from nextstate.learn.amending import add_to_world_file, own_world_file, records_without, write_own
from nextstate.learn.folder import LearnedWorld
from nextstate.learn.handler_trials import HandlerJudge, HandlerVerdict
from nextstate.learn.held_out import HeldOutCall
from nextstate.learn.logs import CallCase
from nextstate.learn.replaying import Replay
from nextstate.learn.teacher_prompts import TeacherPrompts
from nextstate.models.base import Message, Request
from nextstate.models.config import ModelConfig
from nextstate.models.connect import connect
from nextstate.real.handler_sandbox import HandlerSandbox
from nextstate.sim.records import Records
from nextstate.sim.spec import WorldSpec
from nextstate.worlds.world import World

_TRIES = 4
_GOOD_ENOUGH = 0.95
_CALLS_SHOWN = 8
_FAILURES_SHOWN = 4
_MAX_TRIED = 100
_MIN_NEW_CALLS = 2
"""Held-out calls that a handler must get right, with arguments that the teacher never saw."""
_CODE = re.compile(r"^```[\w ]*\n(.*?)(?:^```|\Z)", re.DOTALL | re.MULTILINE)
_HEADER = (
    "# A model wrote this handler, and it has only run in a sandbox. Read it before you name it\n"
    "# under `handlers` in the world file: from then on it runs with your rights.\n\n"
)


class HandlerTeacher:
    """`settings` has the keys of a world file's `model` block. `timeout` is for one call."""

    def __init__(self, settings: Mapping[str, Any], timeout: float = 5) -> None:
        config = validate(ModelConfig, dict(settings), "The teacher's settings")
        if config.is_starter:
            raise InputError("The --teacher-... flags need --teacher-model or --teacher-base-url.")
        try:
            self._sandbox = HandlerSandbox(timeout)
        except RealEnvError as error:
            raise RealEnvError(f"A teacher's code is tried only in the sandbox. {error}") from None
        self._model = connect(config)

    def teach(self, world: LearnedWorld, say: Callable[[str], None] = lambda _: None) -> list[str]:
        """Writes the handlers that pass, turned off, and returns a line on each tool."""
        if not world.held_out:
            return ["No teacher was asked: with one task, there is none to check a handler on."]
        if not (left := _left_over(world)):
            return ["No teacher was asked: every tool is answered well already."]
        with World.load(own_world_file(world.path)) as loaded:
            spec = loaded.spec
        lines: list[str] = []
        kept: dict[str, Path] = {}
        try:
            for name, calls in left.items():
                say(f"Asking the teacher for {name}")
                code, line = self._handler(world, spec, name, calls)
                if code is not None:
                    kept[name] = _new_file(world.path.parent, name)
                    write_own(kept[name], _HEADER + code)
                    line += f" Review {kept[name]}."
                lines.append(f"{name}: {line}")
        finally:  # the teacher may stop answering halfway
            if kept:
                path = add_to_world_file(world.path, _turned_off(kept))
                lines.append(f"Handlers are off until you uncomment `handlers` in {path}.")
        return lines

    def _handler(
        self, world: LearnedWorld, spec: WorldSpec, name: str, calls: Sequence[HeldOutCall]
    ) -> tuple[str | None, str]:
        runs = [run for run in world.runs if any(call.name == name for call in run.calls)]
        tasks = list(dict.fromkeys(run.task for run in runs))
        if not (held := set(tasks[1::3])):
            return None, "no handler, since only one task calls it and none could check one."
        records = records_without(world, held)
        cases = Replay(world.book, records, runs).cases[name]
        known = _varied(case for case in cases if case.run.task not in held)
        unseen = _varied(case for case in cases if case.run.task in held)
        self._sandbox.load(records)
        judge = HandlerJudge(self._sandbox, spec, world.book)
        code, verdicts = self._best_try(world, spec, records, judge, known)
        right, wrong = sum(v.is_right for v in verdicts), sum(bool(v.problem) for v in verdicts)
        if not right or right < _GOOD_ENOUGH * (right + wrong):
            return None, f"no handler. The best try got {right} of {len(known)} logged calls right."
        # Judged once, and never shown, so the teacher cannot fit these calls.
        had = {(call.run, call.index): _is_sound(call) for call in calls}
        is_kept, line = _decision(judge.verdicts(code, unseen), had, known)
        return code if is_kept else None, line

    def _best_try(
        self,
        world: LearnedWorld,
        spec: WorldSpec,
        records: Records,
        judge: HandlerJudge,
        cases: Sequence[CallCase],
    ) -> tuple[str, list[HandlerVerdict]]:
        name = cases[0].call.name
        tool = next((tool for tool in spec.context.tools if tool["name"] == name), {"name": name})
        prompts = TeacherPrompts(world.book, records, cases)
        task = Message(role="user", content=prompts.task(tool, cases[:_CALLS_SHOWN]))
        messages, tries = [task], []
        for seed in range(_TRIES):
            reply = aio.run(self._model.complete(Request(messages, seed))).text
            code = _code_in(reply)
            tries.append((code, verdicts := judge.verdicts(code, cases)))
            failed = sorted((v for v in verdicts if not v.is_right), key=lambda v: v.is_declined)
            if not failed:
                break
            complaint = prompts.failures(failed, _FAILURES_SHOWN, len(cases))
            messages = [
                task,
                Message(role="assistant", content=reply),
                Message(role="user", content=complaint),
            ]
        return max(tries, key=lambda t: sum(v.is_right - 2 * bool(v.problem) for v in t[1]))

    def close(self) -> None:
        self._sandbox.close()
        self._model.close()


def _left_over(world: LearnedWorld) -> dict[str, list[HeldOutCall]]:
    by_tool: dict[str, list[HeldOutCall]] = defaultdict(list)
    for call in world.held_out:
        by_tool[call.call.name].append(call)
    return {
        name: calls
        for name, calls in by_tool.items()
        if sum(map(_is_sound, calls)) < _GOOD_ENOUGH * len(calls)
    }


def _is_sound(call: HeldOutCall) -> bool:
    """A rule is not to blame for reading what another tool's write left wrong."""
    return call.answer == call.call.text or not call.is_clean


def _varied(cases: Iterable[CallCase]) -> list[CallCase]:
    """Different calls, taking each kind of result in turn, so that rare errors come early."""
    distinct = {(dumps(case.call.arguments), case.call.text): case for case in cases}
    kinds: dict[str, list[CallCase]] = defaultdict(list)
    for case in distinct.values():
        kinds[re.sub(r"[^A-Za-z]", "", case.call.text[:20])].append(case)
    turns = itertools.chain.from_iterable(itertools.zip_longest(*kinds.values()))
    return [case for case in turns if case is not None][:_MAX_TRIED]


def _decision(
    verdicts: Sequence[HandlerVerdict], had: Mapping[Any, bool], known: Sequence[CallCase]
) -> tuple[bool, str]:
    """A handler's answers count as certain, so one wrong answer is enough to drop it."""
    before = [had.get((v.case.run, v.case.index), True) for v in verdicts]
    after = sum(v.is_right or (v.is_declined and b) for v, b in zip(verdicts, before, strict=True))
    seen = [case.call.arguments for case in known]
    new = sum(v.is_right and v.case.call.arguments not in seen for v in verdicts)
    score = f"{after} of {len(verdicts)} held-out calls right, against {sum(before)} without it"
    if wrong := sum(bool(v.problem) for v in verdicts):
        return False, f"no handler. It was wrong on {wrong} of {len(verdicts)} held-out calls."
    if after <= sum(before):
        return False, f"no handler. It was no better: {score}."
    if new < _MIN_NEW_CALLS and any(seen):
        return False, "no handler. Too few held-out calls had new arguments to check it on."
    return True, f"a handler gets {score}."


def _code_in(reply: str) -> str:
    blocks = _CODE.findall(reply)
    code: str = next((block for block in reversed(blocks) if "def handle" in block), reply)
    return code.strip() + "\n"


def _new_file(folder: Path, tool: str) -> Path:
    """Never an earlier handler's file: the world may name that, and would run unreviewed code."""
    stem = "taught_" + re.sub(r"\W", "_", tool, flags=re.ASCII)[:80]
    names = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
    return next(path for name in names if not (path := folder / f"{name}.py").exists())


def _turned_off(files: Mapping[str, Path]) -> str:
    lines = [
        "A model wrote these handlers. Once on, they run with your rights, outside any sandbox.",
        "Read each file. To turn one on, remove the `# ` before `handlers:` and before its line.",
        "handlers:",
        *(f"  {json.dumps(name)}: {path.stem}:handle" for name, path in files.items()),
    ]
    return "\n" + "".join(f"# {line}\n" for line in lines)
