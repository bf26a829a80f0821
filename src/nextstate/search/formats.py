"""What a call of a search tool asks for, and how the tool prints results and pages."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from string import Template
from typing import Any, Literal, NamedTuple

from pydantic import Field

from nextstate.core.jsonio import json_or
from nextstate.core.validation import Record

MAX_BATCH = 20
URL = re.compile(r"https?://\S+")

Kind = Literal["search", "page"]
Place = tuple[str | int | None, ...]
"""The way into a JSON value. None steps into the JSON that a string holds."""

_QUERY_KEY = re.compile(
    r"q|text|input|topic|question|.*(query|queries|keywords?|terms?)", re.IGNORECASE
)
_URL_KEY = re.compile(r".*(urls?|uri|links?)", re.IGNORECASE)
_LIMIT_KEY = re.compile(r"n|k|top_?[kn]|num.*|max_?results|limit|count", re.IGNORECASE)
_PAGING_KEY = re.compile(r"page(_?num.*)?|offset|start.*|cursor", re.IGNORECASE)
FIELDS = {
    "url": ("url", "link", "href", "uri"),
    "title": ("title", "name", "headline"),
    "snippet": ("snippet", "description", "content", "body", "summary", "text", "excerpt"),
}
"""What JSON results call the parts of one, the likeliest first."""
_SLOTS = {"n": r"\d+", "url": URL.pattern, "details": r"(?:\n[\w ]{1,30}: [^\n]*)*?"}


class SearchCall(NamedTuple):
    kind: Kind
    key: str
    """The argument that holds the queries or the addresses."""
    items: list[str]
    goal: str = ""
    limit: int | None = None


class SearchResult(NamedTuple):
    title: str
    url: str
    snippet: str
    details: str = ""


def read_call(arguments: Mapping[str, Any]) -> SearchCall | None:
    """None for a call that neither searches nor opens a page, or asks for later results."""
    if any(_PAGING_KEY.fullmatch(k) and v not in (None, "", 0, 1) for k, v in arguments.items()):
        return None
    kinds: list[tuple[Kind, re.Pattern[str]]] = [("page", _URL_KEY), ("search", _QUERY_KEY)]
    for kind, pattern in kinds:
        for key, value in arguments.items():
            items = value if isinstance(value, list) else [value]
            if pattern.fullmatch(key) and all(isinstance(item, str) for item in items):
                others = {k: v for k, v in arguments.items() if k != key}
                goal = max((v for v in others.values() if isinstance(v, str)), key=len, default="")
                limits = (v for k, v in others.items() if _LIMIT_KEY.fullmatch(k))
                limit = next((v for v in limits if type(v) is int and v > 0), None)
                return SearchCall(kind, key, items, goal, limit)
    return None


def batch_problem(call: SearchCall) -> str | None:
    is_fine = 0 < len(call.items) <= MAX_BATCH
    return None if is_fine else f"{call.key} must list from 1 to {MAX_BATCH} items"


class ToolFormat(Record):
    """Templates, in which `$$` is a dollar sign."""

    kind: Kind
    """Whether the tool searches or opens a page."""
    frame: str
    """The whole answer. A search has the slots `${query}`, `${count}` and `${results}`. A page has
    `${url}`, `${goal}`, `${title}`, `${text}` and `${summary}`, its first line."""
    between: str | None = None
    """Between the answers to a batch's items."""
    result: str = ""
    """One result, with `${n}`, `${title}`, `${url}`, `${host}`, `${snippet}` and `${details}`, its
    optional labelled lines. `${blank}` stays empty."""
    joiner: str = ""
    """Between two results."""
    empty: str = ""
    """The answer when nothing is found."""
    results: int | None = Field(default=None, ge=1)
    """How many results the tool gives."""
    escapes: int = Field(default=0, ge=0, le=4)
    """How many JSON strings deep a slot is."""
    ascii: bool = True
    """Whether JSON escapes characters outside ASCII."""

    def parts(self, text: str, count: int) -> list[str] | None:
        """The answer to each item of a batch."""
        found = text.split(self.between) if self.between and count > 1 else [text]
        return found if len(found) == count else None

    def write_results(self, query: str, results: Sequence[SearchResult]) -> str:
        listed = self.joiner.join(
            self._filled(self.result, n=str(n), host=host_of(each.url), blank="", **each._asdict())
            for n, each in enumerate(results, 1)
        )
        frame = self.frame if results or not self.empty else self.empty
        return self._filled(frame, {"results": listed}, query=query, count=str(len(results)))

    def write_page(self, url: str, goal: str, title: str, text: str) -> str:
        lines = (line for line in text.split("\n") if line.strip() and not line.startswith("#"))
        summary = next(lines, "")
        return self._filled(self.frame, url=url, goal=goal, title=title, text=text, summary=summary)

    def _filled(self, template: str, ready: Mapping[str, str] = {}, **values: str) -> str:
        for _ in range(self.escapes):
            values = {k: json.dumps(v, ensure_ascii=self.ascii)[1:-1] for k, v in values.items()}
        return Template(template).safe_substitute(ready, **values)

    def read_results(self, text: str) -> list[SearchResult]:
        if self.escapes:
            return [result_of(row) for row in rows_in(json_or(text))[1]]
        found = (match.groupdict("") for match in self._result_pattern.finditer(text))
        return [
            SearchResult(*(each.get(name, "") for name in SearchResult._fields)) for each in found
        ]

    def read_page(self, text: str) -> str | None:
        """The page's own text, if it is printed in this format."""
        if self.escapes:
            texts = (value for _, value in places(json_or(text)) if isinstance(value, str))
            return max(texts, key=len, default=None)
        head, _, tail = self.frame.partition("${text}")
        if not (start := re.match(_pattern(head), text)):
            return None
        mark = Template(tail.partition("${")[0]).safe_substitute()
        return text[start.end() :].rpartition(mark)[0] or None if mark else text[start.end() :]

    @cached_property
    def _result_pattern(self) -> re.Pattern[str]:
        return re.compile(f"(?m)^{_pattern(self.result)}$")


PLAIN: dict[Kind, ToolFormat] = {
    "search": ToolFormat(
        kind="search",
        frame="${results}",
        between="\n\n---\n\n",
        result="${n}. ${title}\nURL: ${url}\n${snippet}",
        joiner="\n\n",
        empty="No results found.",
    ),
    "page": ToolFormat(kind="page", frame="${text}", between="\n\n---\n\n"),
}


def _pattern(template: str) -> str:
    """Each slot is a named group the first time, and keeps within its line."""
    pieces, named = re.split(r"(?<!\$)\$\{([a-z]+)\}", template), set()
    for at, piece in enumerate(pieces):
        if at % 2:
            name = "?:" if piece in named else f"?P<{piece}>"
            pieces[at] = "({}{})".format(name, _SLOTS.get(piece, r"[^\n]*"))
            named.add(piece)
        else:
            pieces[at] = re.escape(piece.replace("$$", "$"))
    return "".join(pieces)


def host_of(url: str) -> str:
    return url.partition("://")[2].partition("/")[0]


def held_json(value: Any) -> Any:
    """The object or list that a string holds, if it does."""
    return json_or(value) if isinstance(value, str) and value[:1] in ("{", "[") else None


def places(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Every value within, containers first."""
    if (inner := held_json(value)) is not None:
        yield from places(inner, (*place, None))
        return
    yield place, value
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(each, (*place, key))


def field_of(row: Mapping[str, Any], part: str) -> str | None:
    """The key under which a JSON result has this part."""
    keys = {key.lower(): key for key, value in row.items() if isinstance(value, str)}
    return next((keys[name] for name in FIELDS[part] if name in keys), None)


def result_of(row: Mapping[str, Any]) -> SearchResult:
    title, url, snippet = (
        row.get(field_of(row, part) or "", "") for part in SearchResult._fields[:3]
    )
    return SearchResult(title, url, snippet)


def rows_in(value: Any) -> tuple[Place, list[dict[str, Any]]]:
    """The longest list of results in a JSON value, and where it is."""
    lists = (
        (place, each)
        for place, each in places(value)
        if isinstance(each, list)
        and all(isinstance(row, dict) and URL.match(result_of(row).url) for row in each)
    )
    return max(lists, key=lambda found: len(found[1]), default=((), []))
