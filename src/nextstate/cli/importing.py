"""`nextstate import`."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def import_traces(
    paths: Annotated[list[Path], typer.Argument(help="Trace files, or folders of them.")],
    out: Annotated[
        Path, typer.Option("--out", "-o", help="The trajectory file to write: .jsonl or .jsonl.gz.")
    ],
    domain: Annotated[
        str | None, typer.Option(help="By default, told from each run's calls.")
    ] = None,
    mask: Annotated[bool, typer.Option(help="Mask keys and tokens.")] = True,
) -> None:
    """Turn the logs and traces of other tools into a trajectory file."""
    from nextstate.data.importers.driver import import_paths

    summary = import_paths(paths, out, domain, mask, lambda line: print(line, file=sys.stderr))
    print(summary.describe(out))
