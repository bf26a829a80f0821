"""Observation tokens learned a second: `train cpt` beside TRL's SFTTrainer.

    python benchmarks/cpt_speed.py runs/shell/cpt.jsonl

Both train every weight, in bf16 if the CPU has it, with no gradient checkpointing, for one pass
over the same token sequences with the same loss mask. TRL takes them one at a time, so it computes
no padding, and makes no more optimiser steps. Each has a process of its own. Start-up and saving
are not timed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import nextstate

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LENGTH = 1024
PACK = 2048


def baseline(data, steps, out):
    import datasets
    import transformers
    from trl import SFTConfig, SFTTrainer

    from nextstate.models.checkpoints import fetch
    from nextstate.models.weights import has_fast_bf16
    from nextstate.train.settings import CptSettings
    from nextstate.train.world.cpt import sequences
    from nextstate.train.world.student import Student

    settings = CptSettings(data=data, model=MODEL, max_length=LENGTH)
    student, rows = Student(settings), []
    for tree in sequences(settings, student):
        [branch] = tree.branches
        labels = [n if kept else -100 for n, kept in zip(branch.ids, branch.in_loss, strict=True)]
        ids = [*tree.prefix, *branch.ids]
        rows.append({"input_ids": ids, "labels": [-100] * len(tree.prefix) + labels})
    times = []

    class Clock(transformers.TrainerCallback):
        def on_train_begin(self, *_, **__):
            times.append(time.monotonic())

        on_step_end = on_train_begin

    config = SFTConfig(
        out,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=-(-len(rows) // steps),
        num_train_epochs=1,
        bf16=has_fast_bf16(),
        activation_checkpointing=False,
        use_cpu=True,
        max_length=LENGTH,
        save_strategy="no",
        report_to="none",
        dataset_kwargs={"skip_prepare_dataset": True},
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(fetch(MODEL), dtype="float32")
    dataset = datasets.Dataset.from_list(rows)
    SFTTrainer(
        model, config, train_dataset=dataset, processing_class=student.tokenizer, callbacks=[Clock]
    ).train()
    return sum(n != -100 for row in rows for n in row["labels"]), times[-1] - times[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trajectories", type=int, default=16)
    args = parser.parse_args()
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "data.jsonl"), Path(folder, "ours")
        chosen = islice(nextstate.read_trajectories(args.data), args.trajectories)
        nextstate.write_trajectories(data, chosen)
        command = [sys.executable, "-m", "nextstate", "train", "cpt", data, "--model", MODEL]
        command += ["--out", out, f"--max-length={LENGTH}", f"--pack-length={PACK}"]
        subprocess.run(command, check=True, stdout=sys.stderr)
        record = json.loads((out / "training.json").read_text())
        tokens, seconds = baseline(data, record["steps"], folder)
    assert tokens == record["data"]["tokens_in_loss"]
    ours, theirs = tokens / record["seconds"], tokens / seconds
    print(f"{tokens} observation tokens among {record['data']['tokens']}")
    print(f"nextstate {ours:.1f} a second, SFTTrainer {theirs:.1f}: {ours / theirs:.2f} times")


if __name__ == "__main__":
    main()
