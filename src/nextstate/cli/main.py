"""The `nextstate` command, and the one place where errors become exit statuses."""

import gc
import logging
import os
import signal
import sys
from functools import cached_property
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
    learn,
    mcp,
    play,
    proxy,
    record,
    sample,
    serve,
    stats,
)
from nextstate.cli.progress import LogLines, say
from nextstate.core.errors import InputError, NextstateError

_INTERRUPTED = 128 + signal.SIGINT
_JOBS = {
    "From logs to a tested agent": ("sample", "learn", "play", "eval", "serve", "mcp"),
    "Other ways to make a world": ("init", "fiction"),
    "Collect trajectories": ("import", "record", "proxy", "curate", "stats"),
    "Train": ("train", "synth", "export"),
    "Protect real files": ("guard",),
}


class _CommandsByJob(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return [name for names in _JOBS.values() for name in names]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for job, names in _JOBS.items():
            with formatter.section(job):
                formatter.write_dl(
                    [(n.ljust(width), self.commands[n].get_short_help_str(80)) for n in names]
                )


class _TrainCommands(TyperGroup):
    """Its flags are made from pydantic models, so they are loaded only when it is used."""

    def list_commands(self, ctx: Any) -> list[str]:
        return self._loaded.list_commands(ctx)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        return self._loaded.get_command(ctx, cmd_name)

    @cached_property
    def _loaded(self) -> TyperGroup:
        from nextstate.cli import train

        group = typer.main.get_group(train.app)
        self.commands = group.commands
        return group


app = typer.Typer(
    cls=_CommandsByJob,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(sample.sample)
app.command()(play.play)
app.command()(init.init)
app.command()(learn.learn)
app.command()(proxy.proxy)
app.command("import")(importing.import_traces)
app.command()(record.record)
app.command()(curate.curate)
app.command()(stats.stats)
app.add_typer(evaluate.app, name="eval")
app.add_typer(
    typer.Typer(cls=_TrainCommands, no_args_is_help=True),
    name="train",
    help="Train a world model or an agent. Run a command again to resume.",
)
app.command()(agents.synth)
app.command()(export.export)
app.add_typer(fiction.app, name="fiction")
app.command()(serve.serve)
app.command()(mcp.mcp)
app.command(cls=guard.GuardCommand)(guard.guard)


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
    """Test and train agents in stand-ins for their tools, terminals and screens."""


def run(command: TyperGroup, arguments: list[str]) -> int:
    """Run a command line, and give its exit status. Every failure is said as `error: ...`."""
    try:
        status = command.main(arguments, "nextstate", standalone_mode=False)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except typer.TyperException as error:
        say(_misuse(error))
        return error.exit_code
    except typer.Abort as error:  # Typer's name for an EOFError
        say(f"error: An input ended early: {error.__cause__}")
        return 1
    except (NextstateError, OSError) as error:
        say(f"error: {error}")
        return 2 if isinstance(error, InputError) else 1
    return status or 0


def _misuse(error: typer.TyperException) -> str:
    message = error.format_message()
    if message.startswith("Usage:"):  # a group with no command gives its help
        return message
    path = context.command_path if (context := getattr(error, "ctx", None)) else "nextstate"
    stop = "" if message.endswith((".", "?")) else "."
    return f"error: {message}{stop} See '{path} --help'."


def main() -> None:
    for log in map(logging.getLogger, ("nextstate", "uvicorn")):
        log.addHandler(LogLines())
        log.setLevel(logging.INFO)
        log.propagate = False
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status = run(typer.main.get_group(app), sys.argv[1:])
    except KeyboardInterrupt:
        status = _INTERRUPTED
    # Python now waits for its threads, where another Ctrl-C would print a traceback.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    gc.freeze()  # spares the exit a last collection, which visits every imported object
    sys.exit(status)
