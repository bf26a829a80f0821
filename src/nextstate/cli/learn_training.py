"""`nextstate learn --train`: a model for the turns that a learned world leaves."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from nextstate.cli.options import ModelFlags
from nextstate.cli.progress import progress
from nextstate.core.errors import InputError
from nextstate.core.trajectory import Trajectory
from nextstate.learn.amending import add_to_world_file
from nextstate.learn.folds import write_folds
from nextstate.models.checkpoints import check_name
from nextstate.train.run import check_folder, read_record
from nextstate.train.settings import CptSettings
from nextstate.train.stages import check_installed, run_stage
from nextstate.train.world.turns import NothingToLearnError

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL, _FOLDS = "model", ".folds"
_MOST_TURNS = 2000


class WorldTraining:
    """Made before any work, to refuse what could not be trained."""

    def __init__(self, out: Path, model: ModelFlags, force: bool) -> None:
        if model.keys() - {"name"}:
            raise InputError("With --train, give only --model: the checkpoint to start from.")
        self._out, self._base = out, model.get("name", BASE)
        check_installed()
        check_name(self._base)
        check_folder(out / MODEL)
        self._has_old = bool((read_record(out / MODEL) or {}).get("finished"))
        if self._has_old and not force:
            raise InputError(f"{out / MODEL} holds a trained model. Replace it with --force.")

    def run(
        self, world: Path, logs: Sequence[Trajectory], data: Path | None, tools: Path | None
    ) -> list[str]:
        """Train, and name the model in the world file. Gives the findings."""
        if len(logs) < 2:
            return ["No model was trained: that takes two runs or more."]
        folder, folds = self._out / MODEL, self._out / _FOLDS
        if self._has_old:
            shutil.rmtree(folder)
        try:
            file, worlds = write_folds(logs, folds, data, tools)
            settings = CptSettings(
                data=file,
                world=list(map(str, worlds)),
                model=self._base,
                whole=True,
                queries=_MOST_TURNS,
                turn_weights=False,
            )
            record = run_stage("cpt", settings, folder, progress)
        except NothingToLearnError:
            shutil.rmtree(folder)
            return ["No model was trained: every held-out turn was answered without one."]
        finally:
            shutil.rmtree(folds, ignore_errors=True)
        add_to_world_file(world, f"model: {{name: {MODEL}}}\n")
        return [f"Trained {folder} for {record['steps']} steps on the turns that reach a model."]
