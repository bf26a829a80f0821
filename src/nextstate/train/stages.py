"""Running one stage by name. Torch is loaded only once there is something to train."""

import importlib
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from nextstate.core.errors import missing_extra
from nextstate.train.run import Progress, open_run
from nextstate.train.settings import OptimizerSettings, PromptSearchSettings, StageSettings

_NEEDED = ("torch", "transformers", "peft", "accelerate", "matplotlib")
_MODULES = {"imitate": "agent.imitate", "agent": "agent.rl"}


def check_installed() -> None:
    if not all(map(find_spec, _NEEDED)):
        raise missing_extra("Training", "train")


def run_stage(
    stage: str, settings: StageSettings, out: Path, progress: Progress, force: bool = False
) -> dict[str, Any]:
    """Run a stage, resume it, or find it finished. Returns its record.

    `force` is for a search. A stage that trains never replaces a file of another's.
    """
    if isinstance(settings, PromptSearchSettings):
        from nextstate.train.world.prompts import search

        return search(settings, out, progress, force)
    assert isinstance(settings, OptimizerSettings)
    check_installed()
    with open_run(stage, settings, out, progress) as run:
        if not run.record["finished"]:
            module = _MODULES.get(stage, f"world.{stage}")
            importlib.import_module(f"nextstate.train.{module}").train(run, settings)
        return run.record
