"""The world file, and reading everything that it names."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator, model_validator

from nextstate.core.errors import InputError, brief
from nextstate.core.files import read_text, unreadable
from nextstate.core.jsonio import read_json
from nextstate.core.plugins import load_reference
from nextstate.core.trajectory import Context, Trajectory, located_trajectories
from nextstate.core.validation import Locate, Record, check_format, located, validate
from nextstate.core.yamlio import read_yaml
from nextstate.domains.base import Domain
from nextstate.domains.file_servers import file_tools
from nextstate.domains.mcp import Mcp
from nextstate.domains.offers import Offers
from nextstate.domains.registry import get_domain
from nextstate.domains.search import Search
from nextstate.domains.swe import Swe
from nextstate.domains.terminal import Terminal
from nextstate.domains.toolbox import Toolbox, parse_tool, tool_entries
from nextstate.domains.tools import ToolDomain
from nextstate.models.config import ModelConfig
from nextstate.predict.retrieval import ExampleIndex
from nextstate.rest.api import Api, read_document
from nextstate.sandbox.runner import ProgramRunner
from nextstate.sandbox.settings import RunSettings
from nextstate.screens.dialects import DIALECTS
from nextstate.search.corpus import CorpusSettings, with_corpus_key
from nextstate.shell import starting_files
from nextstate.shell.filesystem import Folder
from nextstate.shell.machine import HOME
from nextstate.sim.data_files import read_data
from nextstate.sim.faults import Fault
from nextstate.sim.targets import Targets

FORMAT = 1

Handler = Callable[[dict[str, Any], dict[str, Any]], Any]


class WorldFile(Record):
    format: int
    """1."""
    domain: str
    """One of the seven, or `module:Class` for your own."""
    description: str = ""
    """What the environment is."""
    tools: list[Any] = Field(default_factory=list)
    """A file, or a list of tools and files, in MCP, OpenAI, Anthropic or Gemini format."""
    read_only: list[str] = Field(default_factory=list)
    """Names or globs of tools that change nothing, beside those with MCP's `readOnlyHint`."""
    initial_state: str = ""
    """Prose that only the model sees."""
    initial_observation: str | None = None
    """What the agent sees first."""
    data: Any = Field(default_factory=dict)
    """Records that handlers, rules and the model share, or the path of a file that holds them."""
    instruction: str = ""
    """Steers the model in words. Small models mostly ignore it; faults always hold."""
    task: str = ""
    """The agent's goal, shown to the model beside the screen."""
    examples: list[str] = Field(default_factory=list)
    """Trajectory files to draw on."""
    rules: str | None = None
    """For `mcp` and `search`: a file of learned rules, asked after handlers."""
    graph: str | None = None
    """For `web`, `android` and `os`: the file of a learned app."""
    server: str | None = None
    """A file with an MCP server's instructions, resources and prompts."""
    api: str | None = None
    """For `mcp`: an OpenAPI document, whose operations are tools and are served as REST."""
    corpus: CorpusSettings | None = None
    """For `search`: the pages to rank and open."""
    template: str | None = None
    """A file with your own system prompt."""
    files: Any = None
    """For `terminal`, `swe` and file servers: paths and their text, or a folder to be `/app`."""
    state: bool = True
    """`false` turns off the exact shell and computed screens, so the model answers instead."""
    run: RunSettings | None = None
    """For `terminal` and `swe`: programs that really run, in a sandbox."""
    handlers: dict[str, Any] = Field(default_factory=dict)
    """By tool, the `module:function` that answers it."""
    sources: list[Any] = Field(default_factory=list)
    """Your own sources, as `module:Class`, asked before the built-in ones."""
    faults: list[Fault] = Field(default_factory=list)
    """Failures to inject."""
    model: ModelConfig = Field(default_factory=ModelConfig)
    """The model and its settings."""

    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {k: v for k, v in value.items() if v is not None or k not in cls.model_fields}

    @field_validator("tools", "examples", "read_only", "sources", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        items = value if isinstance(value, list | tuple) else [value]
        return [str(item) if isinstance(item, Path) else item for item in items]


@dataclass(frozen=True)
class WorldSpec:
    """A world file with everything that it names read in and checked.

    Attributes:
        context: The `description`, `initial_state`, `instruction` and `task`.
        data: The starting records. They are shared by all episodes: do not change them.
        files: The starting files, as bytes by absolute path.
        folder: Where the world file is, which its paths start from.
    """

    domain: Domain
    context: Context
    tools: Toolbox
    data: dict[str, Any]
    examples: Sequence[Trajectory]
    template: str | None
    files: Mapping[str, bytes]
    state: bool
    handlers: Mapping[str, Handler]
    faults: Sequence[Fault]
    model: ModelConfig
    index: ExampleIndex
    folder: Path
    sources: Sequence[Any] = ()
    """The user's own sources."""
    run: ProgramRunner | None = None
    """What really runs the listed programs."""
    rules: Path | None = None
    """The file of learned rules."""
    graph: Path | None = None
    """The file of a learned app's screens."""
    corpus: CorpusSettings | None = None
    api: Api | None = None
    offers: Offers | None = None
    """What the MCP server that it stands in for has beside its tools."""
    recordings: bool = True
    """Whether a read may be answered from the examples."""
    guesses: bool = True
    """Whether learned rules may assume a record or an effect, or adapt a logged result."""
    files_are_unknown: bool = False
    """Whether it follows a real machine, of which nothing unseen may be assumed."""
    git_is_unknown: bool = False
    """Whether it follows a real machine that may lack the repository of its files."""
    recorded_screen: str | None = None
    system: str | None = None
    """The system prompt of a conversation that the episode goes on from."""
    is_replayed: bool = False
    """Whether no model will read its prompts, so that nothing need be fetched for them."""

    @property
    def first_screen(self) -> str:
        """What the machine showed first. A recording that shows nothing says nothing of it."""
        recorded = self.recorded_screen
        return self.context.initial_observation if recorded is None else recorded

    def without_examples(self) -> "WorldSpec":
        return replace(self, examples=[], index=ExampleIndex(self.domain, []))

    def model_only(self) -> "WorldSpec":
        """The same world with no source but the model."""
        unlearned = replace(self, rules=None, graph=None, corpus=None, api=None, recordings=False)
        return replace(unlearned, state=False, handlers={}, sources=(), run=None)

    @property
    def targets(self) -> Targets:
        domain, seen = self.domain, {*self.handlers}
        if isinstance(domain, Swe):
            seen |= {path.rpartition("/")[2] for path in self.files}
        elif not self.tools and not isinstance(domain, Terminal):
            seen |= _names_in_use(domain, self.examples, self.context.description, self.template)
        return Targets(domain, self.tools, sorted(seen))

    def with_faults(self, faults: Sequence[Fault]) -> "WorldSpec":
        if faults:
            self.targets.check_all(faults)
        return replace(self, faults=faults)


def _names_in_use(
    domain: Domain, examples: Sequence[Trajectory], description: str, template: str | None
) -> set[str]:
    """What the examples call. Screens have dialects, which a world's own texts may describe."""
    names = {domain.call(turn.action).name for example in examples for turn in example.turns}
    return names | set(
        re.findall(r"\w+", f"{description} {template or ''}" if domain.verbs else "")
    )


def load_spec(value: Any, folder: Path, locate: Locate) -> WorldSpec:
    check_format(value, FORMAT, locate)
    file = validate(WorldFile, with_corpus_key(value), locate)
    with located(locate(["domain"])):
        domain = get_domain(file.domain, folder)
    examples: list[Trajectory] = []
    for index, name in enumerate(file.examples):
        with located(locate(["examples", index])):
            examples += read_examples(_path(folder, name), domain)
    with located(locate(["api"])):
        api = None if file.api is None else Api(read_document(_path(folder, file.api)), file.api)
        if api is not None and not isinstance(domain, Mcp):
            raise InputError(f"only mcp worlds have an api, not {domain.name} worlds.")
    tools = _toolbox(file, domain, folder, locate, api)
    for index, pattern in enumerate(file.read_only):
        with located(locate(["read_only", index])):
            if "*" not in pattern:
                tools.check_pattern(pattern)
    handlers = {}
    for name, reference in file.handlers.items():
        with located(locate(["handlers", name])):
            tools.check_name(name)
            handlers[name] = _handler(reference, folder)
    sources = []
    for index, reference in enumerate(file.sources):
        with located(locate(["sources", index])):
            sources.append(_source(reference, folder))
    with located(locate(["data"])):
        data = read_data(file.data, folder)
    with located(locate(["rules"])):
        rules = None if file.rules is None else _path(folder, file.rules)
        if rules is not None and (not isinstance(domain, ToolDomain) or isinstance(domain, Swe)):
            raise InputError(f"only worlds of tools have rules, not {domain.name} worlds.")
    with located(locate(["graph"])):
        graph = None if file.graph is None else _path(folder, file.graph)
        if graph is not None and domain.name not in DIALECTS:
            raise InputError(f"only worlds of screens have a graph, not {domain.name} worlds.")
    with located(locate(["corpus"])):
        if (corpus := file.corpus) is not None and not isinstance(domain, Search):
            raise InputError(f"only search worlds have a corpus, not {domain.name} worlds.")
        if corpus is not None and corpus.pages is not None:
            corpus = corpus.model_copy(update={"pages": _path(folder, corpus.pages)})
    with located(locate(["server"])):
        path = None if file.server is None else _path(folder, file.server)
        offers = None if path is None else validate(Offers, read_json(path), str(path))
    with located(locate(["template"])):
        template = None if file.template is None else read_text(_path(folder, file.template))
    with located(locate(["files"])):
        files = read_files(file.files, folder, domain, tools)
    model, initial = file.model, file.initial_observation
    # Unlike Path.exists, this takes a name that is too long for a file.
    if model.name and not model.base_url and os.path.exists(folder / model.name):  # noqa: PTH110
        model = model.model_copy(update={"name": str(folder / model.name)})
    context = Context(
        description=file.description,
        tools=tools.definitions(),
        initial_state=file.initial_state,
        initial_observation=domain.initial_observation if initial is None else initial,
        instruction=file.instruction,
        task=file.task,
    )
    spec = WorldSpec(
        domain=domain,
        context=context,
        tools=tools,
        data=data,
        examples=examples,
        template=template,
        rules=rules,
        graph=graph,
        offers=offers,
        api=api,
        corpus=corpus,
        files=files,
        state=file.state,
        handlers=handlers,
        faults=file.faults,
        model=model,
        index=ExampleIndex(domain, examples),
        folder=folder,
        sources=sources,
    )
    for name in handlers if domain.verbs else ():
        with located(locate(["handlers", name])):
            replace(spec, handlers={}).targets.check_name(name)
    for index, fault in enumerate(file.faults):
        targets = spec.targets
        with located(locate(["faults", index, "tool"])):
            targets.check_name(fault.tool)
        with located(locate(["faults", index, "match"])):
            targets.check_match(fault)
    if file.run is None or not file.run.programs:
        return spec
    with located(f"{locate(['run'])}: run"):
        if not isinstance(domain, Terminal | Swe):
            raise InputError(
                f"only terminal and swe worlds run programs, not {domain.name} worlds."
            )
        if not file.state:
            raise InputError("programs run on the episode's files, and state: false keeps none.")
        project = folder / file.files if file.files and isinstance(file.files, str | Path) else None
        return replace(spec, run=ProgramRunner.checked(file.run, folder, project))


def _path(folder: Path, name: str | Path) -> Path:
    """A path that a world names, once it is known to lead to something."""
    path = folder / name
    try:
        path.stat()
    except OSError as error:
        raise unreadable(path, error) from None
    except ValueError:
        raise InputError(f"{brief(name)} cannot be the name of a file.") from None
    return path


def read_examples(path: Path, domain: Domain, required: bool = True) -> list[Trajectory]:
    """The file's trajectories in this domain, with their actions in its stored form."""
    found, others = [], set()
    for where, trajectory in located_trajectories(path):
        if trajectory.domain != domain.name:
            others.add(trajectory.domain)
            continue
        with located(where):
            turns = [
                turn.model_copy(update={"action": domain.parse(turn.action)})
                for turn in trajectory.turns
            ]
        found.append(trajectory.model_copy(update={"turns": turns}))
    if required and others and not found:
        raise InputError(f"{path} has no {domain.name} trajectories, only {sorted(others)}.")
    return found


def read_tools(path: Path) -> list[dict[str, Any]]:
    value = read_document(path)
    with located(str(path)):
        entries = tool_entries(value)
    tools = []
    for index, entry in enumerate(entries):
        try:
            tools.append(parse_tool(entry))
        except InputError as error:
            raise InputError(f"{_place_of_tool(path, value, index)}: {error}") from None
    return tools


def _place_of_tool(path: Path, value: Any, index: int) -> str:
    keys: list[str | int] = []
    for key in ("result", "tools"):
        if isinstance(value, dict) and key in value:
            keys, value = [*keys, key], value[key]
    try:
        return read_yaml(path).locate([*keys, index])  # JSON is YAML too, if it has no tabs
    except InputError:
        return f"{path}: entry {index + 1}"


def _toolbox(
    file: WorldFile, domain: Domain, folder: Path, locate: Locate, api: Api | None
) -> Toolbox:
    if not isinstance(domain, ToolDomain):
        if file.tools:
            raise InputError(f"{locate(['tools'])}: the {domain.name} domain has no tools.")
        return Toolbox([])
    tools: dict[str, Mapping[str, Any]] = {t["name"]: t for t in (api.tools() if api else ())}
    for index, entry in enumerate(file.tools):
        with located(locate(["tools", index])):
            if isinstance(entry, str):
                definitions = read_tools(_path(folder, entry))
            else:
                definitions = [parse_tool(tool) for tool in tool_entries(entry)]
            for tool in definitions:
                if tools.setdefault(tool["name"], tool) != tool:
                    raise InputError(f"the tool {tool['name']!r} is defined twice.")
    return Toolbox(tools.values() or domain.tools, file.read_only)


def _handler(reference: Any, folder: Path) -> Handler:
    handler: Handler = (
        load_reference(reference, folder) if isinstance(reference, str) else reference
    )
    if not callable(handler):
        raise InputError(f"{brief(reference)} is not a function, or 'module:function'.")
    return handler


def _source(reference: Any, folder: Path) -> Any:
    """A source, given as one, as its class, or as 'module:Class'."""
    source = load_reference(reference, folder) if isinstance(reference, str) else reference
    for method in ("start", "answer", "observe"):
        if not callable(getattr(source, method, None)):
            raise InputError(f"{brief(reference)} is not a source: it has no method {method!r}.")
    try:
        return source() if isinstance(source, type) else source
    except Exception as error:
        raise InputError(f"{source.__name__}() raised {type(error).__name__}: {error}.") from error


def read_files(
    files: Any, folder: Path, domain: Domain, tools: Toolbox | None = None
) -> dict[str, bytes]:
    """With `tools`, an mcp world must have some that would use the files."""
    is_served = isinstance(domain, Mcp) and (tools is None or file_tools(tools.definitions()))
    if files and not is_served and not isinstance(domain, Terminal | Swe):
        raise InputError(
            "only terminal and swe worlds have files, and mcp worlds with the tools of the "
            f"reference filesystem or git server. This {domain.name} world has no such tool."
        )
    is_folder = files and isinstance(files, str | Path)
    found = starting_files.read_files(_path(folder, files) if is_folder else files)
    if is_served and files is not None and not found:  # an empty folder is served too
        found = starting_files.LoadedFiles()
        found.others[HOME] = Folder()
    return found
