"""`nextstate export`."""

from pathlib import Path
from typing import Annotated

import typer

from nextstate.cli.options import Force
from nextstate.core.errors import InputError, suggest


def export(
    folder: Annotated[Path, typer.Argument(help="A checkpoint, or a LoRA adapter to merge.")],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The file. [default: in the folder]")
    ] = None,
    precision: Annotated[str, typer.Option(help="q8_0, f16 or f32.")] = "q8_0",
    force: Force = False,
) -> None:
    """Write a checkpoint as a GGUF file."""
    from nextstate.models import export as exporting

    if precision not in exporting.PRECISIONS:
        raise InputError(
            f"Unknown precision {precision!r}. {suggest(precision, exporting.PRECISIONS)}"
        )
    print(exporting.export(folder, out, precision, force))
