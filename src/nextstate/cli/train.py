"""The commands under `nextstate train`."""

import inspect
import os
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from nextstate.cli.options import Force, ModelFlags, Out, model_flags
from nextstate.cli.progress import progress
from nextstate.core.figures import figure
from nextstate.core.validation import KeyPath, validate
from nextstate.models.config import ModelConfig
from nextstate.train.settings import POLICY_STAGES, STAGES, StageSettings

app = typer.Typer(add_completion=False, rich_markup_mode=None)

_HELP = {
    "cpt": "Continued pre-training on the observations of real trajectories.",
    "sft": "Fine-tune on a teacher's best answers. With no --teacher-model, on the model's own.",
    "rl": "RL of a world model, by GSPO. With no --judge-model, the rubric is computed by rules.",
    "prompts": "Search for a better template. --teacher-model rewrites it; by default, --model.",
    "imitate": "Supervised training of an agent on chats.",
    "agent": "Multi-turn RL of an agent on tasks. --model is the world model.",
}
_OF_A_POLICY = {
    "model": "policy_model",
    "simulator": "model",
    "temperature": "policy_temperature",
    "top_k": "policy_top_k",
}
"""Its flags' names, since --model is always the world model."""


def _add_command(stage: str) -> None:
    """A command with a flag for each of the stage's settings."""
    kind = STAGES[stage]
    names = {n: _OF_A_POLICY.get(n, n) if stage in POLICY_STAGES else n for n in kind.model_fields}

    def command(out: Path, force: bool = False, **flags: Any) -> None:
        given = {
            key: flags[flag] for key, flag in names.items() if flags[flag] not in (None, {}, [])
        }
        _run(stage, validate(kind, given, partial(_flag, names)), out, force)

    parameters = [inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, annotation=Out)]
    parameters += [_parameter(names[name], field) for name, field in kind.model_fields.items()]
    if stage == "prompts":
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter("force", keyword, default=False, annotation=Force))
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    app.command(stage, help=_HELP[stage])(model_flags(command))


def _parameter(name: str, field: Any) -> inspect.Parameter:
    kind, text = field.annotation, field.description
    default = inspect.Parameter.empty if field.is_required() else field.default or None
    if kind in (ModelConfig, ModelConfig | None):
        annotation: Any = ModelFlags
    elif name == "data":
        annotation = Annotated[kind, typer.Argument(help=text)]
    else:
        kind = str | None if name == "layout" else kind | None if get_origin(kind) is list else kind
        default = field.default if kind in (int, float, bool) else default
        annotation = Annotated[kind, typer.Option(help=text)]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _flag(names: dict[str, str], path: KeyPath) -> str:
    parts = [names.get(str(part), str(part)) for part in path[:1]] + list(map(str, path[1:]))
    return "--" + "-".join(parts).removeprefix("model-" * (len(parts) > 1)).replace("_", "-")


def _run(stage: str, settings: StageSettings, out: Path, force: bool = False) -> None:
    from nextstate.train.run import is_main_process
    from nextstate.train.stages import run_stage

    record = run_stage(stage, settings, out, progress, force)
    if stage == "prompts":
        for name, score in record["test"].items():
            print(f"test reward, {name}: {figure(score['mean'], score['interval'], 3)}")
        kept = "Nothing beat the original on the validation turns, so it is kept."
        print(kept if record["kept_original"] else f"The winner is {out / 'template.txt'}.")
    elif is_main_process():
        if counts := record.get("teacher"):
            print("Kept {kept} of {queries} queries ({share_kept:.0%}).".format(**counts))
        if counts := record.get("rollouts"):
            print(
                "{episodes:,} episodes, {left_out:,} of them left out. The world model gave "
                "{from_model:,} of {observations:,} observations.".format(**counts)
            )
        flag = "--policy-model" if stage in POLICY_STAGES else "--model"
        print(f"{out}: {record['steps']} steps in {record['seconds']:.0f} s. Use it as {flag}.")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        # All is written. Torch's threads may still run, and abort an interpreter that shuts down.
        sys.stdout.flush()
        os._exit(0)


for _stage in STAGES:
    _add_command(_stage)


@app.command()
def recipe(
    file: Annotated[Path, typer.Argument(help="A recipe file.")], out: Out, force: Force = False
) -> None:
    """Run every stage of a recipe, with an evaluation after each."""
    from nextstate.train.recipe import run_recipe

    print(run_recipe(file, out, progress, force), end="")


@app.command(hidden=True)
def stage(name: str, file: Path, out: Path) -> None:
    """How a recipe starts a stage in another process."""
    from nextstate.core.jsonio import read_json

    _run(name, validate(STAGES[name], read_json(file), str(file)), out)
