"""Every failure of the server in one JSON shape, with the status that says who is to blame."""

from typing import Any

from starlette.responses import Response

from nextstate.core import errors
from nextstate.core.errors import InputError, NextstateError
from nextstate.core.jsonio import dumps


class NotFoundError(InputError):
    """No such episode or world."""


class ConflictError(InputError):
    """An idempotency key or an id is already in use for something else."""


class TooLargeError(InputError):
    """A request's body is over the limit."""


class FullError(NextstateError):
    """The server holds as many episodes as it may."""


class StorageError(NextstateError):
    """The data folder cannot be read or written."""


_KINDS: dict[type[NextstateError], tuple[int, str]] = {
    NotFoundError: (404, "not_found"),
    ConflictError: (409, "conflict"),
    TooLargeError: (413, "too_large"),
    InputError: (400, "invalid_request"),
    errors.EpisodeEndedError: (409, "episode_ended"),
    FullError: (429, "full"),
    errors.ModelError: (503, "model_unavailable"),
    errors.ReplyError: (502, "unusable_reply"),
    errors.ContextOverflowError: (422, "context_overflow"),
    errors.ReplayMissError: (502, "replay_miss"),
    errors.HandlerError: (502, "handler_failed"),
    StorageError: (507, "storage"),
}


def shape(kind: str, message: str) -> dict[str, Any]:
    return {"error": {"type": kind, "message": message}}


def describe(error: NextstateError) -> tuple[int, dict[str, Any]]:
    """The status and the body of an error."""
    known = (_KINDS[kind] for kind in type(error).__mro__ if kind in _KINDS)
    status, kind = next(known, (500, "internal"))
    return status, shape(kind, str(error))


def json_response(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    body = dumps(value).encode(errors="backslashreplace")
    return Response(body, status, headers, "application/json")


def error_response(error: NextstateError) -> Response:
    status, body = describe(error)
    return json_response(body, status, {"Retry-After": "5"} if status in (429, 503) else None)
