"""docs/rules.md describes the language of rules, so it must keep up with the code."""

import json
import re
import runpy

from nextstate.cli.sample import SAMPLES
from nextstate.sources.learned.functions import FUNCTIONS
from tests.support.helpers import ROOT, call

MANUAL = (ROOT / "docs" / "rules.md").read_text(encoding="utf-8")


def test_every_function_is_described():
    assert FUNCTIONS.keys() - set(re.findall(r"`(\w+)[`(:]", MANUAL)) == set()


def test_the_example_rules_cancel_as_the_real_shop_does(load, tmp_path):
    (tmp_path / "rules.yaml").write_text(re.search(r"(?s)```yaml\n(format.*?)```", MANUAL)[1])
    data = json.loads((SAMPLES / "shop/data.json").read_text())
    env = load({"domain": "mcp", "rules": str(tmp_path / "rules.yaml"), "data": data}).episode()
    real = runpy.run_path(ROOT / "examples/shop/backend.py")["Shop"](data)
    for order in ("A1001", "A1001", "A9999"):
        seen = env.step(call("cancel_order", order_id=order))
        assert (seen.source, seen.text) == (
            "learned",
            real.call("cancel_order", {"order_id": order}),
        )
