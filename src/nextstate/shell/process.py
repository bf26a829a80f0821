"""What a utility is given to work with."""

import getopt
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, TypeAlias

from nextstate.shell.filesystem import FileSystem
from nextstate.shell.limits import Budget, check_size
from nextstate.shell.signals import UnsupportedError
from nextstate.shell.streams import Stream


class Spawn(Protocol):
    def __call__(self, argv: Sequence[str], stdin: Stream | None) -> int: ...


class Options:
    """Parsed flags, each under its short letter, or its long name if it has no letter."""

    def __init__(self, pairs: list[tuple[str, str]], operands: list[str]) -> None:
        self.pairs = pairs
        self.operands = operands
        self._last = dict(pairs)

    def __contains__(self, flag: str) -> bool:
        return flag in self._last

    def get(self, flag: str) -> str | None:
        return self._last.get(flag)

    def all(self, flag: str) -> list[str]:
        return [value for key, value in self.pairs if key == flag]

    def last_of(self, *flags: str) -> str | None:
        """Which of several flags that override each other came last."""
        return next((key for key, _ in reversed(self.pairs) if key in flags), None)


class Process:
    """One run of a utility. The utility returns its exit status; None means `status`."""

    def __init__(
        self,
        argv: Sequence[str],
        fs: FileSystem,
        streams: Mapping[int, Stream],
        environment: Callable[[], dict[str, str]],
        budget: Budget,
        spawn: Spawn,
    ) -> None:
        self.name, *self.args = argv
        self.fs = fs
        self.stdin, self.stdout, self.stderr = streams[0], streams[1], streams[2]
        self.environment = environment
        self.budget = budget
        self.status = 0
        self._spawn = spawn
        self._pending: list[str] = []
        self._pending_size = 0
        self._printed = 0

    def out(self, data: str) -> None:
        self._pending.append(data)
        self._pending_size += len(data)
        if self._pending_size > 65536:
            self.flush()

    def err(self, data: str) -> None:
        """Write to stderr, after all that was written to stdout."""
        self.flush()
        self.stderr.write(data)

    def fail(self, message: str, status: int = 1) -> int:
        """Print `name: message`, and set the exit status, which is also returned."""
        self.err(f"{self.name}: {message}\n")
        self.status = status
        return status

    def usage(self, message: str, status: int = 1) -> int:
        """As `fail`, with coreutils' pointer to `--help`."""
        return self.fail(f"{message}\nTry '{self.name} --help' for more information.", status)

    def flush(self) -> None:
        data, self._pending, self._pending_size = "".join(self._pending), [], 0
        self._printed += len(data)
        self.budget.tick()
        if data:
            self.stdout.write(data)
        check_size(self._printed)

    def read(self, operand: str) -> str:
        """A file's content, or stdin's for `-`. Raises `FileError`."""
        return self.stdin.read() if operand in ("-", "/dev/stdin") else self.fs.read(operand)

    def run(self, argv: Sequence[str], stdin: Stream | None = None) -> int:
        """Run another program with this one's output, as `xargs` and `find -exec` do."""
        self.flush()
        return self._spawn(argv, stdin)

    def options(
        self, short: str, long: Mapping[str, str] | None = None, *, permute: bool = True
    ) -> Options:
        """Parse `args` as GNU does. Any flag that is not listed goes to the model.

        `short` is as for getopt. `long` maps a name, with `=` if it takes a value, to the key
        that it is found under: `{"lines=": "n", "quiet": "q"}`.
        """
        long = long or {}
        parse = getopt.gnu_getopt if permute else getopt.getopt
        # getopt takes quadratic time, so it is spared all after the last flag and its value.
        end = 2 + max((at for at, arg in enumerate(self.args) if arg[:1] == "-"), default=-2)
        try:
            found, operands = parse(self.args[:end], short, list(long))
        except getopt.GetoptError:
            raise UnsupportedError from None
        operands += self.args[end:]
        keys = {f"--{name.rstrip('=')}": key for name, key in long.items()}
        return Options([(keys.get(flag, flag[1:]), value) for flag, value in found], operands)


Utility: TypeAlias = Callable[[Process], int | None]
UTILITIES: dict[str, Utility] = {}


def utility(*names: str) -> Callable[[Utility], Utility]:
    """Register a function as the program with these names."""

    def register(function: Utility) -> Utility:
        UTILITIES.update(dict.fromkeys(names, function))
        return function

    return register
