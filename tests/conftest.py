import os
from pathlib import Path

import pytest

import nextstate

pytest.register_assert_rewrite("tests.support")

from tests.support.forks import share_certificates  # noqa: E402
from tests.support.scripted import ScriptedServer  # noqa: E402

pytest_plugins = ["tests.support.quick"]


@pytest.fixture(scope="session", autouse=True)
def certificates():
    share_certificates()


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server
        server.shutdown()


@pytest.fixture
def load(server):
    """Loads a world whose model is the scripted server."""

    def load(world, **options):
        options = {"model": "scripted", "base_url": server.url, "retries": 0, **options}
        return nextstate.World.load(world, **options)

    return load


def pytest_configure(config):
    os.environ["NEXTSTATE_AGENTWORLD"] = "no test fetches its prompts"
    if not hasattr(config, "workerinput"):  # workers inherit it
        folders = [str(Path(__file__).parent / "support" / "startup"), os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    elif hasattr(os, "sched_setaffinity") and not config.getoption("quick"):
        # Each worker gets cores of its own, since llama.cpp's threads stall on shared ones.
        number, count = int(config.workerinput["workerid"][2:]), config.workerinput["workercount"]
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, cores[number::count] or cores)
