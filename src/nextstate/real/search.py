"""A search engine over a folder of documents."""

import asyncio
import random
import sqlite3
from contextlib import closing
from pathlib import Path

from nextstate.core.env import Observation
from nextstate.core.errors import InputError, RealEnvError
from nextstate.core.files import StrPath
from nextstate.core.trajectory import Action, Context
from nextstate.domains.search import Search
from nextstate.domains.toolbox import Toolbox
from nextstate.real.base import RealEnv
from nextstate.search.formats import PLAIN, SearchCall, batch_problem, read_call
from nextstate.search.index import Index
from nextstate.search.site import EMPTY_QUERY, Site

_DOMAIN = Search()
_TOOLS = Toolbox(_DOMAIN.tools)
_ARGUMENTS = {"web_search": ["query"], "web_extractor": ["url", "goal"]}


class RealSearch(RealEnv):
    """A search engine over a folder of documents. Nothing is fetched.

    Args:
        folder: The documents. Each is a page at its path under `base_url`.
        base_url: The address that the pages appear to have.
        results: The most results of one search.
        page_chars: How many characters of a page one call shows.
        task: The agent's task, for the trajectory.
        group: The `group` of the trajectory.
        max_turns: The episode ends after this many actions.
    """

    def __init__(
        self,
        folder: StrPath,
        *,
        base_url: str = "https://docs.example/",
        results: int = 5,
        page_chars: int = 4000,
        task: str = "",
        group: str | None = None,
        max_turns: int | None = None,
    ) -> None:
        if results < 1 or page_chars < 1:
            raise InputError("`results` and `page_chars` must be at least 1.")
        self._site = Site(_open(Path(folder)), base_url.rstrip("/") + "/", results, page_chars)
        self._task = task
        super().__init__("search", group=group, max_turns=max_turns)

    async def _start(self) -> Context:
        site = self._site
        return Context(
            description=f"A search engine over the {len(site.titles)} pages of {site.base}",
            tools=_TOOLS.definitions(),
            task=self._task,
        )

    async def _stop(self) -> None:
        self._site.index.close()

    async def _perform(self, action: Action) -> Observation:
        assert isinstance(action, dict)
        name, arguments = action["name"], action["arguments"]
        if name not in _TOOLS:
            return Observation(_DOMAIN.unknown_tool(name), True)
        if isinstance(arguments, dict):
            arguments = _DOMAIN.canonical(name, arguments)
        if problem := _TOOLS[name].input.problem(arguments):
            return Observation(_DOMAIN.bad_arguments(name, problem), True)
        call = read_call({key: arguments[key] for key in _ARGUMENTS[name] if key in arguments})
        if problem := batch_problem(call) if call else "each item must be a string":
            return Observation(_DOMAIN.bad_arguments(name, problem), True)
        assert call is not None
        try:
            parts = [await asyncio.to_thread(self._answer, call, item) for item in call.items]
        except sqlite3.Error as error:
            raise RealEnvError(f"The search index failed: {error}.") from None
        text = (PLAIN[call.kind].between or "").join(part.text for part in parts)
        return Observation(text, all(part.is_error for part in parts))

    def _answer(self, call: SearchCall, item: str) -> Observation:
        if call.kind == "page":
            return self._site.extract(item, call.goal)
        if not item.strip():
            return EMPTY_QUERY
        return Observation(PLAIN["search"].write_results(item, self._site.search(item)), False)


def _open(folder: Path) -> Index:
    try:
        return Index.of_folder(folder)
    except sqlite3.Error as error:
        raise RealEnvError(f"{folder} could not be indexed: {error}.") from None


def python_docs() -> Path | None:
    """Debian's copy of Python's manual. Other packages' manuals match the pattern too."""
    manuals = sorted(Path("/usr/share/doc").glob("python3*/html/library/index.html"))
    return manuals[0].parents[1] if manuals else None


def for_episode(source: str | None, seed: int) -> RealEnv:
    """A folder, by default Python's manual, with a seeded page's title as the topic to research."""
    folder = python_docs() if source is None else Path(source)
    if folder is None:
        raise RealEnvError(
            "Python's manual (python3-doc) is not installed. Run scripts/install-system-packages, "
            "or name a folder of documents with --source."
        )
    with closing(_open(folder)) as index:
        path, title = random.Random(seed).choice(list(index.titles().items()))
    return RealSearch(
        folder,
        base_url="https://docs.python.org/3/" if source is None else "https://docs.example/",
        results=4,
        page_chars=1200,
        task=f"Research: {title}",
        group=f"search-{path}",
    )
