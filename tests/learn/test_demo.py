"""The part of `make demo` that needs no model, and the log that it learns from."""

import json
import re
import runpy
import subprocess
import sys

from nextstate.cli.sample import SAMPLES
from tests.support.helpers import ROOT

SHOP = SAMPLES / "shop"


def test_the_demo_learns_a_shop_that_answers_as_the_real_one(tmp_path, capfd):
    demo = runpy.run_path(ROOT / "examples" / "demo.py")
    demo["learned_shop"](tmp_path / "shop")
    out = capfd.readouterr().out
    answers = re.findall(r"(?m)^(.*)\n    \[learned, confidence 0\.9", out)
    real = runpy.run_path(ROOT / "examples/shop/backend.py")["Shop"](
        json.loads((SHOP / "data.json").read_text())
    )
    assert answers == [real.call(tool, {"order_id": order}) for _, tool, order in demo["CALLS"]]
    assert "pending" in answers[0] and "cancelled" in answers[2] and "not found" in answers[4]
    assert r"\"order_id\": \"A1001\"}" not in (SHOP / "log.jsonl").read_text()


def test_the_bundled_files_are_what_the_generator_writes(tmp_path):
    subprocess.run([sys.executable, ROOT / "examples/shop/make_log.py", tmp_path], check=True)
    for name in ("log.jsonl", "data.json"):
        assert (tmp_path / name).read_bytes() == (SHOP / name).read_bytes()
