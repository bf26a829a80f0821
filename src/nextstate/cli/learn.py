"""`nextstate learn`."""

import shlex
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextstate.cli.options import Headers, Json, ModelFlags, model_flags
from nextstate.cli.progress import progress, say
from nextstate.cli.tables import print_json
from nextstate.core.errors import InputError

if TYPE_CHECKING:
    from nextstate.learn.exploring import ExploredServer
    from nextstate.learn.folder import LearnedWorld
    from nextstate.learn.report import LearningReport


@model_flags
def learn(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Logs that `import` reads, HAR files, an OpenAPI document, or folders."
        ),
    ] = None,
    *,
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder to write the world to.")],
    data: Annotated[
        Path | None,
        typer.Option(help="The database as the runs found it: JSON, YAML, CSV or SQLite."),
    ] = None,
    tools: Annotated[
        Path | None, typer.Option(help="The tools' definitions, in MCP or OpenAI format.")
    ] = None,
    server: Annotated[
        str | None,
        typer.Option(help="An MCP server to explore and learn from: a command line or URL."),
    ] = None,
    header: Headers = None,
    disposable: Annotated[
        bool, typer.Option("--disposable", help="Let the exploration write and delete there.")
    ] = False,
    domain: Annotated[
        str | None, typer.Option(help="The raw logs' domain. [default: told from their calls]")
    ] = None,
    mask: Annotated[bool, typer.Option(help="Mask secrets in the logs.")] = True,
    train: Annotated[
        bool, typer.Option("--train", help="Also train a model on the turns that are left to one.")
    ] = False,
    json: Json = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace files that you added or edited.")
    ] = False,
    model: ModelFlags,
    teacher: ModelFlags,
) -> None:
    """Learn a backend, an app or a search engine from logs.

    It needs no model. For a backend it drafts tasks too. Name a model to measure it on the calls
    that the rules leave, or a teacher to write handlers for them.
    """
    from nextstate.learn.destination import DATA, WORLD, check_folder
    from nextstate.learn.domains import learn_file
    from nextstate.learn.folder import learn_world, write_api_world, write_file_world
    from nextstate.learn.http import http_inputs
    from nextstate.learn.inputs import read_logs
    from nextstate.learn.resources import learn_resources
    from nextstate.learn.tool_report import tool_report
    from nextstate.sim.data_files import read_data

    if bool(paths) == (server is not None):
        raise InputError("Name either logs, or an MCP server with --server.")
    if server is None and (header or disposable):
        raise InputError("--header and --disposable go with --server.")
    check_folder(out, force, data, names=[])
    notes: list[str] = []
    offers = None
    with ExitStack() as cleanup:
        later, training = _model_steps({} if train else model, teacher, cleanup), None
        if train:
            from nextstate.cli.learn_training import WorldTraining

            training = WorldTraining(out, model, force)
        http = http_inputs(paths, mask) if paths else None
        if http is not None:
            if tools:
                raise InputError("An API's operations are its tools, so leave out --tools.")
            records = None if data is None else read_data(data, Path())
            if (resources := learn_resources(http.api, http.runs, records)).explains_logs:
                if later or train:
                    raise InputError("This API needs no rules, so leave out the models' flags.")
                if data is not None and data.resolve() == (out / DATA).resolve():
                    raise InputError(f"{data} would be replaced. Name another folder with --out.")
                notes = write_api_world(http, resources, out, force)
                _report_with(notes, out / WORLD, resources.report, json)
                return
            trajectories, notes = http.runs, http.findings
        elif server is None:
            apart = [path for path in (out, data, tools) if path is not None]
            trajectories = read_logs(paths or [], domain, mask, say, apart)
        else:
            check_folder(out, force, data)
            explored = _explore(server, header or [], disposable, mask)
            trajectories, notes, offers = explored.trajectories, explored.notes, explored.offers
        if server is None and (learned := learn_file(trajectories)):
            if data or later or (tools and "graph" in learned.keys):
                raise InputError(
                    f"These logs are of the {trajectories[0].domain} domain. --data, --tools and "
                    "the flags of a model or a teacher are for a backend's."
                )
            notes = write_file_world(learned, trajectories, out, tools, force)
            notes += training.run(out / WORLD, trajectories, data, tools) if training else []
            _report_with(notes, out / WORLD, learned.report, json)
            return
        with_tasks, api = server is None and http is None, http.api if http else None
        world = learn_world(trajectories, out, data, tools, force, with_tasks, offers, api)
        world.findings += notes
        try:
            for step in later:
                world.findings += step(world)
            if training:
                world.findings += training.run(world.path, trajectories, data, tools)
        finally:  # the world is whole, even if a model cannot be reached
            _report(world.path, tool_report(world), _summary(world) if json else None)
            _report_tasks(world)


def _model_steps(
    model: ModelFlags, teacher: ModelFlags, cleanup: ExitStack
) -> list[Callable[["LearnedWorld"], list[str]]]:
    """What models do once the world is learned. Their flags are checked now, before any work."""
    steps: list[Callable[[LearnedWorld], list[str]]] = []
    if model:
        from nextstate.learn.model_rates import measure_model, model_settings

        settings = model_settings(model)
        steps.append(lambda world: measure_model(world, settings))
    if teacher:
        from nextstate.learn.teacher import HandlerTeacher

        tutor = cleanup.enter_context(closing(HandlerTeacher(teacher)))
        steps.append(lambda world: tutor.teach(world, say))
    return steps


def _explore(server: str, header: list[str], disposable: bool, mask: bool) -> "ExploredServer":
    from nextstate.learn.exploring import EPISODES, explore_server
    from nextstate.real.mcp_wire import parse_headers

    with progress("Exploring", EPISODES) as advance:
        return explore_server(
            server, parse_headers(header), disposable=disposable, mask=mask, advance=advance
        )


def _report_with(notes: list[str], path: Path, report: "LearningReport", json: bool) -> None:
    report = replace(report, findings=[*report.findings, *notes])
    table = [dict(zip(report.headings, row, strict=True)) for row in report.table]
    _report(path, report, {"table": table} if json else None)


def _report(path: Path, report: "LearningReport", summary: dict[str, Any] | None) -> None:
    from nextstate.learn.destination import PAGE
    from nextstate.learn.ownership import note_written
    from nextstate.learn.report import print_report, write_page

    page = path.with_name(PAGE)
    write_page(report, page)
    note_written(page.parent, [PAGE])
    if summary is None:
        print_report(report)
    else:
        advice = [f"{each.remedy}. {each.reason}" for each in report.advice]
        places = {"world": str(path), "report": str(page)}
        print_json(places | summary | {"findings": list(report.findings), "advice": advice})
    say(f"The full report is {page}")
    say(f"Try it: nextstate play {shlex.quote(str(path))}")


def _report_tasks(world: "LearnedWorld") -> None:
    if (draft := world.draft) is None:
        return
    count = len(draft.tasks)
    say(f"Drafted {count:,} task{'s' * (count != 1)}" + (f" in {world.tasks}" if count else ""))
    if draft.placeholders:
        say(f"  {draft.placeholders:,} with a placeholder goal, since the log has no user message")
    for reason, number in draft.left_out.items():
        say(f"  Left out {number:,} {reason}")
    if world.tasks:
        say(
            f"Test your agent: nextstate eval agent --tasks {shlex.quote(str(world.tasks))} "
            "--agent MODULE:FUNCTION --out scores"
        )


def _summary(world: "LearnedWorld") -> dict[str, Any]:
    from nextstate.learn.review import review_tools

    reviews = review_tools(world)
    tools = {
        review.name: {
            "calls": review.calls,
            "tasks": review.tasks,
            "held_out": len(review.held_out),
        }
        | dict(zip(("by_rule", "right", "right_by_copying"), review.counts, strict=True))
        for review in reviews
    }
    return {
        "task_file": world.tasks and str(world.tasks),
        "runs": len(world.runs),
        "tasks": len({run.task for run in world.runs}),
        "tools": tools,
    }
