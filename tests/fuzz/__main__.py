"""Coverage-guided fuzzing, with Atheris: `python -m tests.fuzz shell -max_total_time=60`.

A target is a module here with `SEEDS`, a list of inputs to start from, and `check(data)`, which
raises if those bytes show a fault. What follows its name is for libFuzzer.
"""

import importlib
import logging
import sys
from pathlib import Path

import atheris

name, *flags = sys.argv[1:]
logging.disable()
with atheris.instrument_imports(include=["nextstate"]):
    target = importlib.import_module(f"tests.fuzz.{name}")
corpus = Path("runs/fuzz", name)
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(target.SEEDS):
    (corpus / f"seed-{number}").write_bytes(seed)
limits = ["-timeout=10", "-max_len=2048", f"-artifact_prefix={corpus}-"]
atheris.Setup([name, *limits, *flags, str(corpus)], target.check)
atheris.Fuzz()
