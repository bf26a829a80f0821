"""For the tests of the real browser, desktop and phone."""

import os
import random
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import psutil

from tests.support.helpers import unavailable


def need_module(name):
    return find_spec(name) or unavailable(f"{name} is not installed")


def explored(env, explore, seed, steps):
    exploration = explore(random.Random(seed), env.trajectory.context)
    observation = None
    while env.end_reason is None and len(env.trajectory.turns) < steps:
        observation = env.step(exploration.send(observation))
    return env.trajectory.turns


def descendants():
    return set(psutil.Process().children(recursive=True))


def survivors(processes):
    """Those that still run after being given time to end."""

    def runs(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 30
    while (left := list(filter(runs, processes))) and time.monotonic() < deadline:
        time.sleep(0.05)
    return left


def orphans_of_kill(code):
    """The processes and temporary files that `code` leaves once its Python is killed."""
    script = f"{code}\nprint('ready', flush=True)\ninput()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with tempfile.TemporaryDirectory() as scratch:
        env = {**os.environ, "TMPDIR": scratch}
        with subprocess.Popen([sys.executable, "-c", script], env=env, **pipes) as python:
            assert python.stdout.readline() == b"ready\n"
            started = psutil.Process(python.pid).children(recursive=True)
            python.kill()
        assert started
        return survivors(started) + list(Path(scratch).iterdir())
