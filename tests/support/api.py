from contextlib import contextmanager

import httpx2

from tests.support.helpers import call
from tests.support.serving import serving


def bash(command):
    return {"action": call("bash", command=command)}


@contextmanager
def client_of(*worlds, **options):
    with serving(*worlds, **options) as url, httpx2.Client(base_url=url, timeout=120) as client:
        yield client


def start(client, **body):
    reply = client.post("/v1/episodes", json=body)
    assert reply.status_code == 200, reply.text
    return f"/v1/episodes/{reply.json()['id']}"


def fork(client, episode, **body):
    return f"/v1/episodes/{client.post(f'{episode}/fork', json=body).json()['id']}"


def output(client, episode, command):
    return client.post(f"{episode}/step", json=bash(command)).json()["observation"]


def problem(reply):
    assert reply.json().keys() == {"error"} and reply.json()["error"].keys() == {"type", "message"}
    return reply.status_code, reply.json()["error"]["type"]
