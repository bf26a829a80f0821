"""OpenAI's chat routes, on which a world stands in for a world model."""

import secrets
import time
from typing import Any, Literal

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from nextstate.core.errors import InputError
from nextstate.core.jsonio import encode_line
from nextstate.eval import conversation
from nextstate.models.base import Message
from nextstate.serve.api import read_body
from nextstate.serve.episodes import Episodes
from nextstate.serve.errors import json_response
from nextstate.worlds.world import World

AUTO = "auto"
"""As a model's name: the served world of the domain that the system prompt is for."""


class _TextPart(BaseModel):
    text: str


class _ChatMessage(BaseModel):
    role: str
    content: str | list[_TextPart]

    def plain(self) -> Message:
        parts = self.content
        text = parts if isinstance(parts, str) else "".join(part.text for part in parts)
        return Message(role=self.role, content=text)


class _ChatRequest(BaseModel):
    """Other fields are ignored: how the model samples is the world's to say."""

    model: str
    messages: list[_ChatMessage]
    seed: int | None = None
    stream: bool | None = None
    n: Literal[1] | None = None


def routes(episodes: Episodes) -> list[Route]:
    def world_for(name: str, messages: list[Message]) -> World:
        if name != AUTO or name in episodes.worlds:
            return episodes.world(name)
        domain = conversation.domain_of(messages)
        fitting = [world for world in episodes.worlds.values() if world.domain == domain]
        if len(fitting) != 1:
            raise InputError(f"{len(fitting)} worlds of the {domain} domain are served. Name one.")
        return fitting[0]

    async def complete(request: Request) -> Response:
        body = await read_body(request, _ChatRequest)
        messages = [message.plain() for message in body.messages]
        seen = await conversation.answer(world_for(body.model, messages), messages, body.seed or 0)
        tokens = seen.meta.get("tokens", {})
        usage = {f"{kind}_tokens": tokens.get(kind, 0) for kind in ("prompt", "completion")}
        said = {"role": "assistant", "content": conversation.as_reply(seen)}
        reply: dict[str, Any] = {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "object": "chat.completion" + ".chunk" * bool(body.stream),
            "created": int(time.time()),
            "model": body.model,
            "choices": [
                {"index": 0, "delta" if body.stream else "message": said, "finish_reason": "stop"}
            ],
            "usage": usage | {"total_tokens": sum(usage.values())},
            "nextstate": {"source": seen.source, "confidence": seen.confidence},
        }
        if not body.stream:
            return json_response(reply)
        events = b"data: " + encode_line(reply) + b"\ndata: [DONE]\n\n"
        return Response(events, media_type="text/event-stream")

    async def models(request: Request) -> Response:
        names = dict.fromkeys([*episodes.worlds, AUTO])
        cards = [{"id": n, "object": "model", "created": 0, "owned_by": "nextstate"} for n in names]
        return json_response({"object": "list", "data": cards})

    return [Route("/v1/chat/completions", complete, methods=["POST"]), Route("/v1/models", models)]
