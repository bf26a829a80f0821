"""Runs one of bashkit's programs in a shell of its own, which sees only what it is handed."""

import re
import shlex
from collections.abc import Mapping, Sequence

from nextstate.shell.limits import MAX_VALUE, OutOfTimeError, check_size
from nextstate.shell.process import Process
from nextstate.shell.signals import LimitError, UnsupportedError

_STDIN = "/scratch/stdin"
_MAX_ARGUMENTS = 20_000


def run(
    p: Process, args: Sequence[str], stdin: str = "", files: Mapping[str, str] | None = None
) -> tuple[str, int]:
    """The output and the exit status. bashkit's error messages are never the real ones."""
    import bashkit

    files = files or {}
    check_size(len(stdin) + sum(map(len, files.values())))
    if sum(map(len, args)) > _MAX_ARGUMENTS:
        raise UnsupportedError
    if not all(re.fullmatch(r"(?!.*\.\.)[\w./][\w./ +-]*", name, re.ASCII) for name in files):
        raise UnsupportedError
    paths = {name if name[0] == "/" else f"/scratch/cwd/{name}": files[name] for name in files}
    try:
        shell = bashkit.Bash(
            cwd="/scratch/cwd",
            files={path: _text(data) for path, data in {**paths, _STDIN: stdin}.items()},
            max_loop_iterations=10**12,
            max_memory=2 * MAX_VALUE,
            timeout_seconds=p.budget.seconds_left,
        )
        result = shell.execute_sync(f"{_text(shlex.join([p.name, *args]))} < {_STDIN}")
    except (bashkit.BashError, RuntimeError, ValueError):
        raise UnsupportedError from None
    p.budget.tick()
    problem = result.stderr + (result.error or "")
    if re.search("timed out|timeout", problem):
        raise OutOfTimeError
    if result.stdout_truncated or re.search("output.* (limit|exceeded)", problem):
        raise LimitError("the output limit of 1 MiB")
    if "total loop iteration limit" in problem:
        raise LimitError("the limit of 1,000,000 turns of a loop")
    if re.search("(size|memory) limit", problem):
        check_size(MAX_VALUE + 1)
    if problem:
        raise UnsupportedError
    return result.stdout.encode().decode("latin-1"), result.exit_code


def _text(data: str) -> str:
    if re.search("[\x00-\x08\x0b\x0c\x0e-\x1f]", data):
        raise UnsupportedError
    return data.encode("latin-1").decode()
