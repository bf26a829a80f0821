"""A terminal episode, and a tool episode with an injected fault, on the embedded starter model."""

import time

import nextstate

COMMANDS = [
    "printf 'pear\\napple\\npear\\n' > fruit.txt",
    "sort fruit.txt | uniq -c",
    "pip install requests",
    "cat /etc/hostname",  # unknown, so the model invents it
    "wc -c /etc/hostname",  # and from then on it is known
    "cat missing.txt",
]


def show(env, action):
    started = time.perf_counter()
    observation = env.step(action)
    milliseconds = (time.perf_counter() - started) * 1000
    if isinstance(action, dict):
        print(f"> {action['name']} {action['arguments']}")
    print(observation.text)
    print(f"    [{observation.source}, {milliseconds:,.1f} ms]\n", flush=True)


def main():
    with nextstate.World.load("terminal") as terminal, nextstate.World.load("mcp") as shop:
        print(
            "A terminal. Nothing runs on this machine: `state` is computed, `model` is predicted.\n"
        )
        with terminal.episode(seed=0) as env:
            for command in COMMANDS:
                show(env, command)

        print("A shop's tools. The first get_order is made to time out.\n")
        faults = [{"tool": "get_order", "kind": "timeout", "nth": 1}]
        with shop.episode(seed=0, faults=faults) as env:
            show(env, {"name": "get_order", "arguments": {"order_id": "A100"}})
            show(env, {"name": "get_order", "arguments": {"order_id": "A100"}})
            show(env, {"name": "place_order", "arguments": {"product_id": "lamp-1"}})


if __name__ == "__main__":
    main()
