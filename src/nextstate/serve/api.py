"""The HTTP routes of episodes.

Bodies are read here and not by FastAPI, so that they meet the same limits and get the same
messages as files do.
"""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated, Any, TypeVar, get_args

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from starlette.requests import ClientDisconnect
from starlette.routing import Route

from nextstate.core.env import Observation
from nextstate.core.errors import InputError, NextstateError
from nextstate.core.jsonio import encode_line, parse_json
from nextstate.core.trajectory import Trajectory
from nextstate.core.validation import validate
from nextstate.predict.history import Draft
from nextstate.serve import schemas, tables, views
from nextstate.serve.episodes import Episodes
from nextstate.serve.errors import describe, json_response
from nextstate.serve.hosted import HostedEpisode
from nextstate.sim.faults import Kind

B = TypeVar("B", bound=BaseModel)

BODIES = (schemas.Start, schemas.Act, schemas.Peek, schemas.Fork, schemas.Finish)
_LINES = "application/x-ndjson"
_EPISODE = "/v1/episodes/{id}"


def router(episodes: Episodes) -> APIRouter:
    failure = {"model": schemas.Failure, "description": "The episode is as it was."}
    api = APIRouter(responses={"4XX": failure, "5XX": failure})

    @api.post(f"{_EPISODE}/step", **_takes(schemas.Act, schemas.Observed))
    async def step(id: str, request: Request) -> Response:
        """Take an action. The idempotency key can also be the header `Idempotency-Key`."""
        act = await read_act(request)
        observation = await (await episodes.get(id)).step(act.action, act.idempotency_key)
        return json_response(observation.to_dict())

    async def quick_step(request: Request) -> Response:
        return await step(request.path_params["id"], request)

    # This one is matched first: FastAPI's handling of parameters costs a tenth of a computed step.
    api.routes.insert(0, Route(f"{_EPISODE}/step", quick_step, methods=["POST"]))

    @api.post(f"{_EPISODE}/peek", **_takes(schemas.Peek, schemas.Observed))
    async def peek(id: str, request: Request) -> Response:
        """What `step` would return, with nothing changed."""
        body, hosted = await read_body(request, schemas.Peek), await episodes.get(id)
        with episodes.held(hosted):
            return json_response((await hosted.peek(body.action)).to_dict())

    lines: dict[int | str, Any] = {200: {"content": {_LINES: {}}}}

    @api.post(f"{_EPISODE}/stream", **_takes(schemas.Act), response_class=Response, responses=lines)
    async def stream(id: str, request: Request) -> Response:
        """A step as JSON lines: each `draft` so far, then the observation or an `error`."""
        events = _events(await episodes.get(id), await read_act(request))
        first = await _first(events, request)  # an error before any draft keeps its own status
        return StreamingResponse(_encoded(first, events), media_type=_LINES)

    @api.post("/v1/episodes", **_takes(schemas.Start, schemas.Started))
    async def create(request: Request) -> Response:
        """Start an episode."""
        hosted = episodes.create(await read_body(request, schemas.Start))
        await hosted.restore()
        await hosted.log.sync()
        started = {"id": hosted.id, "observation": hosted.episode.initial.text}
        task = episodes.task(hosted.log.start.task_id)
        return json_response(started | ({"goal": task.goal} if task else {}))

    @api.post(f"{_EPISODE}/score", **_takes(schemas.Finish, schemas.Scored))
    async def score(id: str, request: Request) -> Response:
        """The reward of a task's episode as it stands, with the agent's answer."""
        finish = await read_body(request, schemas.Finish)
        attempt = await episodes.score(await episodes.get(id), finish.answer)
        return json_response({"reward": attempt.reward, "guesses": attempt.judgement.guesses})

    @api.get("/v1/tasks")
    async def tasks() -> list[schemas.TaskCard]:
        """The tasks that are served."""
        served = episodes.tasks
        return (
            []
            if served is None
            else [
                schemas.TaskCard(
                    id=t.id, goal=t.goal, world=served.world(t).name, max_turns=t.max_turns
                )
                for t in served.tasks.values()
            ]
        )

    @api.post(f"{_EPISODE}/fork", **_takes(schemas.Fork, schemas.Created))
    async def fork(id: str, request: Request) -> Response:
        """An independent copy, perhaps of an earlier turn or with other faults or instruction."""
        branch = await episodes.fork(id, await read_body(request, schemas.Fork))
        return json_response({"id": branch.id})

    @api.get(_EPISODE, response_model=Trajectory)
    async def trajectory(id: str) -> Response:
        """What has happened so far, as a line of a trajectory file."""
        return json_response((await episodes.get(id)).trajectory.to_dict())

    @api.delete(_EPISODE, status_code=204)
    async def delete(id: str) -> None:
        """End an episode and forget it."""
        episodes.delete(id)

    @api.get(f"{_EPISODE}/changes")
    async def changes(id: str, turn: Annotated[int, Query(ge=1)]) -> schemas.Changes:
        """What a turn did to the files of a terminal or swe world."""
        return views.file_changes(*await (await episodes.get(id)).around(turn))

    @api.get(f"{_EPISODE}/turns", response_model=schemas.ShownEpisode)
    async def turns(id: str, after: Annotated[int, Query(ge=0)] = 0) -> Response:
        """The turns after so many, each with its reason and all that it changed."""
        stages = await (await episodes.get(id)).since(after)
        return json_response(views.shown_episode(stages).model_dump())

    @api.get(f"{_EPISODE}/records", response_model=schemas.ShownTable)
    async def records(id: str, table: str | None = None, find: str = "") -> Response:
        """The first rows of a table that hold a text. Those that the episode changed come first."""
        return json_response(
            tables.table_of((await episodes.get(id)).episode, table, find).model_dump()
        )

    @api.get("/v1/worlds")
    async def worlds() -> schemas.Worlds:
        """The worlds that are served."""
        cards = [views.world_card(world) for world in episodes.worlds.values()]
        return schemas.Worlds(worlds=cards, fault_kinds=list(get_args(Kind)))

    @api.get("/health")
    async def health() -> dict[str, Any]:
        """Ready. It needs no token, and does not ask the model."""
        return {"status": "healthy", "episodes": len(episodes)}

    return api


def _takes(body: type[BaseModel], reply: type[BaseModel] | None = None) -> dict[str, Any]:
    """The OpenAPI description of a route whose body is read by `read_body`."""
    content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{body.__name__}"}}}
    required = any(field.is_required() for field in body.model_fields.values())
    return {
        "response_model": reply,
        "openapi_extra": {"requestBody": {"required": required, "content": content}},
    }


async def read_body(request: Request, kind: type[B]) -> B:
    data = await request.body()
    return validate(kind, parse_json(data, "body") if data.strip() else {}, "body")


async def read_act(request: Request) -> schemas.Act:
    act, key = await read_body(request, schemas.Act), request.headers.get("idempotency-key")
    if key is None:
        return act
    if act.idempotency_key not in (None, key):
        raise InputError("The header and the body give different idempotency keys.")
    return validate(schemas.Act, {"action": act.action, "idempotency_key": key}, "Idempotency-Key")


async def _events(hosted: HostedEpisode, act: schemas.Act) -> AsyncIterator[dict[str, Any]]:
    """A reader that lags gets only the newest draft. One that leaves cancels the step."""
    newest: list[Draft] = []
    news = asyncio.Event()

    def on_draft(draft: Draft) -> None:
        newest[:] = [draft]
        news.set()

    step = asyncio.create_task(hosted.step(act.action, act.idempotency_key, on_draft))
    step.add_done_callback(lambda _: news.set())
    try:
        while await news.wait() and not step.done():
            news.clear()
            yield {"draft": newest[0].text, "reasoning": newest[0].reasoning}
        observation: Observation = step.result()
        yield {"done": False, "structured": None, **observation.to_dict(), "meta": observation.meta}
    finally:
        step.cancel()


async def _first(events: AsyncIterator[dict[str, Any]], request: Request) -> dict[str, Any]:
    """The first event, unless the reader leaves before it. No response watches for that yet."""
    first = asyncio.ensure_future(anext(events))
    left = asyncio.ensure_future(request.receive())
    left.add_done_callback(lambda _: first.cancel())
    try:
        await asyncio.wait([first])
    finally:
        left.cancel()
    if first.cancelled():
        raise ClientDisconnect
    return first.result()


async def _encoded(
    first: dict[str, Any], rest: AsyncIterator[dict[str, Any]]
) -> AsyncIterator[bytes]:
    yield encode_line(first)
    try:
        async for event in rest:
            yield encode_line(event)
    except NextstateError as error:
        yield encode_line(describe(error)[1])
