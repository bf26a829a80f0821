"""An API: its operations as tools, and which operation a request is for.

A result is the response's body. One with another status than the operation's usual one has a first
line such as `HTTP 404`.
"""

import json
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from nextstate.core.errors import InputError
from nextstate.core.files import check_size
from nextstate.core.jsonio import dumps, read_json
from nextstate.core.validation import validate
from nextstate.core.yamlio import read_yaml
from nextstate.domains.schema_dialects import standard
from nextstate.rest.habits import HABITS, Habits
from nextstate.rest.operations import PARAMETER, Json, Operation, followed, operations_in
from nextstate.rest.shapes import Shapes

FROM_LOGS = "x-nextstate-from-logs"
BODY = "body"
ASKED_ID = "{id}"
"""In the example of a logged 404, where it names the record."""
_STATUS_LINE = re.compile(r"HTTP ([1-5]\d\d)(?:\n|\Z)")
_MESSAGE_KEYS = ("message", "detail", "error", "title", "description", "error_description", "msg")
_TOOL_DEPTH = 6


def is_api(value: Any) -> bool:
    return isinstance(value, dict) and bool(value.keys() & {"openapi", "swagger"})


def read_document(path: Path) -> Any:
    check_size(path)
    return read_yaml(path).value if path.suffix.lower() in (".yaml", ".yml") else read_json(path)


class Api:
    def __init__(self, document: Any, where: str) -> None:
        if not is_api(document):
            raise InputError(
                f"{where} is no OpenAPI document: it has no `openapi` or `swagger` key."
            )
        self.document: Json = document
        self.operations = {each.name: each for each in operations_in(document)}
        if not self.operations:
            raise InputError(f"{where} describes no operation under `paths`.")
        self.shapes = Shapes(document)
        self.is_from_logs = document.get(FROM_LOGS) is True
        self.habits = validate(Habits, document.get(HABITS, {}), f"{where}: {HABITS}")

    @property
    def description(self) -> str:
        title = followed(self.document, self.document.get("info")).get("title") or "a service"
        return (
            f"The REST API of {title}. A result is the body of the response. If the request "
            "fails, the result starts with a line such as `HTTP 404`."
        )

    @cached_property
    def _names_errors(self) -> bool:
        return any(each.error_status(400) for each in self.operations.values())

    def error_status(self, operation: Operation, *wanted: int) -> int | None:
        """None if the document, which names other operations' errors, says that this has none."""
        return operation.error_status(*wanted) if self._names_errors else wanted[0]

    # Requests

    @cached_property
    def _routes(self) -> list[tuple[re.Pattern[str], list[Operation]]]:
        """A path that is spelled out goes before one with a parameter in that place."""
        by_path: dict[str, list[Operation]] = {}
        for each in self.operations.values():
            by_path.setdefault(PARAMETER.sub("{}", each.path.rstrip("/")), []).append(each)
        ordered = sorted(
            by_path, key=lambda path: [(p == "{}", "{}" in p) for p in path.split("/")]
        )
        return [
            (re.compile("([^/]+)".join(map(re.escape, p.split("{}")))), by_path[p]) for p in ordered
        ]

    @cached_property
    def _bases(self) -> list[str]:
        servers = (followed(self.document, each) for each in self.document.get("servers") or ())
        paths = [urlsplit(str(each.get("url", ""))).path for each in servers]
        return [
            "",
            *(str(path).rstrip("/") for path in (*paths, self.document.get("basePath", ""))),
        ]

    def route(self, path: str) -> list[tuple[Operation, dict[str, str]]]:
        """The operations at a path that is still percent-encoded, each with its parameters."""
        found = []
        for rest in dict.fromkeys(path.removeprefix(base).rstrip("/") for base in self._bases):
            for pattern, operations in self._routes:
                if match := pattern.fullmatch(rest):
                    values = [*map(unquote, match.groups())]
                    found += [
                        (o, dict(zip(PARAMETER.findall(o.path), values, strict=True)))
                        for o in operations
                    ]
        return found

    def body_fields(self, operation: Operation) -> dict[str, Json] | None:
        """An object's fields are arguments of their own, unless a parameter has such a name."""
        if operation.body is None or self.shapes.type_of(operation.body[0]) != "object":
            return None
        fields = self.shapes.fields(operation.body[0])
        return None if fields.keys() & operation.parameters.keys() else fields

    def body_in(self, operation: Operation, arguments: Mapping[str, Any]) -> Any:
        if self.body_fields(operation) is None:
            return arguments.get(BODY)
        return {key: value for key, value in arguments.items() if key not in operation.parameters}

    # Tools

    def tools(self) -> list[Json]:
        return [
            {
                "name": each.name,
                "description": each.summary,
                "inputSchema": standard(self._input(each)),
                "annotations": {"readOnlyHint": each.method in ("get", "head", "options")},
            }
            for each in self.operations.values()
        ]

    def _input(self, operation: Operation) -> Json:
        rules = {name: each.schema for name, each in operation.parameters.items()}
        required = [name for name, each in operation.parameters.items() if each.required]
        if operation.body is not None:
            schema, is_required = operation.body
            if (fields := self.body_fields(operation)) is None:
                rules[BODY], required = schema, required + [BODY] * is_required
            else:
                whole = self._whole({"allOf": [schema]}, 0)
                rules = (
                    fields | rules
                    if "oneOf" not in whole and "anyOf" not in whole
                    else {name: {} for name in fields} | rules
                )
                required += whole.get("required", []) * is_required
        whole = {name: self._whole(rule, 1) for name, rule in rules.items()}
        if self.is_from_logs or self.error_status(operation, 400) is None:  # nothing is refused
            told = {
                name: rule.get("description") or rule.get("type", "")
                for name, rule in whole.items()
            }
            whole, required = {name: {"description": str(text)} for name, text in told.items()}, []
        return {"type": "object", "properties": whole, "required": list(dict.fromkeys(required))}

    def _whole(self, schema: Any, depth: int) -> Json:
        """With no reference left, and without the fields that only responses have."""
        found = self.shapes.flat(schema) if depth < _TOOL_DEPTH else {}
        found = {
            k: v
            for k, v in found.items()
            if k not in ("example", "examples", "discriminator", "xml")
        }
        if isinstance(fields := found.get("properties"), dict):
            found["properties"] = {k: self._whole(v, depth + 1) for k, v in fields.items()}
            own = {name for name, rule in found["properties"].items() if rule.get("readOnly")}
            if isinstance(found.get("required"), list):
                found["required"] = [name for name in found["required"] if name not in own]
        for key in found.keys() & {"items", "additionalProperties", "not"}:
            found[key] = (
                self._whole(found[key], depth + 1) if isinstance(found[key], dict) else found[key]
            )
        parts = [*(found.pop("oneOf", None) or ()), *(found.pop("anyOf", None) or ())]
        return found | (
            {"anyOf": [self._whole(part, depth + 1) for part in parts]} if parts else {}
        )

    # Responses

    def result(self, operation: Operation, status: int, value: Any) -> str:
        """A call's result, from a value that fits the reply of that status."""
        reply = operation.reply(status)
        if reply is not None and (reply.media is None or status in (204, 304)):
            return with_status(operation, status, "")
        is_text = reply is not None and not reply.is_json and isinstance(value, str)
        return with_status(operation, status, value if is_text else dumps(value))

    def failure(self, operation: Operation, status: int, message: str, id: str = "") -> str:
        reply = operation.reply(status)
        if reply is not None and reply.examples and self.is_from_logs and status == 404:
            logged = dumps(reply.examples[0]).replace(ASKED_ID, dumps(id)[1:-1])
            return self.result(operation, status, json.loads(logged))
        if reply is None or not reply.schema:
            return self.result(operation, status, {"message": message})
        fields = self.shapes.fields(reply.schema)
        key = next((key for key in _MESSAGE_KEYS if key in fields), "message")
        known = {"status": status, "code": status, key: message} if fields else {key: message}
        return self.result(operation, status, self.shapes.made(reply.schema, known))


def with_status(operation: Operation, status: int, body: str) -> str:
    is_plain = status == operation.usual_status and not _STATUS_LINE.match(body)
    return body if is_plain else f"HTTP {status}" + f"\n{body}" * bool(body)


def status_and_body(text: str) -> tuple[int | None, str]:
    found = _STATUS_LINE.match(text)
    return (int(found[1]), text[found.end() :]) if found else (None, text)
