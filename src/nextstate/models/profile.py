"""How a checkpoint was trained to be prompted.

It is kept as a comment in the chat template, the one thing that follows a model everywhere: into a
GGUF file, onto the hub and into a server.
"""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from nextstate.core.files import read_text
from nextstate.core.jsonio import parse_json
from nextstate.core.validation import Record, check_format, validate

FORMAT = 1
_COMMENT = re.compile(r"\{# nextstate (\{[^#]*\}) #\}")


@dataclass(frozen=True, slots=True)
class Profile:
    layout: Literal["terse", "brief", "full"]
    template: str | None = None
    thinking: bool = False


class _Stored(Record):
    format: int
    profile: Profile


def with_profile(chat_template: str, profile: Profile) -> str:
    text = json.dumps({"format": FORMAT, "profile": asdict(profile)})
    # Servers search a template's source for tags, and a # could end the comment.
    text = text.replace("#", r"\u0023").replace("<", r"\u003c")
    bare = without_profile(chat_template).removesuffix("\n")  # as Jinja would have dropped it
    return f"{bare}{{# nextstate {text} #}}"


def without_profile(chat_template: str) -> str:
    return _COMMENT.sub("", chat_template)


def profile_in(chat_template: object) -> Profile | None:
    found = _COMMENT.search(chat_template) if isinstance(chat_template, str) else None
    if found is None:
        return None
    where = "The model's chat template"
    value = parse_json(found[1], where)
    check_format(value, FORMAT, where)
    return validate(_Stored, value, where).profile


def profile_of(folder: Path) -> Profile | None:
    file = folder / "chat_template.jinja"
    return profile_in(read_text(file)) if file.is_file() else None
