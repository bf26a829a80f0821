"""`nextstate synth` and `nextstate eval agent`."""

import hashlib
import shlex
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextstate.cli.options import (
    Force,
    Json,
    ModelFlags,
    ModelOnly,
    Out,
    Parallel,
    Real,
    RecordCalls,
    ReplayCalls,
    model_flags,
)
from nextstate.cli.progress import progress
from nextstate.cli.tables import print_json
from nextstate.core.errors import InputError, NextstateError
from nextstate.core.jsonio import dumps, parse_json

if TYPE_CHECKING:
    from nextstate.eval.attempts import OwnAgent, Result

_NOT_REPEATED = ("--out", "-o", "--task", "--samples", "--sweep-kind", "--fail-under")

Tasks = Annotated[
    str,
    typer.Option(help="A task file, module:function, or terminal, tools, traps, fiction, manual."),
]
Split = Annotated[str, typer.Option(help="train, validation, test, or unseen: the held-out kinds.")]
Kinds = Annotated[
    list[str] | None, typer.Option("--kind", help="Only this kind, or `copy*`. Repeatable.")
]
Count = Annotated[int, typer.Option(min=1, help="How many tasks.")]
Samples = Annotated[int, typer.Option(min=1, help="Attempts at each task.")]
Mix = Annotated[Path | None, typer.Option(help="A file of faults and instructions to draw from.")]
TaskSeed = Annotated[int, typer.Option(min=0, help="Decides the tasks, faults and sampling.")]


@model_flags
def synth(
    *,
    tasks: Tasks,
    out: Out,
    count: Count = 100,
    split: Split = "train",
    kinds: Kinds = None,
    samples: Samples = 1,
    mix: Mix = None,
    real: Real = False,
    model_only: ModelOnly = False,
    min_reward: Annotated[
        float, typer.Option(min=0, max=1, help="The reward that an episode needs to be kept.")
    ] = 1.0,
    min_confidence: Annotated[
        float, typer.Option(min=0, max=1, help="What each of a model's observations needs.")
    ] = 0.5,
    seed: TaskSeed = 0,
    parallel: Parallel = 16,
    force: Force = False,
    policy: ModelFlags,
    model: ModelFlags,
) -> None:
    """Keep an agent's good simulated episodes as chat data. Resumes."""
    from nextstate.eval.plan import AttemptPlan
    from nextstate.eval.synth import FATES, synthesise

    plan = AttemptPlan(
        tasks=tasks,
        split=split,
        count=count,
        kinds=kinds or (),
        samples=samples,
        mix=mix,
        real=real,
        model_only=model_only,
        seed=seed,
        parallel=parallel,
        policy=policy,
        model={"confidence": "tokens"} | model,
    )
    counts = synthesise(plan, out, min_reward, min_confidence, partial(progress, "Playing"), force)
    fates = ", ".join(f"{counts[key]:,} {text}" for key, text in FATES.items() if counts[key])
    if not counts["kept"]:
        raise NextstateError(f"No episode was kept: {fates}.")
    kind = "real" if real else "simulated"
    print(f"{out / 'chat.jsonl'}: of {counts.total():,} {kind} episodes, {fates}")


@model_flags
def agent(
    *,
    tasks: Tasks,
    out: Out,
    agent: Annotated[
        str | None, typer.Option(help="Your agent, as module:function of (goal, tools).")
    ] = None,
    command: Annotated[
        str | None, typer.Option(help="Your agent, as a program that is given the addresses.")
    ] = None,
    agent_timeout: Annotated[
        float, typer.Option(min=0.01, help="Seconds of silence after which your agent has hung.")
    ] = 120,
    system_prompt: Annotated[
        Path | None, typer.Option(help="A file, for a --policy-model with native tool calls.")
    ] = None,
    native: Annotated[
        bool | None,
        typer.Option(help="Native tool calls. [default: for a served model on a task file]"),
    ] = None,
    world: Annotated[str | None, typer.Option(help="For a task file: another world.")] = None,
    task: Annotated[list[str] | None, typer.Option(help="Only this id. Repeatable.")] = None,
    count: Annotated[
        int | None, typer.Option(min=1, help="How many tasks. [default: a whole file, or 100]")
    ] = None,
    split: Split = "test",
    kinds: Kinds = None,
    samples: Samples = 1,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Also try each fitting fault at each call.")
    ] = False,
    sweep_kind: Annotated[
        list[str] | None, typer.Option(help="Sweep only with this kind of fault. Repeatable.")
    ] = None,
    fault: Annotated[
        list[str] | None, typer.Option(help="A fault as JSON, for every attempt. Repeatable.")
    ] = None,
    fail_under: Annotated[
        float | None, typer.Option(min=0, max=1, help="Exit with 1 if a smaller share is solved.")
    ] = None,
    real: Real = False,
    mix: Mix = None,
    model_only: ModelOnly = False,
    look_ahead: Annotated[
        int, typer.Option(min=0, help="Try up to this many actions in simulation before each.")
    ] = 0,
    depth: Annotated[int, typer.Option(min=1, help="Steps that each is played ahead.")] = 2,
    with_check: Annotated[
        bool, typer.Option("--with-check", help="Let look-ahead use the task's check.")
    ] = False,
    record: RecordCalls = None,
    replay: ReplayCalls = None,
    seed: TaskSeed = 0,
    parallel: Parallel = 16,
    json: Json = False,
    force: Force = False,
    policy: ModelFlags,
    user: ModelFlags,
    model: ModelFlags,
) -> None:
    """Score an agent on tasks, in simulation or for real. Resumes."""
    from nextstate.agents.tasks.catalog import is_task_file
    from nextstate.cli.agent_results import check_results, print_results
    from nextstate.core.files import read_text
    from nextstate.core.validation import validate
    from nextstate.eval.plan import AttemptPlan
    from nextstate.eval.success import evaluate_agent
    from nextstate.sim.faults import Fault

    for kind in sweep_kind or ():
        validate(Fault, {"kind": kind}, "--sweep-kind")
    faults = [parse_json(text, "--fault") for text in fault or ()]
    for given in faults:
        validate(Fault, given, "--fault")
    if native is False and system_prompt is not None:
        raise InputError("--system-prompt is for native tool calls, so drop --no-native.")
    if native is None:
        is_served = "base_url" in policy and is_task_file(tasks) and not look_ahead
        native = is_served or system_prompt is not None
    plan = AttemptPlan(
        tasks=tasks,
        split=split,
        count=count,
        kinds=kinds or (),
        task=task or (),
        world=world,
        samples=samples,
        real=real,
        mix=mix,
        fault=faults,
        sweep=sweep or bool(sweep_kind),
        sweep_kinds=sweep_kind or (),
        model_only=model_only,
        look_ahead=look_ahead,
        depth=depth,
        with_check=with_check,
        seed=seed,
        parallel=parallel,
        agent=agent or (command and "a command"),
        policy=policy,
        system_prompt=None if system_prompt is None else read_text(system_prompt),
        native=native,
        user=user,
        model=model,
        record=record,
        replay=replay,
    )
    again = partial(_command_for, sys.argv[1:], out)
    with _own_agent(agent, command, agent_timeout) as own:
        bar = partial(progress, "Playing")
        summary, rows = evaluate_agent(plan, out, bar, force, own, again)
    if json:
        print_json(summary)
    else:
        print_results(summary, rows, out)
    check_results(summary, rows, fail_under)


@contextmanager
def _own_agent(
    function: str | None, command: str | None, timeout: float
) -> "Iterator[OwnAgent | None]":
    from nextstate.eval.attempts import OwnAgent

    if function is not None and command is not None:
        raise InputError("Give either --agent or --command, not both.")
    if function is not None:
        from nextstate.adapters.agent_processes import AgentProcesses

        with closing(AgentProcesses(function, timeout)) as processes:
            yield OwnAgent(processes, processes.start())
    elif command is not None:
        from nextstate.serve.command_agent import CommandAgent

        with closing(CommandAgent(command, timeout)) as program:
            yield OwnAgent(program, command)
    else:
        yield None


def _command_for(words: list[str], out: Path, result: "Result") -> str:
    """The command line that was given, narrowed to one attempt."""
    kept, rest = [], iter(words)
    for word in rest:
        if (flag := word.partition("=")[0]) in _NOT_REPEATED and flag == word:
            next(rest, None)
        elif flag not in (*_NOT_REPEATED, "--sweep", "--json", "--force"):
            kept.append(word)
    kept += ["--task", result.task.id]
    kept += ["--samples", str(result.sample + 1)] * bool(result.sample)
    if result.probe is not None:
        kept += ["--fault", dumps(result.probe.fault)]
    name = hashlib.sha256(ascii(kept).encode()).hexdigest()[:8]
    return shlex.join(["nextstate", *kept, "--fail-under", "1", "--out", str(out / "again" / name)])
