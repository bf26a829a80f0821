"""What the judge is told to look for."""

import hashlib
from pathlib import Path

from nextstate.core.errors import InputError
from nextstate.core.files import read_text

DIMENSIONS = ("format", "factuality", "consistency", "realism", "quality")

_GENERAL = """\
You grade a simulator. An agent took an action in a real environment, and the simulator predicted \
what came back. You have both the prediction and the real observation.

Sort the real observation's content into three kinds, and hold each to its own standard:
- What follows from the history and the action must match exactly.
- What the simulator had no way to know need only be plausible, and contradict nothing.
- Values that differ on every run, such as times and generated ids, need only the right form.

Score five things separately:
- format: the layout, fields and notation are those of the real observation.
- factuality: the values, and whether the action succeeded, are right by the standards above.
- consistency: nothing conflicts with earlier turns, and their effects have lasted.
- realism: the real environment could have produced this.
- quality: nothing that the agent needs is missing, and nothing is added.
"""
_SCREEN = (
    "Compare first what the action changed. A copy of the previous screen is wrong on factuality "
    "whenever the real one changed, however much else matches. Untouched elements must stay."
)
_DOMAINS = {
    "mcp": "This is a tool server. Keys, nesting and types matter; key order does not. A record "
    "read after a write must show the write. A success in place of an error is a grave fault.",
    "search": "This is a search engine. Other results than the real ones can be fine if they are "
    "as relevant and as specific. Invented facts that contradict the real ones are not, nor is "
    "an answer to the agent's question in place of results.",
    "terminal": "This is a terminal's screen. Prompts, echoed commands, the working directory and "
    "the wording of errors matter, as does whether a program is still running.",
    "swe": "These are a coding agent's tools. File contents that were shown or written before must "
    "be exact. Which tests pass, and where an error arises, matter more than timings.",
    "android": f"This is a phone's view hierarchy. {_SCREEN} Check which screen or dialog is open.",
    "web": f"This is a web page's accessibility tree. {_SCREEN} New element ids are arbitrary.",
    "os": f"This is a desktop's accessibility tree. {_SCREEN} Check the focus and open windows; "
    "the coordinates of new elements need only be plausible.",
}


class Rubrics:
    """Ours, or those in a folder laid out as `<domain>/judge_system_prompt.txt`."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._texts = {domain: f"{_GENERAL}\n{text}" for domain, text in _DOMAINS.items()}
        if folder is not None:
            files = sorted(folder.glob("*/judge_system_prompt.txt"))
            files = files or sorted(folder.glob("prompts/*/judge_system_prompt.txt"))
            if not files:
                raise InputError(f"{folder} has no <domain>/judge_system_prompt.txt.")
            self._texts = {file.parent.name: read_text(file) for file in files}

    @property
    def name(self) -> str:
        digest = hashlib.sha256(repr(self._texts).encode()).hexdigest()[:8]
        return f"{'nextstate' if self._folder is None else 'custom'}-{digest}"

    def of(self, domain: str) -> str:
        if self._folder is not None and domain not in self._texts:
            raise InputError(f"{self._folder} has no rubric for the domain {domain!r}.")
        return self._texts.get(domain, _GENERAL)
