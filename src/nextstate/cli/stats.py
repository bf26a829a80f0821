"""`nextstate stats`."""

from typing import Any

from nextstate.cli.options import Json, TrajectoryFiles, Workers
from nextstate.cli.tables import print_json


def stats(files: TrajectoryFiles, json: Json = False, workers: Workers = None) -> None:
    """Count trajectories and turns, by domain and by loss category."""
    from nextstate.data.stats import summarise
    from nextstate.data.workers import process_pool

    with process_pool(workers) as pool:
        summary = summarise(files, pool)
    if json:
        print_json(summary)
    else:
        print(_table(summary))


def _table(summary: dict[str, Any]) -> str:
    from nextstate.data.categories import KEEP_RATIOS

    columns = [*summary["domains"].items()]
    if len(columns) != 1:
        columns.append(("all", summary))
    rows = [["", *(name for name, _ in columns)]]

    def add(label: str, key: str, inner: str | None = None) -> None:
        values = (part[key] if inner is None else part[key].get(inner, 0) for _, part in columns)
        rows.append([label, *map(_number, values)])

    for key in ("trajectories", "groups", "turns", "turns_in_loss"):
        add(key.replace("_", " "), key)
    for section in ("categories", "means", "sources", "errors"):
        rows.append([section, *("" for _ in columns)])
        for key in summary[section]:
            kept = f" ({KEEP_RATIOS[key]:.0%} kept)" if section == "categories" else ""
            add(f"  {key}{kept}", section, key)
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [
        "  ".join([label.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for label, *cells in rows
    ]
    if summary["invalid"]:
        lines.append(f"Bad records skipped: {summary['invalid']:,}")
    return "\n".join(lines)


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.2f}" if isinstance(value, float) else f"{value:,}"
