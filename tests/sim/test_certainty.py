"""An answer is no surer than what it rests on."""

import math

import pytest

from nextstate import Trajectory, Turn
from nextstate.shell import limits
from tests.shell import writing_programs
from tests.support.helpers import call, need_program
from tests.support.sandboxes import need_sandbox
from tests.support.scripted import Say, tagged

PLAYED = "import time\nprint(1)\n"
FILES = {"a.txt": "old\n", "b.txt": "other\n", "d/c.txt": "deep\n", "p.py": PLAYED}
TEST = "from lib import f\n\ndef test_f():\n    assert f() == 1\n"


@pytest.fixture
def env(load, server):
    server.default = ""
    return load("swe").episode(files=FILES)


def read(env, command):
    observation = env.peek(command)
    return observation.text, observation.source, observation.confidence


def test_no_answer_at_confidence_1_differs_from_the_real_one():
    need_sandbox()
    for program in ("node", "perl", "make", "patch"):
        need_program(f"/usr/bin/{program}")
    tally = writing_programs.compare(writing_programs.generate(120, seed=0), seed=0)
    assert (tally.wrong, tally.doubted_needlessly) == ([], [])
    assert tally.certain > tally.answers / 4


@pytest.mark.parametrize(
    "command",
    [
        "python3 -c \"import time; p = 'a.txt'; open(p, 'w')\"",
        "python3 -c \"import os, time; n = 'a'; os.remove(os.path.join('.', f'{n}.txt'))\"",
        'python3 -c "import sys, pathlib, time; pathlib.Path(sys.argv[1]).unlink()" a.txt',
        "nice -n 3 nohup rm a.txt",
        "time sed -i s/o/n/ a.txt",
        "bash -xc 'echo new > a.txt'",
        "gzip a.txt",
    ],
)
def test_a_bounded_program_loses_only_what_it_names(env, command):
    env.step(command)
    assert env.peek("cat a.txt").source == "model"
    assert read(env, "cat b.txt") == ("other\n", "state", 1)


@pytest.mark.parametrize(
    "command",
    [
        "python3 -c \"import time; n = ['a', '.txt']; open(''.join(n), 'w')\"",
        "node -e \"const n = 'a'; require('fs').unlinkSync(n + '.txt')\"",
        'perl -e \'my $n = "a"; unlink "$n.txt"\'',
        "ruby -e \"File.delete('a.txt')\"",
        "printf -- '--- a/a.txt\\n+++ b/a.txt\\n' | patch -p1",
        "bash -xc 'f=a; rm $f.txt'",
        "echo a.txt | nice xargs rm",
        "uv run python -c \"open('a.txt', 'w')\"",
    ],
)
def test_a_name_is_lost_however_it_is_built(env, command):
    env.step(command)
    assert env.peek("cat a.txt").source == "model"
    assert read(env, "cat b.txt") == ("other\n", "state", None)


@pytest.mark.parametrize("command", ["frob", "git switch x", "git pull", "tar xf /tmp/t", "make"])
def test_an_unbounded_program_leaves_a_best_guess(env, server, command):
    env.step("echo far > /tmp/far")
    server.says("fatal: it failed")
    env.step(command)
    assert read(env, "cat a.txt /tmp/far") == ("old\nfar\n", "state", None)
    for line in ("test -e a.txt", "ls d", "stat -c %a a.txt", call("read_file", path="a.txt")):
        observation = env.peek(line)
        assert observation.confidence is None and "exit_code" not in observation.meta
    env.step("echo mine > a.txt; mkdir -p d; echo too > d/c.txt")
    env.step(call("write_file", path="e/f", content="three\n"))
    assert read(env, "cat a.txt d/c.txt e/f") == ("mine\ntoo\nthree\n", "state", 1)
    assert env.step("echo hi").meta == {"exit_code": 0}


@pytest.mark.parametrize(
    "command",
    [
        "python3 p.py",
        "pytest -q",
        "python -m pytest -x test_f.py::test_f 2>&1 | tail -3",
        "git init && git add -A && git commit -m x && git checkout -b y",
        "pip install requests",
        "ruby -e 'puts 1'",
        "python3 -c 'class P:\n def move(self, x): print(getattr(self, \"y\", x))\nP().move(1)'",
    ],
)
def test_edits_stay_certain_after_a_program_that_does_not_write(env, command):
    env.step(call("write_file", path="test_f.py", content=TEST))
    env.step(f"echo 'def f(): return 1' > lib.py && {command}; echo later > a.txt")
    env.step("mkdir new; echo made > new/n; rm -rf *.log __pycache__")
    assert read(env, "cat lib.py a.txt new/n") == ("def f(): return 1\nlater\nmade\n", "state", 1)


def test_tests_that_may_write_leave_the_edits_readable(env):
    code = "def f(): return open('a.txt', 'w')\n"
    env.step(call("write_file", path="test_f.py", content=TEST))
    env.step(call("write_file", path="lib.py", content=code))
    env.step("pytest")
    assert read(env, "cat a.txt") == ("old\n", "state", None)
    assert read(env, "cat lib.py")[0] == code


@pytest.mark.parametrize(
    ("first", "then"),
    [
        ("python3 p.py > g; cp g h; mv h i; sed -i s/1/2/ i", "cat i"),
        ("python3 p.py | grep none > g", "wc -c g"),
        ("x=$(python3 p.py)", "echo $x"),
        ("python3 p.py", "echo $?"),
        ("python3 p.py && echo x > g", "cat g"),
        ("python3 p.py || echo x > g", "cat g"),
        ("python3 p.py || rm a.txt", "cat a.txt"),
        ("python3 p.py && cd d", "pwd"),
        ("python3 p.py && cd d; echo x > a.txt", "cat /app/a.txt"),
        ("python3 p.py || exit; x=1", "echo $x"),
        ("cat /etc/hosts", "cat /etc/hosts"),
        ("ls /opt", "ls /opt"),
        ("cat --frob a.txt", "cat --frob a.txt"),
        ("frob &\necho x > a.txt", "cat a.txt"),
        ("set -x", "echo hi"),
    ],
)
def test_a_guess_is_read_back_as_a_guess(env, server, first, then):
    server.default = "1"
    env.step(first)
    assert read(env, then)[1:] == ("state", None)


def test_a_guess_keeps_its_measured_confidence(load, server):
    text = tagged("41")
    server.default = Say(text, logprobs=[{"token": text, "logprob": math.log(0.5)}])
    env = load("swe", confidence="tokens").episode(files=FILES)
    assert env.step("python3 p.py > g").confidence == pytest.approx(0.5)
    assert read(env, "cat a.txt g") == ("old\n41\n", "state", pytest.approx(0.5))
    assert read(env, "ls") == ("a.txt\nb.txt\nd\ng\np.py\n", "state", 1)


def test_the_model_is_not_told_that_a_guess_is_exact(env, server):
    env.step("frob; echo new > b.txt")
    env.step("frob a.txt b.txt")
    assert "a.txt probably holds:" in server.prompt() and "b.txt holds exactly:" in server.prompt()


def test_a_tool_of_the_users_own_may_write(load):
    names = ("bash", "deploy", "think")
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in names]
    env = load("swe", tools=tools).episode(files=FILES)
    env.step(call("think"))
    assert env.step("cat a.txt").confidence == 1
    env.step(call("deploy"))
    assert read(env, "cat a.txt") == ("old\n", "state", None)


@pytest.mark.parametrize(
    ("typed", "confidence"), [("print(1)", 1), ("import os; os.system(input())", None)]
)
def test_a_prompt_may_write(load, server, typed, confidence):
    env = load("terminal").episode(files=FILES)
    server.says(">>> ", ">>> ", "root@sandbox:/app#")
    for line in ("python3", typed, "exit()"):
        env.step(line)
    assert env.step("cat a.txt").confidence == confidence


@pytest.mark.parametrize(
    ("text", "fields", "confidence"),
    [
        ("a\n", {}, 1),
        ("a\n", {"source": "model"}, None),
        ("a\n", {"source": "model", "confidence": 0.4}, 0.4),
        ("key=[MASKED-1a2b]\n", {}, None),
    ],
)
def test_a_resumed_turn_is_as_sure_as_it_was(load, text, fields, confidence):
    turn = Turn(action=call("bash", command="cat /r/f"), observation=text, **fields)
    env = load("swe").resume(Trajectory(id="r", domain="swe", turns=[turn]))
    assert read(env, "cat /r/f") == (text, "state", confidence)
    assert read(env, "wc -l < /r/f") == ("1\n", "state", confidence)


def test_a_real_read_settles_a_guess(load):
    lines = [("cd /r", ""), ("cat /r/f", "a\n"), ("frob", ""), ("cat /r/f", "a\n")]
    turns = [Turn(action=call("bash", command=line), observation=text) for line, text in lines]
    for count, confidence in ((3, None), (4, 1)):
        env = load("swe").resume(Trajectory(id="r", domain="swe", turns=turns[:count]))
        assert read(env, "cat /r/f") == ("a\n", "state", confidence)


def test_a_resumed_episode_keeps_its_doubts(load, server):
    world = load("swe", files=FILES)
    env = world.episode()
    for line in ("cat /etc/hosts", "python3 p.py && echo x > g", "cat g", "echo y > h"):
        env.step(line)
    resumed = world.resume(env.trajectory)
    confidences = [resumed.step(f"cat {path}").confidence for path in ("/etc/hosts", "g", "h")]
    assert confidences == [None, None, 1]


@pytest.mark.parametrize("line", ["echo $RANDOM", "echo $$", "while :; do :; done"])
def test_what_real_bash_would_not_repeat_is_no_fact(load, monkeypatch, line):
    monkeypatch.setattr(limits, "MAX_STEPS", 1_000)
    seen = load("swe").episode().step(line)
    assert (seen.source, seen.confidence) == ("state", None)
