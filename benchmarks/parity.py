"""Qwen-AgentWorld's own script and prompts against nextstate, with a server that only listens.

    python benchmarks/parity.py path/to/Qwen-AgentWorld corpus/all.jsonl

A trajectory of each domain becomes a row with the published system prompt. The script's messages
for that row are compared with those of `eval infer`, and with the simulator's for the same turn.
Then the script, unchanged, scores `nextstate serve`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import nextstate
from nextstate.eval.rows import as_rows
from nextstate.predict.published import COPY
from nextstate.predict.system_prompt import definition
from tests.support.scripted import ScriptedServer
from tests.support.serving import serve_process

NAME = "Qwen/Qwen-AgentWorld-35B-A3B"


def row_of(trajectory, clone):
    """Its last turn, in the form that the published data has."""
    row = [*as_rows(trajectory)][-1]
    template = (clone / "prompts" / trajectory.domain / "system_prompt.txt").read_text()
    tools = "\n".join(map(definition, trajectory.context.tools))
    row["system_str"] = template.replace("{tool_definitions}", tools).replace(
        "{demonstrations}", ""
    )
    for n, turn in enumerate(trajectory.turns if trajectory.domain == "swe" else ()):
        quoted = turn.action | {"arguments": json.dumps(turn.action["arguments"])}
        old, new = (json.dumps(action, indent=2) for action in (turn.action, quoted))
        row["prompt"][n] = row["prompt"][n].replace(old, new)
    return row


def infer(program, row, url, name):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a_test.jsonl").write_text(json.dumps(row) + "\n")
        flags = ["--data-dir", folder, "--model-base-url", url, "--model-name", name]
        command = [sys.executable, *program, "infer", *flags, "--output-dir", f"{folder}/out"]
        subprocess.run(command, check=True, capture_output=True)
        return json.loads(Path(folder, "out", "predictions.jsonl").read_text())["gen"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("data", type=Path, nargs="+")
    args = parser.parse_args()
    os.environ[COPY], script = str(args.clone), [args.clone / "eval" / "eval.py"]
    runs = {t.domain: t for path in args.data for t in nextstate.read_trajectories(path)}
    with (
        ScriptedServer() as server,
        serve_process("--model", NAME, "--base-url", server.url) as (_, url),
    ):
        server.default = "Error: this is the model"
        for domain, run in runs.items():
            bare = run.context.model_copy(update={"description": "", "initial_state": ""})
            # A row has no starting files or output schemas, which we would tell the model of.
            tools = [{k: v for k, v in t.items() if k != "outputSchema"} for t in bare.tools]
            bare = bare.model_copy(update={"tools": tools})
            run = run.model_copy(update={"turns": run.turns[:3], "context": bare, "meta": {}})
            row = row_of(run, args.clone)
            for program in (script, ["-m", "nextstate", "eval"]):
                infer(program, row, server.url, NAME)
            with nextstate.World.load({"domain": domain}, model=NAME, base_url=server.url) as world:
                world.model_only().resume(run, len(run.turns) - 1).peek(run.turns[-1].action)
            theirs, *ours = (request["messages"] for request in server.requests[-3:])
            served = infer(script, row, f"{url}/v1", "auto")
            print(
                domain, "same messages:", [each == theirs for each in ours], "served:", bool(served)
            )
        prompt, commands = "root@3f2a:/app#", ["echo one > a", "echo two >> a", "tac a"]
        turns = [{"action": c, "observation": f"{prompt} {c}\n{prompt}"} for c in commands]
        context, asked = {"initial_observation": prompt}, len(server.requests)
        run = nextstate.Trajectory(id="t", domain="terminal", context=context, turns=turns)
        print(infer(script, row_of(run, args.clone), f"{url}/v1", "terminal"))
        print("model calls:", len(server.requests) - asked)
        server.shutdown()


if __name__ == "__main__":
    main()
