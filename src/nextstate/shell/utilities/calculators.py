"""`expr` and `bc`. bashkit's compute in floats, so only small whole numbers are left to them."""

import math
import re

from nextstate.shell.process import Process, utility
from nextstate.shell.signals import UnsupportedError
from nextstate.shell.utilities import scratch

_WHOLE = "-?(?:0|[1-9][0-9]{0,8})"
_SUM = re.compile(rf" *{_WHOLE}(?: *[+*] *{_WHOLE}| *- *[1-9][0-9]{{0,8}}){{0,20}} *\n")
_DIVISION = re.compile(r" *(?:scale *= *([0-9]) *[;\n] *)?([0-9]{1,9}) */ *([1-9][0-9]{0,8}) *\n")


@utility("expr")
def expr(p: Process) -> int:
    """bashkit's does one operation, so it is asked once for each."""
    items = list(p.args)
    shape = rf"{_WHOLE}( [-+*/%] {_WHOLE}){{1,20}}"
    if not re.fullmatch(shape, " ".join(items)) or " " in "".join(items):
        raise UnsupportedError
    while len(items) > 1:
        place = next((n for n, item in enumerate(items) if item in ("*", "/", "%")), 1)
        result = scratch.run(p, items[place - 1 : place + 2])[0].strip()
        if not re.fullmatch(_WHOLE, result):
            raise UnsupportedError
        items[place - 1 : place + 2] = [result]
    p.out(f"{items[0]}\n")
    return int(items == ["0"])


@utility("bc")
def bc(p: Process) -> None:
    if p.args:
        raise UnsupportedError
    line = p.stdin.read()
    if division := _DIVISION.fullmatch(line):
        scale = int(division[1] or 0)
        digits = _whole(p, f"{int(division[2]) * 10**scale}/{division[3]}\n")
        if scale and digits != "0":
            digits = f"{digits[:-scale]}.{digits[-scale:].zfill(scale)}"
    elif _SUM.fullmatch(line):
        digits = _whole(p, line)
    else:
        raise UnsupportedError
    p.out(f"{digits}\n")


def _whole(p: Process, line: str) -> str:
    if math.prod(int(n) + 1 for n in re.findall("[0-9]+", line)) > 2**53:
        raise UnsupportedError
    digits = scratch.run(p, [], line)[0].strip()
    if not re.fullmatch("0|-?[1-9][0-9]*", digits):
        raise UnsupportedError
    return digits
