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
from transformers import AutoModelForCausalLM, AutoTokenizer

import nextstate

PROMPT = "root@sandbox:/app#"
SERVICES = ["billing", "search", "mailer", "gateway", "reports", "accounts", "images", "ledger"]
STATE = "\n".join(
    f"/app/{name} holds the {name} service: main.py, config.yaml and a tests folder. "
    f"It listens on port {8000 + index} and writes its log to /var/log/{name}.log. It was last "
    "released from the main branch, and its tests passed then."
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


def run_nextstate(model, episodes, calls):
    settings = {"model": model, "temperature": 0, "state": False}
    with nextstate.World.load("swe", **settings) as warm:
        warm.episode(seed=0).step("true")
        world = nextstate.World.load("terminal", initial_state=STATE, record=calls, **settings)
        steps, started = [], time.perf_counter()
        for name in SERVICES[:episodes]:
            env = world.episode(seed=0)
            for turn in episode(name):
                steps.append(env.peek(turn.action))
                env.observe(turn)
        return time.perf_counter() - started, steps


def run_transformers(name, requests):
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    model.generate(**tokenizer("Warm up.", return_tensors="pt"), max_new_tokens=4)
    texts, tokens, started = [], 0, time.perf_counter()
    for request in requests:
        prompt = tokenizer.apply_chat_template(
            request["messages"], tokenize=False, add_generation_prompt=True
        )
        inputs = tokenizer(prompt + request["prefill"], return_tensors="pt")
        output = model.generate(
            **inputs,
            max_new_tokens=request["max_tokens"],
            do_sample=False,
            stop_strings=request["stop"],
            tokenizer=tokenizer,
        )
        new = output[0, inputs.input_ids.shape[1] :]
        texts.append(tokenizer.decode(new, skip_special_tokens=True).partition(request["stop"])[0])
        tokens += len(new)
    return time.perf_counter() - started, texts, tokens


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--episodes", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "calls.jsonl"
        ours, steps = run_nextstate(args.model, args.episodes, path)
        calls = [json.loads(line) for line in path.read_text().splitlines()]
    # nextstate pays for its retries; the baseline makes one call a step.
    firsts = [call for call in calls if not call["request"].get("heat")]
    assert len(firsts) == len(steps), "a step was answered from the recording"
    theirs, texts, tokens = run_transformers(args.model, [call["request"] for call in firsts])
    usage = [call["completion"] for call in calls]
    same = sum(call["completion"]["text"] == text for call, text in zip(firsts, texts, strict=True))
    cached = sum(u["cached_tokens"] for u in usage) / sum(u["prompt_tokens"] for u in usage)
    written = sum(u["completion_tokens"] for u in usage)
    print(f"{len(steps)} steps; the first prompt has {usage[0]['prompt_tokens']} tokens")
    print(f"nextstate:    {len(steps) / ours:.2f} steps/s, {written} tokens, {cached:.0%} cached")
    print(f"Transformers: {len(steps) / theirs:.2f} steps/s, {tokens} tokens")
    print(f"ratio: {theirs / ours:.1f}; the same text in {same} steps")


if __name__ == "__main__":
    main()
