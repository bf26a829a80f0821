"""Following a page of the manual as a reader would, block by block.

    python -m tests.support.manual docs/tutorials/train-a-model.md FOLDER

In a `console` block, the lines after a `$` command must be among its output, in that order, and
`...` stands for any text. A command may fail only if an `error:` line is shown. A block whose first
line is a comment with a file's name is saved as that file. Other Python is run, and the `text`
block after it is its output.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import httpx2

BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")


def steps(text):
    """Each as a command line, and the output that is shown for it."""
    blocks = BLOCK.findall(text)
    while blocks:
        kind, body = blocks.pop(0)
        if named := re.match(r"# ([\w/]+\.(py|yaml))\n", body):
            yield f"printf %s {shlex.quote(body)} > {named[1]}", ""
        elif kind == "python":
            shown = blocks.pop(0)[1] if blocks and blocks[0][0] == "text" else ""
            yield f"python -c {shlex.quote(body)}", shown
        elif kind == "console":
            for part in re.split(r"(?m)^\$ ", body)[1:]:
                command, _, shown = re.sub(r"\\\n *", "", part).partition("\n")
                yield command, shown
        else:
            assert kind == "sh", f"nothing runs this block:\n{body}"
            yield from ((line, "") for line in re.sub(r"\\\n *", "", body).splitlines())


def run(command, shown, folder, programs=Path(sys.executable).parent, **variables):
    env = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"} | variables
    options = {"cwd": folder, "env": env, "text": True, "shell": True}
    options |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    if command.startswith("nextstate serve"):
        return _visit(command, options)
    typed = "".join(re.findall(r"(?m)^> (.*\n)", shown))
    done = subprocess.run(command, input=typed, timeout=1200, **options)
    assert bool(done.returncode) == ("\nerror: " in f"\n{shown}"), f"{command}\n{done.stdout}"
    said = iter(done.stdout.splitlines())
    for line in (each for each in shown.splitlines() if each.strip(". ") and each[:2] != "> "):
        untimed = re.sub(r", [\d.]+ s\]$", "]", line)  # `play` shows times only at a prompt
        pattern = ".*".join(map(re.escape, untimed.split("...")))
        assert any(re.fullmatch(pattern, each) for each in said), f"{line}\nnot in\n{done.stdout}"
    return done.stdout


def _visit(command, options):
    with subprocess.Popen(f"exec {command} --port 0", **options) as server:
        try:
            line = next(line for line in server.stdout if line.startswith("Serving"))
            assert "<title>" in httpx2.get(line.split()[-1]).text
        finally:
            server.terminate()
    return line


if __name__ == "__main__":
    for command, shown in steps(Path(sys.argv[1]).read_text(encoding="utf-8")):
        print(f"$ {command}\n{run(command, shown, sys.argv[2])}", flush=True)
