"""Claude Code's session logs, and its stream-json output."""

from collections.abc import Iterator
from typing import Any

from nextstate.data.importers.chat import Conversation
from nextstate.data.importers.run import Run, first, mapping

_BOOKKEEPING = ("summary", "file-history-snapshot", "queue-operation")


def is_line(record: dict[str, Any]) -> bool:
    if record.get("type") in ("user", "assistant") and "message" in record:
        return True
    in_session = "sessionId" in record or record.keys() >= {"session_id", "uuid"}
    return "type" in record and (in_session or record["type"] in _BOOKKEEPING)


def pieces(line: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    """Each subagent is a run of its own."""
    if isinstance(line.get("message"), dict) and not line.get("isMeta"):
        agent = line.get("agentId", True) if line.get("isSidechain") else None
        yield [first(line, "sessionId", "session_id"), agent, line.get("parent_tool_use_id")], line


def read(lines: list[dict[str, Any]]) -> Iterator[Run]:
    reader = Conversation(Run("Claude Code"))
    seen = set()
    for line in lines:
        # A resumed session writes its earlier lines again.
        if line.get("uuid") is None or line["uuid"] not in seen:
            seen.add(line.get("uuid"))
            reader.add({"role": line["type"], **line["message"]})
            reader.run.describe({"model": mapping(line["message"]).get("model")})
    session = first(lines[0], "sessionId", "session_id")
    reader.run.describe({"task_id": session, "session_id": session})
    yield reader.run
