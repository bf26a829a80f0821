"""Command lines, run in the in-memory shell only. What follows a NUL is the model's answer."""

from dataclasses import replace

from nextstate.shell import hindsight, machine
from nextstate.shell.filesystem import Folder
from nextstate.shell.limits import OutOfTimeError
from nextstate.shell.oracle import Answer
from nextstate.shell.parser import is_unfinished
from tests.shell.harness import START, generate

SEEDS = [
    *(line.encode() for line in generate(150, seed=0, only="language")),
    *(line.encode() for line in generate(80, seed=0, only="files")),
    b"cat /etc/a; ls /var/lib\0x\ny/\n",
    b"cat > f <<EOF\n$(ls) ${x:-y}\nEOF\ngit clone a/b && cd b; make &\0done\n",
    b"ls -la\0total 0\ndrwxr-xr-x 2 root root 40 Jan  5 09:00 d\n",
    b"f() { :; }; alias l=ls; set -f -- a; umask 077; pushd src; cp -r lib x",
    b"sleep 2; timeout 1 env A=b bash -c 'read -a x; printenv A'; tar xf a; gcc -o a a.c\0",
]
_UNSEEN = machine.unseen()


def answered(before, line, answer="", tty=False):
    """The result, given the same answer to every question. None if it needs much time."""
    answers = {}
    try:
        while not isinstance(
            outcome := machine.run(before, line, answers, tty=tty, seconds=0.1), machine.Result
        ):
            assert outcome not in answers, "it asked the same again"
            answers[outcome] = Answer(answer, failed=":" in answer)
    except OutOfTimeError:
        return None
    outcome.output.encode("latin-1")
    check_names(outcome.machine.root)
    if outcome.stop == "limit":
        assert replace(outcome.machine, status=before.status) == before
    return outcome


def check_names(root):
    folders = [root]
    while folders:
        for name, entry in folders.pop().entries.items():
            assert name not in ("", ".", "..") and "/" not in name, name
            folders += [entry] * isinstance(entry, Folder)


def check_declined(line):
    """Whatever a function did before it proved to be beyond us is undone."""
    defined = answered(START, f"fuzzed() {{\n{line}\ntrap : 0\n}}")
    if not defined or set(defined.machine.functions) != {"fuzzed"}:
        return
    before = defined.machine
    try:
        question = machine.run(before, "fuzzed", seconds=0.1)
        if getattr(question, "command", "") != "fuzzed" or question.words != ("fuzzed",):
            return
        result = machine.run(before, "fuzzed", {question: Answer("said\n", False)}, seconds=0.1)
    except OutOfTimeError:
        return
    if isinstance(result, machine.Result) and result.output.endswith("said\n"):
        after = result.machine
        assert result.output == "said\n"
        assert all(v.unknown or v == before.variables.get(k) for k, v in after.variables.items())
        for name in ("cwd", "functions", "options", "aliases", "folders", "arguments"):
            assert getattr(after, name) == getattr(before, name), name
        assert after.umask == before.umask
        fs = after.filesystem()  # the model's run may have added names, and nothing else
        fs.learn("/app", replace(fs.entry("/app"), complete=True))
        assert fs.root == before.root


def check(data):
    line, _, answer = data.decode("latin-1").partition("\0")
    is_unfinished(line)
    tty = len(data) % 2 == 1
    if answered(START, line, answer, tty) is None:
        return
    if answer:
        check_names(hindsight.observe(_UNSEEN, line, answer, ":" in answer, tty).root)
    else:
        check_declined(line)
