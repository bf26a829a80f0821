"""Model-answered steps a second: nextstate beside the plain Transformers `generate` loop.

    python benchmarks/steps.py

Both replay ten-turn terminal episodes that start from a prompt of about 1,000 tokens: the same
model predicts each turn greedily from the true turns before it. The baseline is sent the very
prompts that nextstate built. Loading is not timed; reading the first prompt is.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, StopStringCriteria

import nextstate

PROMPT = "root@sandbox:/app#"
SERVICES = ["billing", "search", "mailer", "gateway", "reports", "accounts", "images", "ledger"]
STATE = "\n".join(
    f"/app/{name} holds the {name} service: main.py, config.yaml and a tests folder. "
    f"It listens on port {8000 + index} and writes its log to /var/log/{name}.log. It was last "
    "released from the main branch on a Monday, and all of its tests passed at that time."
    for index, name in enumerate(SERVICES)
)


def episode(name):
    outputs = {
        f"mkdir {name}/build": "",
        "pwd": "/app\n",
        f"echo ready > {name}/build/status": "",
        f"cat {name}/build/status": "ready\n",
        f"ls {name}": "build  config.yaml  main.py  tests\n",
        f"wc -l {name}/build/status": f"1 {name}/build/status\n",
        f"cp {name}/build/status /tmp/status": "",
        "python3 --version": "Python 3.11.2\n",
        f"rm -r {name}/build": "",
        f"cat {name}/build/log": f"cat: {name}/build/log: No such file or directory\n",
    }
    return [
        nextstate.Turn(action=command, observation=f"{PROMPT} {command}\n{output}{PROMPT}")
        for command, output in outputs.items()
    ]


def timed(work, *arguments):
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def run_nextstate(model, episodes, calls):
    """Each step's seconds, and its observation."""
    settings = {"model": model, "temperature": 0, "state": False}
    with nextstate.World.load("swe", **settings) as warm:
        warm.episode(seed=0).step("true")
        world = nextstate.World.load("terminal", initial_state=STATE, record=calls, **settings)
        for name in SERVICES[:episodes]:
            env = world.episode(seed=0)
            for turn in episode(name):
                yield timed(env.peek, turn.action)
                env.observe(turn)


def run_transformers(name, requests):
    """Each step's seconds, and how many tokens it wrote."""
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    stop = StopStringCriteria(tokenizer, requests[0]["stop"])
    model.generate(**tokenizer("Warm up.", return_tensors="pt"), max_new_tokens=4)

    def step(request):
        prompt = tokenizer.apply_chat_template(
            request["messages"], tokenize=False, add_generation_prompt=True
        )
        inputs = tokenizer(prompt + request["prefill"], return_tensors="pt")
        limits = {"max_new_tokens": request["max_tokens"], "stopping_criteria": [stop]}
        return (
            model.generate(**inputs, **limits, do_sample=False).numel() - inputs.input_ids.numel()
        )

    return [timed(step, request) for request in requests]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--episodes", type=int, default=2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "calls.jsonl"
        ours, observations = zip(*run_nextstate(args.model, args.episodes, path), strict=True)
        calls = [json.loads(line) for line in path.read_text().splitlines()]
    # nextstate pays for its retries; the baseline makes one call a step, usable or not.
    firsts = [call["request"] for call in calls if not call["request"].get("heat")]
    assert len(firsts) == len(ours), "a step was answered from the recording"
    theirs, tokens = zip(*run_transformers(args.model, firsts), strict=True)
    usage = [call["completion"] for call in calls]
    cached = sum(u["cached_tokens"] for u in usage) / sum(u["prompt_tokens"] for u in usage)
    written, steps = sum(u["completion_tokens"] for u in usage), len(ours)
    print(f"{steps} steps, {len(calls) - steps} retries; first prompt: {usage[0]['prompt_tokens']}")
    print(f"nextstate:    {steps / sum(ours):.2f} steps/s, {written} tokens, {cached:.0%} cached")
    print(f"Transformers: {steps / sum(theirs):.2f} steps/s, {sum(tokens)} tokens")
    print(f"ratio: {sum(theirs) / sum(ours):.1f}")
    metas = [observation.meta for observation in observations]
    short = [
        n for n, m in enumerate(metas) if "attempts" not in m and m["tokens"]["completion"] <= 30
    ]
    ratio = sum(theirs[n] for n in short) / sum(ours[n] for n in short)
    print(f"on the {len(short)} steps answered at once in up to 30 tokens: {ratio:.1f}")


if __name__ == "__main__":
    main()
