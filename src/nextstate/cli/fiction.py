"""`nextstate fiction`."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from nextstate.cli.options import Json, ModelFlags, model_flags
from nextstate.cli.progress import progress, say
from nextstate.cli.tables import print_json, print_table
from nextstate.core.errors import InputError

app = typer.Typer(no_args_is_help=True, subcommand_metavar="[COMMAND]")


@app.callback(invoke_without_command=True)
@model_flags
def fiction(
    context: typer.Context,
    *,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="A new folder to write.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The first world's; the rest count on.")] = 0,
    theme: Annotated[
        str, typer.Option(help="harbours, software, astronomy, music, railways, or any topic.")
    ] = "harbours",
    count: Annotated[
        int | None, typer.Option(min=1, help="Write this many, each in a folder named by its seed.")
    ] = None,
    model: ModelFlags,
) -> None:
    """Invent a search world, with its documents and questions.

    It needs no model. One that is given adds vocabulary and prose.
    """
    if context.invoked_subcommand is not None:
        return
    from nextstate.core import aio
    from nextstate.core.files import new_folder, replacing_folder
    from nextstate.core.validation import validate
    from nextstate.fiction.author import enrich
    from nextstate.fiction.invention import invent
    from nextstate.fiction.themes import THEMES, get_theme
    from nextstate.models.config import ModelConfig
    from nextstate.models.connect import connect

    if out is None:
        raise InputError("Name the folder to write with --out.")
    if model and not model.keys() & {"name", "base_url"}:
        raise InputError("The flags that tune a model need --model or --base-url.")
    plain, folder, seeds = get_theme(theme), new_folder(out), range(seed, seed + (count or 1))
    if plain.name not in THEMES and not model:
        say(f"The theme is not one of {', '.join(THEMES)}, so it gets the general tables.")
    pages = questions = 0
    with ExitStack() as stack:
        config = validate(ModelConfig, model, "The model's settings")
        author = stack.enter_context(closing(connect(config))) if model else None
        scratch = stack.enter_context(replacing_folder(folder))
        advance = stack.enter_context(progress("Inventing", len(seeds)))
        for number in seeds:
            made = invent(number, aio.run(enrich(plain, author, number)) if author else plain)
            made.save(scratch / str(number) if count else scratch)
            pages += len(made.world["data"]["pages"])
            questions += len(made.questions)
            advance()
    worlds = f"{len(seeds):,} worlds, " if len(seeds) > 1 else ""
    print(f"{out}: {worlds}{pages:,} pages, {questions:,} questions")


@app.command()
def score(
    folder: Annotated[Path, typer.Argument(help="A folder that `fiction` wrote.")],
    answers: Annotated[Path, typer.Argument(help='Lines of {"id": ..., "answer": ...}.')],
    json: Json = False,
) -> None:
    """Give the item F1 and row F1 of a file of answers. A missing answer scores 0."""
    from nextstate.fiction.grading import grade

    report = grade(folder, answers)
    if json:
        print_json(report)
        return
    rows = [
        [kind, row["questions"], row["answered"], f"{row['item_f1']:.3f}", f"{row['row_f1']:.3f}"]
        for kind, row in report.items()
    ]
    print_table([["kind", "questions", "answered", "item F1", "row F1"], *rows])
