"""A whole invented world, and the folder that holds it."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from random import Random
from typing import Any

from nextstate.core.files import StrPath, new_folder, replacing_folder
from nextstate.core.jsonio import encode_line
from nextstate.core.yamlio import dump_yaml
from nextstate.fiction.database import STEMS, draw_rows, to_sqlite
from nextstate.fiction.pages import write_pages
from nextstate.fiction.questions import Question, ask
from nextstate.fiction.schema import Theme
from nextstate.fiction.themes import get_theme
from nextstate.search.corpus import DATA_FORMAT, IN_DATA

QUESTIONS = "questions.jsonl"
WORLD: Mapping[str, Any] = {
    "format": 1,
    "domain": "search",
    "description": "A search engine over an invented world.",
    "corpus": IN_DATA,
}
"""What every invented world is, but for its `data`."""


@dataclass(frozen=True)
class Fiction:
    """An invented world to search, with questions about it. Get one from `invent`.

    Attributes:
        world: What `World.load` takes.
        questions: Questions that only a search of this world can answer, with their answers.
        database: An SQLite file of the facts that the pages were written from.
    """

    world: dict[str, Any] = field(repr=False)
    questions: list[Question] = field(repr=False)
    database: bytes = field(repr=False)

    def save(self, folder: StrPath) -> None:
        """Write the world, its questions and its pages, whole or not at all.

        Args:
            folder: A folder that is empty, or does not exist yet.
        """
        with replacing_folder(new_folder(folder)) as scratch:
            (scratch / "world.yaml").write_bytes(dump_yaml(self.world).encode())
            (scratch / "world.sqlite").write_bytes(self.database)
            lines = (encode_line(question.model_dump()) for question in self.questions)
            (scratch / QUESTIONS).write_bytes(b"".join(lines))
            for path, page in self.world["data"]["pages"].items():
                file = scratch / "documents" / path
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(page["text"].encode())


def invent(seed: int = 0, theme: str | Theme = "harbours") -> Fiction:
    """Invent a world of facts that no model can know. The same arguments give the same world.

    Args:
        seed: Decides the names and the facts.
        theme: The name of a built-in theme, or any topic.

    >>> from nextstate import World
    >>> fiction = invent(seed=1)
    >>> search = {"name": "web_search", "arguments": {"query": fiction.questions[0].question}}
    >>> World.load(fiction.world).episode().step(search).source
    'state'
    """
    theme = get_theme(theme) if isinstance(theme, str) else theme
    rng = Random(f"{seed} {theme.name}")
    rows = draw_rows(theme, rng)
    pages = write_pages(theme, rows, rng)
    site = f"https://{rng.choice(STEMS).lower()}.example/"
    shown = "\n".join(
        f"{page['title']}\n{site}{path}#{page['anchor']}\n{page['snippet']}"
        for path, page in pages.items()
    )
    with closing(to_sqlite(theme, rows)) as db:
        questions, database = ask(theme, rows, db, shown, seed, rng), db.serialize()
    data = {"format": DATA_FORMAT, "site": site, "results": 3, "page_chars": 600, "pages": pages}
    description = f"A search engine over {theme.source}, in an invented world."
    return Fiction({**WORLD, "description": description, "data": data}, questions, database)
