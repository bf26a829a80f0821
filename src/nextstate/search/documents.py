"""Reading text, Markdown, reStructuredText and HTML as a title and short passages."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path

from nextstate.core.files import check_size, read_bytes

SUFFIXES = (".txt", ".md", ".markdown", ".rst", ".html", ".htm")
PASSAGE_CHARS = 600

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BLOCKS = {*_HEADINGS, "p", "div", "li", "dt", "dd", "pre", "tr", "br", "section", "blockquote"}
_UNSEEN = {"script", "style", "nav", "footer", "template", "noscript", "svg"}
_MARKDOWN_HEADING = re.compile(r"#{1,6} +(?P<title>[^\n]+)")
_UNDERLINED = re.compile(r"(?:[=\-~^*#]{3,}\n)?(?P<title>[^\n]+)\n[=\-~^*#]{3,} *(?=\n|$)")


@dataclass
class Passage:
    text: str
    anchor: str = ""
    heading: str = ""


@dataclass
class SearchDocument:
    title: str
    passages: list[Passage]


def read_document(path: Path) -> SearchDocument:
    check_size(path)
    data = read_bytes(path)
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    text = re.sub(r"\r\n?", "\n", data.decode(encoding, "replace")).replace("\0", "")
    title = ""
    if path.suffix.lower() in (".html", ".htm"):
        page = _Page()
        # Python's parser raises at these two, where a browser sees a comment and a bad character.
        text = re.sub(r"&#\d{100,};?", "\ufffd", text.replace("<![", "<! ["))
        page.feed(text + "<p>")  # a last tag ends the last block
        blocks, title = page.main or page.blocks, " ".join(page.title.split())
    else:
        blocks = list(text_blocks(text))
    first = next((block.heading for block in blocks if block.heading), "")
    return SearchDocument(first or title or path.stem, into_passages(blocks))


def text_blocks(text: str) -> Iterator[Passage]:
    for index, part in enumerate(re.split(r"(?ms)(^```.*?^``` *$)", text)):
        if index % 2:
            yield Passage(part)
            continue
        for block in re.split(r"\n\s*\n", part):
            block = block.strip("\n")
            if found := _MARKDOWN_HEADING.match(block) or _UNDERLINED.match(block):
                heading = found["title"].strip(" #")
                yield Passage(
                    f"## {heading}", "-".join(re.findall(r"\w+", heading.lower())), heading
                )
                block = block[found.end() :].strip("\n")
            if block.strip():
                yield Passage(block)


def into_passages(blocks: list[Passage]) -> list[Passage]:
    """Blocks joined up to a size, but never across a heading. Each knows its section."""
    passages: list[Passage] = []
    anchor = heading = ""
    for block in blocks:
        opens = bool(block.heading)
        if opens:
            anchor, heading = block.anchor, block.heading
        for text in _pieces(block.text):
            if opens or not passages or len(passages[-1].text) + len(text) > PASSAGE_CHARS:
                passages.append(Passage(text, anchor, heading))
            else:
                passages[-1].text += f"\n\n{text}"
            opens = False
    return passages


def _pieces(text: str) -> list[str]:
    if len(text) <= PASSAGE_CHARS:
        return [text]
    return textwrap.wrap(
        text, PASSAGE_CHARS, replace_whitespace=False, expand_tabs=False, break_on_hyphens=False
    )


class _Page(HTMLParser):
    """The blocks of a page without its furniture, and those of its main part if it marks one."""

    def __init__(self) -> None:
        super().__init__()
        self.title = ""
        self.blocks: list[Passage] = []
        self.main: list[Passage] = []
        self._text: list[str] = []
        self._block = self._anchor = ""
        self._open: dict[str, tuple[str, int]] = {}
        """For each kind of region that we are in: its tag, and how deeply that tag is nested."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        self._nest(tag, 1)
        if tag in _BLOCKS and not ("tr" in self._open and tag != "tr"):
            self._flush()
            self._block = tag
        if tag in (*_HEADINGS, "section", "dt") and attributes.get("id"):
            self._anchor = attributes["id"] or ""
        if tag in ("td", "th") and "".join(self._text).strip():
            self._text.append(" | ")
        role = attributes.get("role")
        if tag in _UNSEEN or role == "navigation" or attributes.get("class") == "headerlink":
            self._open.setdefault("unseen", (tag, 1))
        elif tag == "main" or role == "main":
            self._open.setdefault("main", (tag, 1))
        elif tag in ("title", "pre", "tr"):
            self._open[tag] = (tag, 1)

    def handle_endtag(self, tag: str) -> None:
        if tag == "table":
            self._open.pop("tr", None)
        if tag in ("tr", "main") or (tag in _BLOCKS and "tr" not in self._open):
            self._flush()
        self._nest(tag, -1)

    def handle_data(self, data: str) -> None:
        if "unseen" in self._open:
            return
        if "title" in self._open:
            self.title += data
        else:
            self._text.append(data)

    def _nest(self, tag: str, change: int) -> None:
        for kind, (opener, depth) in list(self._open.items()):
            if opener == tag:
                self._open[kind] = (tag, depth + change)
                if not depth + change:
                    del self._open[kind]

    def _flush(self) -> None:
        raw, kind = "".join(self._text), self._block
        self._text, self._block = [], ""
        if not raw.strip():
            return
        text = raw.strip("\n") if "pre" in self._open else " ".join(raw.split())
        block = Passage(text)
        if kind in _HEADINGS:
            block = Passage(f"## {text}", self._anchor, text)
        elif kind == "dt" and self._anchor:
            block = Passage(text, self._anchor, self._anchor)
        self._anchor = ""
        self.blocks.append(block)
        if "main" in self._open:
            self.main.append(block)
