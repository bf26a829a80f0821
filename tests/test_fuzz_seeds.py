"""The fuzzer's targets keep working between its runs."""

import importlib
from pathlib import Path

import pytest

TARGETS = sorted(file.stem for file in Path(__file__).with_name("fuzz").glob("[!_]*.py"))


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_finds_no_fault_in_its_seeds(name):
    target = importlib.import_module(f"tests.fuzz.{name}")
    assert target.SEEDS
    for seed in target.SEEDS:
        target.check(seed)
