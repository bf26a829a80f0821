"""A measured value as text."""

from collections.abc import Sequence


def figure(value: float | None, interval: Sequence[float] | None = None, digits: int = 2) -> str:
    if value is None:
        return "-"
    bounds = f" [{interval[0]:.{digits}f}, {interval[1]:.{digits}f}]" if interval else ""
    return f"{value:.{digits}f}{bounds}"
