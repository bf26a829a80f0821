"""The server: every route behind one gate, with one shape for errors."""

import asyncio
import resource
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from pydantic.json_schema import models_json_schema
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import nextstate
from nextstate.core.errors import InputError, NextstateError, brief
from nextstate.serve import api, chat, mcp, nemo, openenv, rest
from nextstate.serve.access import MAX_BODY_BYTES, Access, AccessMiddleware
from nextstate.serve.episodes import Episodes
from nextstate.serve.errors import NotFoundError, error_response, json_response, shape

_PLAYGROUND = Path(__file__).with_name("playground")
_PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_SWEEP_SECONDS = 30


def create_app(episodes: Episodes, access: Access | None = None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        sweeper = asyncio.create_task(_sweep(episodes))
        with suppress(asyncio.CancelledError):  # a second Ctrl-C skips the orderly stop
            yield
        sweeper.cancel()

    # FastAPI's own documentation pages load scripts from outside.
    app = FastAPI(
        title="nextstate",
        version=nextstate.__version__,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        routes=api.router(episodes).routes,
    )
    app.router.routes += [*mcp.routes(episodes), *openenv.routes(episodes), *rest.routes(episodes)]
    app.router.routes += chat.routes(episodes)
    app.add_route("/", _page, include_in_schema=False)
    app.add_route("/playground/{name}", _page, include_in_schema=False)
    if episodes.tasks is not None:  # last, since any tool's name is a path there
        app.router.routes += nemo.routes(episodes, episodes.tasks)
    gate(app, access or Access())
    _, bodies = models_json_schema(
        [(body, "validation") for body in api.BODIES], ref_template="#/components/schemas/{model}"
    )
    app.openapi()["components"]["schemas"].update(bodies["$defs"])
    return app


def gate(app: FastAPI, access: Access) -> None:
    """Give every route the checks of `access`, the limit on bodies and the shape of errors."""
    for kind in (
        NextstateError,
        HTTPException,
        RequestValidationError,
        ClientDisconnect,
        Exception,
    ):
        app.add_exception_handler(kind, _on_error)
    app.add_middleware(_QuietShutdownMiddleware)
    app.add_middleware(AccessMiddleware, access=access)


def listen(host: str, port: int) -> socket.socket:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError):  # each client is an open file, and the usual limit is 1,024
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=4096)
    except OSError as error:
        raise InputError(f"Cannot listen on {host} port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def server_for(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        backlog=4096,
        ws_max_size=MAX_BODY_BYTES,
        timeout_keep_alive=120,  # longer than an agent thinks, and than its client's own limit
        timeout_graceful_shutdown=3,
    )
    server = uvicorn.Server(config)
    app.state.connections = server.server_state.connections
    return server


class _QuietShutdownMiddleware:
    """A server that stops cancels the requests that are left, which uvicorn takes for crashes."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_replied = False

        async def noted(message: Message) -> None:
            nonlocal has_replied
            has_replied = True
            await send(message)

        try:
            await self._app(scope, receive, noted)
        except asyncio.CancelledError:
            if scope["type"] == "http" and not has_replied:
                reply = json_response(shape("stopping", "The server is stopping."), 503)
                await reply(scope, receive, send)


async def _sweep(episodes: Episodes) -> None:
    while True:
        await asyncio.sleep(_SWEEP_SECONDS)
        episodes.expire()


async def _page(request: Request) -> Response:
    name = request.path_params.get("name", "index.html")
    if name not in {file.name for file in _PLAYGROUND.iterdir()}:
        raise NotFoundError(f"The playground has no file {brief(name)}.")
    return FileResponse(_PLAYGROUND / name, headers=_PAGE_HEADERS)


async def _on_error(request: Request, error: Any) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        error = InputError(f"{first['loc'][-1]}: {first['msg']}.")
    if isinstance(error, ClientDisconnect):
        error = InputError("The request's body was cut short.")
    if isinstance(error, NextstateError):
        return error_response(error)
    if isinstance(error, HTTPException):
        kind = "not_found" if error.status_code == 404 else "invalid_request"
        message = f"{error.detail}: {request.method} {brief(request.url.path)}."
        if request.app.openapi_url:
            message += f" See {request.app.openapi_url}."
        return json_response(shape(kind, message), error.status_code, dict(error.headers or {}))
    return json_response(shape("internal", "The server failed. Its log has the cause."), 500)
