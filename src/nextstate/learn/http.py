"""The OpenAPI documents and HAR files among the inputs of `learn` and `init`."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nextstate.core.errors import InputError
from nextstate.core.files import check_size, open_binary
from nextstate.core.jsonio import dumps
from nextstate.core.masking import Masker
from nextstate.core.trajectory import Context, Trajectory, parse_trajectory
from nextstate.learn.destination import API, DATA, EXAMPLES
from nextstate.learn.resources import Resources
from nextstate.rest.api import Api, is_api, read_document
from nextstate.rest.habits import HABITS, Habits
from nextstate.rest.har import HttpExchange, as_turn, document_for, is_har, read_har
from nextstate.sim.spec import FORMAT

_LOOKED_AT = 64 * 2**20


@dataclass(frozen=True)
class HttpInputs:
    api: Api
    runs: list[Trajectory]
    findings: list[str]


def http_inputs(paths: Sequence[Path], mask: bool = True) -> HttpInputs | None:
    """None if there is neither. Each HAR file is a run."""
    files = [
        file
        for path in paths
        for file in (sorted(path.rglob("*.har")) if path.is_dir() else [path])
    ]
    skipped: Counter[str] = Counter()
    apis, logs, others = [], {}, []
    for file in files:
        value = _document(file)
        if is_api(value):
            apis.append(Api(value, str(file)))
        elif is_har(value):
            logs[file] = read_har(value, file, skipped)
        else:
            others.append(file)
    if not apis and not logs:
        return None
    if others or apis[1:]:
        raise InputError(
            "Give one OpenAPI document, HAR files, or both, and no other kind of file."
        )
    exchanges = _of_the_api([each for log in logs.values() for each in log], apis, skipped)
    if logs and not exchanges:
        reasons = "".join(f" {count:,} {why}." for why, count in skipped.items())
        raise InputError(f"The HAR files have no request of an API with its response.{reasons}")
    api = apis[0] if apis else Api(Masker().mask(document_for(exchanges)), "The HAR files")
    wanted, context = set(exchanges), Context(description=api.description)
    runs = [
        Trajectory(id=f"har-{n}", group=f"har-{n}", domain="mcp", context=context, turns=turns)
        for n, log in enumerate(logs.values(), 1)
        if (turns := [t for each in log if each in wanted and (t := as_turn(api, each))])
    ]
    if mask:
        runs = [parse_trajectory(Masker().mask(run.to_dict()), run.id) for run in runs]
    return HttpInputs(
        api, runs, [f"Left out {n:,} of the requests: {why}." for why, n in skipped.items()]
    )


def api_text(api: Api, habits: Habits | None = None) -> str:
    """As JSON, which loads many times as fast as YAML."""
    learned = {} if habits is None else habits.model_dump(exclude_defaults=True)
    return dumps(api.document | ({HABITS: learned} if learned else {}), 1) + "\n"


def api_files(
    http: HttpInputs, resources: Resources | None, prefix: str = ""
) -> tuple[dict[str, Any], dict[str, str]]:
    """A world file's keys, and the text of each file that they name."""
    keys = {"format": FORMAT, "domain": "mcp", "description": http.api.description}
    keys["api"] = prefix + API
    files = {API: api_text(http.api, resources.habits if resources else None)}
    if http.runs:
        keys["examples"] = [prefix + EXAMPLES]
        files[EXAMPLES] = "".join(f"{dumps(run.to_dict())}\n" for run in http.runs)
    if resources is not None and resources.data:
        keys["data"], files[DATA] = prefix + DATA, dumps(resources.data, 1) + "\n"
    return keys, {prefix + name: text for name, text in files.items()}


def _document(file: Path) -> Any:
    """A file that is neither is left to the reader of other logs, which says what is wrong."""
    if file.suffix.lower() == ".har":
        return read_document(file)
    if file.suffix.lower() in (".json", ".yaml", ".yml") and file.is_file():
        with open_binary(file) as stream:
            head = stream.read(_LOOKED_AT)
        if any(word in head for word in (b"openapi", b"swagger", b'"entries"')):
            if file.suffix.lower() != ".json":
                return read_document(file)
            check_size(file)
            with suppress(InputError):
                return read_document(file)
    return None


def _of_the_api(
    exchanges: list[HttpExchange], apis: list[Api], skipped: Counter[str]
) -> list[HttpExchange]:
    """Those that the document has, of the host that has the most."""
    known = [each for each in exchanges if not apis or as_turn(apis[0], each)]
    hosts = Counter(each.host for each in known)
    host = max(hosts, key=hosts.__getitem__, default="")
    kept = [each for each in known if each.host == host]
    skipped += Counter(
        {
            "not in the document": len(exchanges) - len(known),
            "to another host": len(known) - len(kept),
        }
    )
    return kept
