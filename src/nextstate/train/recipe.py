"""A recipe: stages in order, an evaluation after each, and the exported model."""

import logging
import multiprocessing
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from nextstate.core.errors import InputError, NextstateError, suggest
from nextstate.core.files import check_replaceable
from nextstate.core.jsonio import write_json
from nextstate.core.trajectory import read_trajectories
from nextstate.core.validation import KeyPath, Locate, Record, check_format, validate
from nextstate.core.yamlio import read_yaml
from nextstate.eval import fidelity
from nextstate.eval.journal import check_outputs
from nextstate.models.convert import is_converted
from nextstate.models.export import export, gguf_path
from nextstate.train.run import FORMAT, Progress, check_folder, hashes, read_record
from nextstate.train.settings import (
    WORLD_STAGES,
    PromptSearchSettings,
    TrajectorySettings,
)
from nextstate.train.stages import run_stage
from nextstate.train.world import prompts, report

BASE = "base"
log = logging.getLogger("nextstate")


class _Step(BaseModel):
    model_config = ConfigDict(extra="allow")
    stage: Literal["cpt", "sft", "rl", "prompts"]
    name: str | None = Field(default=None, pattern=r"^\w[\w.-]*$")
    start: str | None = None


class _File(Record):
    format: int
    model: str
    accelerate: Path | None = None
    stages: list[_Step] = Field(min_length=1)
    eval: report.Evaluation
    export: str | None = None


@dataclass(frozen=True)
class RecipeStep:
    name: str
    stage: str
    start: str
    """The name of the step whose model it starts from."""
    settings: TrajectorySettings


@dataclass(frozen=True)
class Recipe:
    file: _File
    steps: list[RecipeStep]
    models: dict[str, str]
    """The model that each step leaves."""


def read_recipe(path: Path, out: Path) -> Recipe:
    document = read_yaml(path)
    check_format(document.value, FORMAT, document.locate)
    file = validate(_File, document.value, document.locate)
    steps, models = [], {BASE: file.model}
    for index, entry in enumerate(file.stages):
        locate = partial(_within, document.locate, index)
        name, start = entry.name or entry.stage, entry.start or [*models][-1]
        if name in models or name == "eval":
            raise InputError(f"{locate([])}: the name {name!r} is taken. Give this stage a `name`.")
        if start not in models:
            raise InputError(
                f"{locate(['start'])}: no earlier stage is {start!r}. {suggest(start, models)}"
            )
        given = dict(entry.model_extra or {})
        if "model" in given:
            raise InputError(f"{locate(['model'])}: a stage's model comes from `start`.")
        is_search = entry.stage == "prompts"
        served = file.eval.model.model_dump(exclude_unset=True) | {"name": models[start]}
        given["model"] = served if is_search else models[start]
        steps.append(
            RecipeStep(name, entry.stage, start, validate(WORLD_STAGES[entry.stage], given, locate))
        )
        models[name] = models[start] if is_search else str(out / name)
    if file.export is not None and file.export not in (names := [*models][1:]):
        where = document.locate(["export"])
        raise InputError(f"{where}: no stage is {file.export!r}. {suggest(file.export, names)}")
    return Recipe(file, steps, models)


def _within(locate: Locate, index: int, path: KeyPath) -> str:
    return locate(["stages", index, *path])


def run_recipe(path: Path, out: Path, progress: Progress, force: bool = False) -> str:
    """Run what is left of a recipe, and return its report. Paths start from the file's folder."""
    out = out.absolute()
    recipe = read_recipe(path, out)
    with chdir(path.parent):
        _check_data(recipe)
        _check_outputs(recipe, out, force)
        trained_on = list(dict.fromkeys(step.settings.data for step in recipe.steps))
        evaluate = partial(report.evaluate, recipe.file.eval, trained_on, out, progress, force)
        results = [_apart(evaluate, BASE, None, recipe.models[BASE], None)]
        found: dict[str, Path | None] = {BASE: None}
        for step in recipe.steps:
            log.info("Stage %s, from %s", step.name, step.start)
            searched = found[step.start]
            _run_step(recipe, _with_templates(step, searched), out, progress, force)
            found[step.name] = out / step.name if step.stage == "prompts" else None
            model = recipe.models[step.name], _template_in(found[step.name])
            results.append(_apart(evaluate, step.name, step.start, *model))
            text = report.write(out, results)
        if recipe.file.export is not None:
            text += f"\nExported {export(Path(recipe.models[recipe.file.export]), force=force)}\n"
    return text


def _check_data(recipe: Recipe) -> None:
    """Before any work: every file is there, and no test group is trained on."""
    test = {(t.domain, t.group or t.id) for t in read_trajectories(recipe.file.eval.data)}
    for step in recipe.steps:
        hashes(step.settings)
        for trajectory in read_trajectories(step.settings.data):
            if (trajectory.domain, group := trajectory.group or trajectory.id) in test:
                raise InputError(
                    f"The group {group!r} is in both {step.settings.data} and the test data. "
                    "Split by group, as `nextstate curate` does."
                )


def _check_outputs(recipe: Recipe, out: Path, force: bool) -> None:
    """Before any work: no stage, however late, would replace a file of another's."""
    for name, is_ours in report.OUTPUTS.items():
        check_replaceable(out / name, is_ours, force)
    for name in recipe.models:
        check_outputs(out / "eval" / name / fidelity.JOURNAL, fidelity.OUTPUTS, force)
    for step in recipe.steps:
        folder = out / step.name
        if isinstance(step.settings, PromptSearchSettings):
            check_outputs(
                folder / prompts.JOURNAL, prompts.outputs_of(step.settings, folder), force
            )
        else:
            check_folder(folder)
    if recipe.file.export is not None:
        check_replaceable(gguf_path(Path(recipe.models[recipe.file.export])), is_converted, force)


def _template_in(search: Path | None) -> Path | None:
    return search / "template.txt" if search and (search / "template.txt").exists() else None


def _with_templates(step: RecipeStep, search: Path | None) -> RecipeStep:
    """A stage that starts from a search takes its winner and, in SFT, its runners-up."""
    found = {"template": _template_in(search)}
    if search is not None and step.stage == "sft" and (search / "templates").is_dir():
        found["templates"] = search / "templates"
    unset = {key: v for key, v in found.items() if v and getattr(step.settings, key) is None}
    return replace(step, settings=step.settings.model_copy(update=unset))


def _run_step(recipe: Recipe, step: RecipeStep, out: Path, progress: Progress, force: bool) -> None:
    record = read_record(out / step.name)
    if isinstance(step.settings, PromptSearchSettings) or (record and record["finished"]):
        _apart(run_stage, step.stage, step.settings, out / step.name, progress, force)
        return
    launcher = []
    if recipe.file.accelerate is not None:
        launcher = ["-m", "accelerate.commands.launch", f"--config_file={recipe.file.accelerate}"]
    with tempfile.TemporaryDirectory(prefix=".", dir=out) as scratch:  # all processes share `out`
        file = Path(scratch, f"{step.name}.json")
        write_json(file, step.settings.model_dump(mode="json", exclude_unset=True))
        command = ["-m", "nextstate", "train", "stage", step.stage, str(file), str(out / step.name)]
        with subprocess.Popen([sys.executable, *launcher, *command], stdout=sys.stderr) as process:
            try:
                status = process.wait()
            finally:
                process.send_signal(signal.SIGTERM)
    if status:
        raise (InputError if status == 2 else NextstateError)(f"The stage {step.name} failed.")


def _apart(work: Callable[..., Any], *arguments: Any) -> Any:
    """Whatever loads a model has a process of its own, so that the next stage has its memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()
