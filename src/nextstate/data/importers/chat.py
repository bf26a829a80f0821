"""Conversations: OpenAI chat messages and Responses items, and Anthropic blocks.

Logs mix these, so one reader takes each message by its own shape.
"""

from collections.abc import Iterator
from typing import Any

from nextstate.core.errors import brief
from nextstate.data.importers import mini_swe, tagged, terminus
from nextstate.data.importers.run import Run, first, listed, mapping, text_of

_LISTS = ("messages", "traj", "conversations", "conversation", "trajectory", "history", "items")
_ROLES = {"gpt": "assistant", "ai": "assistant", "human": "user", "observation": "tool"}
_CALL_ITEMS = ("function_call", "custom_tool_call", "local_shell_call", "mcp_call")
_RESULT_ITEMS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output")


def is_message(value: Any) -> bool:
    message = mapping(value)
    return (
        "role" in message
        or message.keys() >= {"from", "value"}
        or message.get("type") in (*_CALL_ITEMS, *_RESULT_ITEMS, "reasoning")
    )


def messages_of(record: dict[str, Any]) -> list[Any]:
    """The conversation in a record, or in the request and the response that it logs."""
    request, response = _request(record), mapping(record.get("response")) or record
    lists = (listed(request.get(key)) for key in (*_LISTS, "input"))
    sent = next((items for items in lists if any(map(is_message, items))), [])
    received = [mapping(choice).get("message") for choice in listed(response.get("choices"))[:1]]
    received = received or listed(response.get("output"))
    if not any(map(is_message, received)):
        return sent
    if not sent and isinstance(request.get("input"), str):
        sent = [{"role": "user", "content": request["input"]}]
    return sent + received


def read_record(record: dict[str, Any]) -> Iterator[Run]:
    run = read_messages(messages_of(record))
    run.describe(record)
    declared = listed(_request(record).get("tools")) or listed(
        mapping(record.get("response")).get("tools")
    )
    run.tools = declared or run.tools or listed(record.get("functions"))
    yield run


def read_tau2(results: dict[str, Any]) -> Iterator[Run]:
    environment = mapping(mapping(results.get("info")).get("environment_info"))
    for simulation in map(mapping, listed(results["simulations"])):
        run = read_messages(listed(simulation.get("messages")))
        run.describe(mapping(simulation.get("reward_info")) | simulation)
        if environment.get("domain_name") and "task_id" in simulation:
            run.group = f"{environment['domain_name']}-{simulation['task_id']}"
        yield run


def read_messages(messages: list[Any]) -> Run:
    reader = Conversation(Run("chat messages"))
    if any(mini_swe.is_result(_text(mapping(message))) for message in messages):
        reader.run.format = mini_swe.FORMAT
    for message in messages:
        reader.add(message)
    return reader.run


class Conversation:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._said = ""
        self._calling = False

    def add(self, message: Any) -> None:
        if not isinstance(message, dict):
            self.run.skipped["message that is not an object"] += 1
            return
        kind, role = message.get("type"), str(first(message, "role", "from"))
        role = _ROLES.get(role, role)
        if kind in _CALL_ITEMS:
            self._call_item(message)
        elif kind in _RESULT_ITEMS:
            self.result(message.get("output"), first(message, "call_id", "id"))
        elif role in ("assistant", "function_call"):
            self._assistant(message, role)
        elif role in ("tool", "function"):
            self._tool(message)
        elif role in ("user", "system", "developer"):
            self._user(message, role)
        elif "role" in message and role != "exit":  # mini-swe-agent ends a run with that one
            self.run.skipped[f"message with the unknown role {brief(role, 20)}"] += 1
        self._calling = kind in _CALL_ITEMS or (self._calling and kind == "reasoning")

    def result(self, content: Any, call_id: Any, message: dict[str, Any] | None = None) -> None:
        message = message or {}
        if self.run.find(call_id) is None and terminus.is_reply(text := text_of(content)):
            terminus.read_reply(self.run, self._said, text)
            self._said = ""
            return
        flag = first(message, "is_error", "isError", "error")
        if message.get("status") == "error" or (flag and isinstance(flag, str)):
            content, flag = content or flag, True
        step = self.run.answer(content, call_id, flag, message.get("name"))
        if step and step.name == "bash":
            mini_swe.unwrap(step, mapping(message.get("extra")))

    def _call_item(self, item: dict[str, Any]) -> None:
        self._found("Responses items")
        if not self._calling:
            self.run.batch += 1
        call_id = first(item, "call_id", "id")
        if item["type"] == "custom_tool_call":
            self.run.call(item.get("name"), {"input": item.get("input")}, call_id)
        elif item["type"] == "local_shell_call":
            self.run.call("local_shell", item.get("action"), call_id)
        else:
            self.run.call(item.get("name"), item.get("arguments"), call_id)
        if item["type"] == "mcp_call" and (outcome := first(item, "error", "output")) is not None:
            self.run.answer(outcome, call_id, item.get("error") is not None)

    def _assistant(self, message: dict[str, Any], role: str) -> None:
        run, self._said = self.run, _text(message)
        run.batch += 1
        before = len(run.steps)
        self._calls(message)
        self._blocks(message)
        if len(run.steps) > before or terminus.is_plan(self._said):
            return
        if run.format == mini_swe.FORMAT:
            mini_swe.read_command(run, self._said)
            return
        bare = role == "function_call"
        tagged.read_calls(run, f"<tool_call>{self._said}" if bare else self._said)
        if len(run.steps) > before:
            self._found("tagged calls")

    def _calls(self, message: dict[str, Any]) -> None:
        calls = listed(message.get("tool_calls")) or [message.get("function_call")]
        for call in filter(None, map(mapping, calls)):
            function = mapping(first(call, "function", "custom")) or call
            arguments = first(function, "arguments", "args", "input")
            self.run.call(function.get("name"), arguments, call.get("id"))

    def _blocks(self, message: dict[str, Any]) -> bool:
        """Read Anthropic's blocks, and say whether there was a result among them."""
        answered = False
        for block in _parts(message):
            kind = str(block.get("type"))
            if kind.endswith("tool_use"):
                self._found("Anthropic blocks")
                self.run.call(block.get("name"), block.get("input"), block.get("id"))
            elif kind.endswith("tool_result"):
                answered = True
                failed = block.get("is_error") is True
                self.run.answer(block.get("content") or "", block.get("tool_use_id"), failed)
        return answered

    def _tool(self, message: dict[str, Any]) -> None:
        if self._blocks(message):
            return
        for inner in listed(message.get("tool_messages")):
            self._tool(mapping(inner))
        if "tool_messages" not in message:
            content = first(message, "content", "value")
            call_id = first(message, "tool_call_id", "call_id", "id")
            # Tags in the answer to a call with an id are the tool's own text.
            is_bare = (step := self.run.find(call_id)) and step.call_id
            for result in [content] if is_bare else tagged.results(text_of(content)) or [content]:
                self.result(result, call_id, message)

    def _user(self, message: dict[str, Any], role: str) -> None:
        run, text = self.run, _text(message)
        if self._blocks(message):
            return
        if results := tagged.results(text):
            for result in results:
                self.result(result, None)
        elif mini_swe.is_result(text) or (self._said and terminus.is_reply(text)):
            self.result(text, None, message)
        elif message.get("tool_calls"):  # in tau2, the user has tools too
            run.batch += 1
            self._calls(message)
        elif not run.steps:
            declared = tagged.tools(text)
            run.tools += declared
            if role == "user" and "task" not in run.context:
                run.context["task"] = text.rpartition("\nUser: ")[2] if declared else text
                terminus.read_prompt(run, text)

    def _found(self, name: str) -> None:
        if self.run.format == "chat messages":
            self.run.format = name


def _request(record: dict[str, Any]) -> dict[str, Any]:
    return mapping(first(record, "responses_create_params", "request", "body")) or record


def _parts(message: dict[str, Any]) -> list[dict[str, Any]]:
    content = message.get("content")
    return [mapping(part) for part in content] if isinstance(content, list) else []


def _text(message: dict[str, Any]) -> str:
    if parts := _parts(message):
        return "\n".join(part["text"] for part in parts if isinstance(part.get("text"), str))
    return text_of(first(message, "content", "value"))
