"""`nextstate sample`."""

import shutil
from pathlib import Path
from typing import Annotated, Literal

import typer

from nextstate.core.files import new_folder, replacing_folder

SAMPLES = Path(__file__).parents[1] / "samples"


def sample(
    name: Annotated[
        Literal["shop", "repo"],
        typer.Argument(help="A shop's logs and agent, or a project with a bug."),
    ],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="A new folder. [default: the name]")
    ] = None,
) -> None:
    """Copy data to try nextstate on."""
    folder, files = out or Path(name), sorted(filter(Path.is_file, (SAMPLES / name).iterdir()))
    with replacing_folder(new_folder(folder)) as scratch:
        for file in files:
            shutil.copyfile(file, scratch / file.name)
    print(*(folder / file.name for file in files), sep="\n")
