"""`nextstate eval`, and its `run`, `compare` and `drift`."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextstate.cli import agents, agentworld
from nextstate.cli.options import Force, Json, ModelFlags, ModelOnly, Out, Real, model_flags
from nextstate.cli.progress import progress
from nextstate.cli.tables import print_json, print_table
from nextstate.core.errors import InputError
from nextstate.core.figures import figure

if TYPE_CHECKING:
    from nextstate import Env, Trajectory

app = typer.Typer(no_args_is_help=True, help="Test an agent, or measure how faithful a world is.")

Data = Annotated[Path, typer.Argument(help="A file of real trajectories.")]
Worlds = Annotated[
    list[str] | None,
    typer.Option("--world", help="The world to test; one for each domain. Repeatable."),
]
Examples = Annotated[
    list[Path] | None,
    typer.Option("--examples", help="With no world: trajectories to draw on. Repeatable."),
]


@app.command()
@model_flags
def run(
    data: Data,
    *,
    out: Out,
    world: Worlds = None,
    examples: Examples = None,
    model_only: ModelOnly = False,
    trained_on: Annotated[
        list[Path] | None,
        typer.Option(help="The model's training data, for a baseline. Repeatable."),
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Random turns of each domain.")] = None,
    seed: Annotated[int, typer.Option(help="Decides the turns and the sampling.")] = 0,
    json: Json = False,
    force: Force = False,
    model: ModelFlags,
) -> None:
    """Predict each real turn, beside three baselines. Resumes."""
    from nextstate.eval.fidelity import evaluate
    from nextstate.eval.simulators import Simulators

    simulators = Simulators(data, world or (), examples or (), model_only, model, trained_on or ())
    with closing(simulators):
        summary = evaluate(simulators, out, partial(progress, "Predicting"), limit, seed, force)
    if json:
        print_json(summary)
    else:
        _print_summary(summary)
        print(f"{summary['failed']} of {summary['turns']} turns failed. See {out / 'report.html'}")


def _print_summary(summary: dict[str, Any]) -> None:
    from nextstate.eval.metrics import NAMES

    names = [name for name in NAMES if summary[name] is not None]

    def row(label: str, scores: dict[str, Any]) -> list[Any]:
        cells = (figure(scores[name], scores.get("intervals", {}).get(name)) for name in names)
        return [label, scores.get("turns", ""), *cells]

    table = [["", "turns", *(NAMES[name] for name in names)], row("simulator", summary)]
    table += [row(f"baseline: {name}", scores) for name, scores in summary["baselines"].items()]
    for by in ("domain", "source", "observation", "depth"):
        table += [row(f"{by}: {name}", scores) for name, scores in summary[f"by_{by}"].items()]
    print_table(table)
    checks = summary["checks"].items()
    rows = ([n.replace("_", " "), c["turns"], figure(c["mean"], c["interval"])] for n, c in checks)
    print_table([["check", "turns", "score"], *rows])
    if (ranking := summary["confidence_auroc"])["mean"] is not None:
        print(f"AUROC of confidence: {figure(ranking['mean'], ranking['interval'])}")


@app.command()
def compare(
    first: Annotated[
        Path, typer.Argument(help="A folder from `eval run` or `eval agent`, or a judged.jsonl.")
    ],
    second: Annotated[Path, typer.Argument(help="Another of the same kind.")],
    json: Json = False,
) -> None:
    """Compare two runs by turn or by task, with 95% intervals."""
    from nextstate.eval import summary
    from nextstate.eval.agent_compare import compare_agents, is_agent_run

    if is_agent_run(first) or is_agent_run(second):
        (print_json if json else _print_task_changes)(compare_agents(first, second))
    else:
        (print_json if json else _print_turn_changes)(summary.compare(first, second))


def _print_changes(result: dict[str, Any], unit: str) -> None:
    table = [["", unit, "first", "second", "second - first"]]
    for name, row in result["metrics"].items():
        means = (figure(row[side], digits=3) for side in ("first", "second"))
        table.append([name, row[unit], *means, figure(row["difference"], row["interval"], 3)])
    print_table(table)


def _print_turn_changes(result: dict[str, Any]) -> None:
    _print_changes(result, "turns")
    print(f"{result['paired']} turns are in both runs; {result['unpaired']} in only one.")


def _print_task_changes(result: dict[str, Any]) -> None:
    from nextstate.eval.agent_compare import MOVES
    from nextstate.eval.wording import one_line, visible

    _print_changes(result, "tasks")
    groups = {move.capitalize(): result[move] for move in MOVES}
    if result["sweep"]:
        groups |= {f"{move.capitalize()} in the sweep": result["sweep"][move] for move in MOVES}
    for label, tasks in groups.items():
        if tasks or label in ("Fixed", "Broken"):
            names = ", ".join(visible(one_line(task)) for task in tasks)
            print(f"{label} ({len(tasks)}): {names}" if tasks else f"{label}: none")
    print(f"Tasks in both runs: {result['paired']}. In only one: {result['unpaired']}.")
    guessed = {
        side: "not recorded" if count is None else f"{count} of {result['attempts'][side]}"
        for side, count in result["guessed"].items()
    }
    both = "{first} in the first run, {second} in the second."
    print("Verdicts that rest on a guess:", both.format(**guessed))
    if any(result["unscored"].values()):
        print("Attempts that could not be scored:", both.format(**result["unscored"]))


@app.command()
@model_flags
def drift(
    data: Data,
    *,
    out: Out,
    world: Worlds = None,
    examples: Examples = None,
    model_only: ModelOnly = False,
    real: Real = False,
    source: Annotated[str | None, typer.Option(help="For --real, as in `record`.")] = None,
    check: Annotated[
        str | None,
        typer.Option(help="module:function of a trajectory, or `last`: its last turn succeeds."),
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first episodes.")] = None,
    json: Json = False,
    force: Force = False,
    model: ModelFlags,
) -> None:
    """See when a simulator that runs free parts from reality."""
    from nextstate.core.plugins import load_reference
    from nextstate.eval.drift import last_turn_succeeds, measure_drift
    from nextstate.eval.simulators import Simulators

    if source is not None and not real:
        raise InputError("--source needs --real.")
    passes = last_turn_succeeds if check == "last" else check and load_reference(check, Path())
    with closing(Simulators(data, world or (), examples or (), model_only, model)) as simulators:
        report = measure_drift(
            simulators,
            out,
            partial(progress, "Following"),
            open_real=_opener(source) if real else None,
            check=passes or None,
            limit=limit,
            settings={"real": real, "source": source, "check": check},
            force=force,
        )
    if json:
        print_json(report)
        return
    labels = {
        "turns_together": "Mean turns before they part or end",
        "false_pass": "Passed in simulation, failed for real",
        "false_fail": "Failed in simulation, passed for real",
    }
    table = [["Episodes that parted", f"{report['parted']} of {report['episodes']}"]]
    table.append(["Half had parted by turn", report["half_parted_at_turn"] or "-"])
    for key in filter(report.__contains__, labels):
        table.append([labels[key], figure(report[key]["mean"], report[key]["interval"])])
    print_table(table)
    print(f"See {out / 'drift.json'} for where each parted.")


def _opener(source: str | None) -> "Callable[[Trajectory], Env]":
    from nextstate.real import open_episode

    return lambda recorded: open_episode(recorded.domain, source, recorded.meta.get("seed", 0))


for _command in (
    agents.agent,
    agentworld.infer,
    agentworld.judge,
    agentworld.score,
    agentworld.rows,
):
    app.command()(_command)
