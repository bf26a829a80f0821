"""A world file's `corpus`, and the site that it makes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from nextstate.core.validation import Record, check_format, validate
from nextstate.search.formats import ToolFormat
from nextstate.search.index import Index
from nextstate.search.pages import ListedPage
from nextstate.search.site import Site

DATA_FORMAT = 1
"""Of the pages in an invented world's `data`."""
IN_DATA = {"in_data": True}


class CorpusSettings(Record):
    pages: Path | None = None
    """A folder of documents, or a JSONL file."""
    site: str = "https://docs.example/"
    """The address that a folder's pages appear under."""
    results: int = Field(default=5, ge=1)
    """The most results of a query, unless the call has an argument such as `max_results`."""
    page_chars: int = Field(default=4000, ge=1)
    """How much of a page one call shows."""
    complete: bool = False
    """Nothing else exists, so the model invents nothing."""
    formats: dict[str, ToolFormat] = Field(default_factory=dict)
    """By tool, how it prints. By default, as the real search environment does."""
    in_data: bool = False
    """The pages are in the world's `data`, as in an invented world."""

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, value: Any) -> Any:
        return {"pages": value} if isinstance(value, str | Path) else value

    @model_validator(mode="after")
    def _has_pages(self) -> Self:
        if (self.pages is not None) == self.in_data:
            raise ValueError("give `pages`: a folder of documents, or a JSONL file.")
        return self

    def open(self) -> Site:
        assert self.pages is not None
        if self.pages.is_dir():
            base = self.site.rstrip("/") + "/"
            return Site(Index.of_folder(self.pages), base, self.results, self.page_chars)
        return Site(Index.of_file(self.pages), "", self.results, self.page_chars)


class _PagesInData(Record):
    format: int
    site: str
    results: int = Field(ge=1)
    page_chars: int = Field(ge=1)
    pages: dict[str, dict[str, str]]


def site_in(data: Mapping[str, Any]) -> Site:
    """An invented world's. Only titles and snippets are searched, so no ranking shows a fact."""
    check_format(dict(data), DATA_FORMAT, "The invented world's data")
    given = validate(_PagesInData, dict(data), "The invented world's data")
    pages = (ListedPage.model_validate(page | {"url": path}) for path, page in given.pages.items())
    return Site(Index.of_summaries(pages), given.site, given.results, given.page_chars)


def with_corpus_key(world: Any) -> Any:
    """An invented world of the first release named two handlers for what `corpus` now does."""
    stored = {name: f"nextstate.agents.fiction:{name}" for name in ("web_search", "web_extractor")}
    handlers = world.get("handlers") if isinstance(world, dict) else None
    if not isinstance(handlers, dict) or not (
        ours := [n for n in stored if handlers.get(n) == stored[n]]
    ):
        return world
    others = {name: handler for name, handler in handlers.items() if name not in ours}
    return {**world, "handlers": others, "corpus": IN_DATA}
