"""AgentWorldBench rows. Each asks about one turn, and several are cut from one trajectory."""

import re
from collections.abc import Iterator
from typing import Any

from nextstate.core.errors import InputError
from nextstate.core.jsonio import json_or
from nextstate.data.importers.raw import RawEpisode, RawTurn
from nextstate.domains.base import Domain
from nextstate.domains.registry import get_domain
from nextstate.domains.screens import ScreenDomain

_ACTION = re.compile(r"^\*\*Action:\*\*\s*?\n(?:\s*(`{3,})\w*\n(.*?)\n\1[ \t]*$|(.*))", re.S | re.M)
_STATE = re.compile(r"\*\*Current State:\*\*\n(.*?)\n*^\*\*Action:\*\*", re.S | re.M)
_TASK = re.compile(r"\*\*Task Instruction:\*\*\s*(.*?)\s*\*\*(?:Current State|Action):", re.S)
_TAGGED = re.compile(r"\s*<predicted_observation>\n?(.*?)\n?</predicted_observation>\s*", re.S)


def is_row(record: dict[str, Any]) -> bool:
    return record.keys() >= {"task", "prompt", "response"} and bool(
        record.keys() & {"turn_idx", "system_str"}
    )


def pieces(row: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    """Rows belong together if they begin alike; `read` parts those that later differ."""
    prompts, responses = (_texts(row[key]) for key in ("prompt", "response"))
    if "current_prompt" in row and len(prompts) == len(responses) - 1:
        prompts.append(row["current_prompt"])
    if not prompts or not responses:
        raise InputError("the row has no prompt or no response.")
    domain = get_domain(str(row["task"]).rpartition("/")[2].lower())
    pairs = zip(prompts, responses, strict=False)
    turns = [[action_in(prompt, domain), observation_in(response)] for prompt, response in pairs]
    context = {"initial_observation": state_in(prompts[0]), "task": task_in(prompts[0])}
    piece = {"domain": domain.name, "id": row.get("id"), "context": context, "turns": turns}
    yield [domain.name, context, turns[0]], piece


def read(rows: list[dict[str, Any]]) -> Iterator[RawEpisode]:
    longest: list[dict[str, Any]] = []
    for row in sorted(rows, key=lambda row: -len(row["turns"])):
        if not any(kept["turns"][: len(row["turns"])] == row["turns"] for kept in longest):
            longest.append(row)
    for row in longest:
        run = RawEpisode("AgentWorldBench", domain=row["domain"], context=row["context"])
        run.group = None if row["id"] is None else f"{row['domain']}-{row['id']}"
        run.steps += [RawTurn(action, observation) for action, observation in row["turns"]]
        yield run


def _texts(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value)


def action_in(prompt: str, domain: Domain) -> Any:
    found = _ACTION.search(prompt)
    if found is None:
        raise InputError("a prompt has no **Action:**.")
    text = found[2] if found[1] else found[3].strip()
    value = None if isinstance(domain, ScreenDomain) else json_or(text)
    return value if isinstance(value, str | dict | list) else text  # `true` is JSON too


def state_in(prompt: str) -> str:
    return found[1] if (found := _STATE.search(prompt)) else ""


def task_in(prompt: str) -> str:
    return found[1] if (found := _TASK.search(prompt)) else ""


def observation_in(response: str) -> str:
    tagged = _TAGGED.fullmatch(response)
    text = re.sub(
        r"\A\s*\*\*Environment Observation:\*\*\n?", "", tagged[1] if tagged else response
    )
    return tagged[1] if (tagged := _TAGGED.fullmatch(text)) else text
