"""The `nextstate` command, and the one place where errors become exit statuses."""

import logging
import os
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import nextstate
from nextstate.cli import (
    agents,
    curate,
    evaluate,
    export,
    fiction,
    guard,
    importing,
    init,
    mcp,
    play,
    proxy,
    record,
    serve,
    stats,
)
from nextstate.core.errors import InputError, NextstateError


class _Training(TyperGroup):
    """Its flags are made from pydantic models, so they are loaded only when it is used."""

    def list_commands(self, ctx: Any) -> list[str]:
        return self._loaded().list_commands(ctx)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        return self._loaded().get_command(ctx, cmd_name)

    def _loaded(self) -> TyperGroup:
        from nextstate.cli import train

        group = typer.main.get_group(train.app)
        self.commands = group.commands
        return group


app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(play.play)
app.command()(init.init)
app.command()(proxy.proxy)
app.command("import")(importing.import_traces)
app.command()(record.record)
app.command()(curate.curate)
app.command()(stats.stats)
app.add_typer(evaluate.app, name="eval")
app.add_typer(
    typer.Typer(cls=_Training, no_args_is_help=True),
    name="train",
    help="Train a world model or an agent. Run a command again to resume.",
)
app.command()(agents.synth)
app.command()(export.export)
app.add_typer(fiction.app, name="fiction")
app.command()(serve.serve)
app.command()(mcp.mcp)
app.command(cls=guard.Command)(guard.guard)


def _version(asked: bool) -> None:
    if asked:
        print(f"nextstate {nextstate.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Simulate the terminals, tools and screens that agents act in, with a language model."""


def main() -> None:
    log = logging.getLogger("nextstate")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="nextstate")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (NextstateError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
