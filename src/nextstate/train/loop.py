"""The training loop of every stage, with its log, its checkpoints and exact resume."""

import ctypes
import logging
import math
import pickle
import platform
import random
import re
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object
from torch.distributed import checkpoint as shards
from torch.distributed.checkpoint import state_dict

from nextstate.core.errors import ModelError
from nextstate.train import packing
from nextstate.train.attention import log_probabilities
from nextstate.train.card import plot_curves, write_card
from nextstate.train.learner import Learner
from nextstate.train.run import RunFolder
from nextstate.train.settings import PackingSettings

log = logging.getLogger("nextstate")
Metrics = dict[str, float]
warnings.filterwarnings("ignore", "torch.distributed is disabled")  # at a checkpoint of one process


@dataclass(frozen=True)
class LossBatch:
    trees: list[packing.PrefixTree]
    loss: Callable[[torch.Tensor], torch.Tensor]
    """From the log-probabilities of the tokens that are in the loss."""
    temperature: float = 1.0


_NOTHING = LossBatch(
    [packing.PrefixTree((0,), [packing.Tokens.of([0], True)])], lambda p: 0 * p.sum()
)


def fit(
    run: RunFolder,
    learner: Learner,
    steps: int,
    batches_of: Callable[[int], tuple[list[LossBatch], Metrics]],
    *,
    score: Callable[[int], Metrics] = lambda step: {},
    save_steps: int | None = None,
) -> None:
    """Steps count from 1. `score` is called after each, and with 0 before the first."""
    accelerator, (latest, done) = learner.accelerator, run.latest()
    optimizer = learner.prepare(latest)
    model, peak = learner.model, run.record["learning_rate"]
    if accelerator.device.type == "cpu" and platform.libc_ver()[0] == "glibc":
        # glibc would give each large tensor back to the kernel, and fault it in again next step.
        ctypes.CDLL(None).mallopt(-1, -1)  # M_TRIM_THRESHOLD
        ctypes.CDLL(None).mallopt(-4, 0)  # M_MMAP_MAX
    if latest is not None:
        _restore(latest, model, optimizer)
    history = run.start_log(done)
    if not done and (first := score(0)):
        run.log({"step": 0, **first, "seconds": 0})
    started = time.monotonic() - (history[-1]["seconds"] if history else 0)
    with run.progress("Training", steps - done) as advance:
        for step in range(done + 1, steps + 1):
            torch.manual_seed(hash((run.settings.seed, step, accelerator.process_index)))
            batches, metrics = batches_of(step)
            rate = peak * min(step / math.ceil(steps / 20), (steps - step + 1) / (0.95 * steps), 1)
            optimizer.param_groups[0]["lr"] = rate
            metrics |= _update(learner, optimizer, batches) | score(step)
            if math.isnan(metrics["loss"]):
                raise ModelError(f"The loss is NaN at step {step}. Lower --learning-rate.")
            seconds = round(time.monotonic() - started, 1)
            run.log({"step": step, **metrics, "learning_rate": rate, "seconds": seconds})
            advance()
            if step % math.ceil(steps / 20) == 0 and accelerator.is_main_process:
                key = "reward" if "reward" in metrics else "loss"
                log.info("step %d of %d: %s %.3f", step, steps, key, metrics[key])
            if step % (save_steps or run.settings.save_steps) == 0 and step < steps:
                learner.save(folder := run.checkpoint(step))
                state = state_dict.get_optimizer_state_dict(model, optimizer)
                shards.save(state, checkpoint_id=folder / "optimizer")  # type: ignore[attr-defined]
                if accelerator.is_main_process:
                    run.saved(step)
                    plot_curves(run.out / "curves.png", history)
    learner.save(run.final)
    if accelerator.is_main_process:
        run.publish(steps=steps, seconds=history[-1]["seconds"])
        plot_curves(run.out / "curves.png", history)
        write_card(run.out, run.record)
        run.finish()
    accelerator.wait_for_everyone()
    accelerator.end_training()


def _update(learner: Learner, optimizer: Any, batches: list[LossBatch]) -> Metrics:
    """One step of the optimiser. Every process has to make as many passes as the busiest."""
    accelerator, model, total = learner.accelerator, learner.model.train(), 0.0
    if not (passes := max(gather_object([len(batches)]))):
        return {"loss": total}
    for number, batch in enumerate([*batches, *[_NOTHING] * (passes - len(batches))], 1):
        # Under FSDP, a pass that does not share its gradients keeps all of them in memory.
        shares = number == passes or learner.is_sharded
        with nullcontext() if shares else accelerator.no_sync(model):
            logps, balancing = log_probabilities(model, batch.trees, batch.temperature)
            loss = batch.loss(logps)
            accelerator.backward(loss + balancing * learner.balancing / passes)
        total += loss.item()
    norm = accelerator.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    return {"loss": total, "grad_norm": norm.item()}


def _restore(checkpoint: Path, model: Any, optimizer: Any) -> None:
    if (file := checkpoint / "optimizer.pt").exists():  # as Transformers' Trainer saved it
        names = [name for name, weight in model.named_parameters() if weight.requires_grad]
        theirs = sorted(range(len(names)), key=lambda n: bool(re.search("bias|norm", names[n])))
        state = {theirs[n]: moments for n, moments in torch.load(file)["state"].items()}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        return
    saved = state_dict.get_optimizer_state_dict(model, optimizer)
    shards.load(saved, checkpoint_id=checkpoint / "optimizer")  # type: ignore[attr-defined]
    state_dict.set_optimizer_state_dict(model, optimizer, saved)


def fit_sequences(run: RunFolder, learner: Learner, trees: Iterable[packing.PrefixTree]) -> None:
    """Next-token training. The rows wait on disk, so that they need not fit in memory."""
    settings, accelerator = run.settings, learner.accelerator
    assert isinstance(settings, PackingSettings)
    with tempfile.TemporaryFile(dir=run.out) as file:
        places, tokens, in_loss = [], 0, 0
        for row in packing.packed(trees, learner.pack_length(settings.pack_length)):
            places.append(file.tell())
            pickle.dump(row, file)
            tokens, in_loss = tokens + sum(map(len, row)), in_loss + packing.count_in_loss(row)
        run.note(data={"batches": len(places), "tokens": tokens, "tokens_in_loss": in_loss})
        steps, share = schedule(run, learner, places, 1)

        def batches_of(step: int) -> tuple[list[LossBatch], Metrics]:
            rows = []
            for place in share(step):
                file.seek(place)
                rows.append(pickle.load(file))
            loss = partial(_mean_loss, sum(map(packing.count_in_loss, rows)))
            taken = step * settings.accumulation * accelerator.num_processes
            return [LossBatch(row, loss) for row in rows], {"epoch": taken / len(places)}

        fit(run, learner, settings.max_steps or steps, batches_of)


def _mean_loss(count: int, logps: torch.Tensor) -> torch.Tensor:
    return -logps.sum() / count


def schedule(
    run: RunFolder, learner: Learner, items: list[Any], batch: int
) -> tuple[int, Callable[[int], list[Any]]]:
    """The steps that `--epochs` take, and this process's items in a step. Each pass is shuffled."""
    settings, accelerator = run.settings, learner.accelerator
    own, orders = batch * settings.accumulation, dict[int, list[Any]]()

    def item(number: int) -> Any:
        epoch, place = divmod(number, len(items))
        if epoch not in orders:
            orders[epoch] = random.Random(f"{settings.seed}:{epoch}").sample(items, len(items))
        return orders[epoch][place]

    def share(step: int) -> list[Any]:
        first = ((step - 1) * accelerator.num_processes + accelerator.process_index) * own
        return [item(number) for number in range(first, first + own)]

    epochs = getattr(settings, "epochs", 1)
    return math.ceil(epochs * len(items) / own / accelerator.num_processes), share
