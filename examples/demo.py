"""A shop learned from a log, with no model, and then a terminal on the embedded starter model.

python examples/demo.py [MODEL]
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import nextstate

SHOP = Path(os.path.relpath(Path(nextstate.__file__).parent / "samples/shop"))
CALLS = [
    ("An order that no chat in the log cancelled", "get_order", "A1001"),
    ("A write", "cancel_order", "A1001"),
    ("A read that reflects it", "get_order", "A1001"),
    ("A write that the backend refuses", "cancel_order", "A1001"),
    ("An unknown id", "get_order", "A9999"),
]
COMMANDS = [
    "printf 'pear\\napple\\npear\\n' | sort | uniq -c",
    "cat /etc/hostname",  # unknown, so the model invents it
    "wc -c /etc/hostname",  # and from then on it is known
]


def show(env, action):
    started = time.perf_counter()
    observation = env.step(action)
    milliseconds = (time.perf_counter() - started) * 1000
    sure = f", confidence {observation.confidence:.2f}" if observation.confidence else ""
    print(observation.text)
    print(f"    [{observation.source}{sure}, {milliseconds:,.1f} ms]\n", flush=True)


def learned_shop(out):
    command = ["learn", f"{SHOP}/log.jsonl", "--data", f"{SHOP}/data.json", "--out", str(out)]
    print(f"$ nextstate {' '.join(command)}\n", flush=True)
    if status := subprocess.run([sys.executable, "-m", "nextstate", *command]).returncode:
        sys.exit(status)
    print("\nThe learned shop. No model answers here.\n")
    with nextstate.World.load(out / "world.yaml") as shop, shop.episode(seed=0) as env:
        for title, tool, order in CALLS:
            print(f"# {title}\n> {tool} order_id={order}")
            show(env, {"name": tool, "arguments": {"order_id": order}})


def terminal(model=None):
    print("A terminal. Nothing runs on this machine: `state` is computed, `model` is predicted.\n")
    with nextstate.World.load("terminal", model=model) as world, world.episode(seed=0) as env:
        for command in COMMANDS:
            show(env, command)


if __name__ == "__main__":
    learned_shop(Path("runs/shop"))
    terminal(*sys.argv[1:])
