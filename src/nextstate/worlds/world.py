"""A world: the description of an environment, and the model that plays it."""

import copy
import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from nextstate.core.errors import InputError, brief, suggest
from nextstate.core.files import StrPath
from nextstate.core.jsonio import dumps
from nextstate.core.trajectory import Trajectory
from nextstate.core.validation import Locate, located, validate
from nextstate.core.yamlio import read_yaml
from nextstate.domains.cursors import with_cursor, without_cursor
from nextstate.domains.registry import BUILT_IN
from nextstate.domains.toolbox import Tool, Toolbox, parse_tool
from nextstate.models.base import Model
from nextstate.models.config import ModelConfig
from nextstate.models.connect import connect
from nextstate.shell.starting_files import as_meta
from nextstate.sim.data_files import read_data
from nextstate.sim.episode import Episode, Overrides
from nextstate.sim.paging import Pager
from nextstate.sim.simulator import Simulator
from nextstate.sim.spec import FORMAT, WorldFile, WorldSpec, load_spec, read_files
from nextstate.sim.state import State
from nextstate.sim.unspoiled import unspoiled
from nextstate.worlds.chain import ChainBuilder
from nextstate.worlds.replay.file import ReplayFile

_BUILT_IN_FOLDER = Path(__file__).with_name("built_in")
_START_KEYS = ("files", "data", "not_kept")
_MAX_KEPT_DATA = 2**20


class World:
    """A simulated environment, from which episodes are started. Get one from `World.load`.

    >>> with World.load("swe") as world:
    ...     world.episode(files={"a.txt": "one"}).step("cat a.txt").text
    'one'
    """

    def __init__(self, spec: WorldSpec, name: str, model: Model) -> None:
        self.spec = spec
        self._name = name
        self._model = model
        self._assemble = ChainBuilder(spec)
        self._repeatable = isinstance(model, ReplayFile)

    @classmethod
    def load(
        cls,
        world: StrPath | Mapping[str, Any],
        *,
        model: StrPath | None = None,
        base_url: str | None = None,
        record: StrPath | None = None,
        replay: StrPath | None = None,
        **overrides: Any,
    ) -> Self:
        """Load a world. A model is started only when a step needs it.

        Args:
            world: A built-in world's name, a world file's path, or a mapping with a file's keys.
            model: A hub id, a folder or a `.gguf` file to run here or, with `base_url`, the
                server's name for its model.
            base_url: The address of an OpenAI-compatible server.
            record: A replay file in which to save the model's answers.
            replay: A replay file to answer from, in place of a model.
            **overrides: Replace keys of the world file, or of its `model` block.
        """
        name, value, folder, locate = _read(world)
        given = {key: v for key, v in overrides.items() if v is not None}
        for key in given.keys() - {*WorldFile.model_fields, *ModelConfig.model_fields}:
            known = [*WorldFile.model_fields, *ModelConfig.model_fields, "record", "replay"]
            raise InputError(f"World.load: unknown keyword {key!r}. {suggest(key, known)}")
        keys = {
            key: _absolute(key, given.pop(key)) for key in given.keys() & WorldFile.model_fields
        }
        spec = load_spec(
            {**value, **keys} if isinstance(value, dict) else value,
            folder,
            lambda path: "World.load" if path and path[0] in keys else locate(path),
        )
        given |= {"name": str(model)} if model is not None else {}
        given |= {"base_url": base_url} if base_url is not None else {}
        settings = spec.model.model_dump(exclude_unset=True) | given
        config = validate(ModelConfig, settings, "The model's settings")
        spec = replace(spec, model=config, is_replayed=replay is not None)
        return cls(spec, name, _model(spec.model, record, replay))

    @property
    def name(self) -> str:
        """The name of the world's file without its suffix or, for a mapping, of its domain."""
        return self._name

    @property
    def domain(self) -> str:
        """The name of the world's domain, such as `terminal`."""
        return self.spec.domain.name

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The world's tools, in MCP's format, with a `cursor` where a fault may cut up a result."""
        spec = self.spec
        pager = Pager(spec.domain, spec.tools, spec.faults)
        return pager.offered(copy.deepcopy(spec.context.tools))

    def episode(
        self,
        seed: int | None = None,
        *,
        instruction: str | None = None,
        faults: Sequence[Mapping[str, Any]] | None = None,
        initial_state: str | None = None,
        files: Mapping[str, str | bytes] | StrPath | None = None,
        data: Mapping[str, Any] | StrPath | None = None,
        task: str | None = None,
        max_turns: int | None = None,
    ) -> Episode:
        """Start an episode. Each keyword that is given replaces the world's own value.

        Args:
            seed: Decides the faults and the model's sampling. By default it is drawn at random,
                or is 0 while recording or replaying.
            instruction: Tells the model how to simulate. The agent does not see it.
            faults: Failures to inject, written as in a world file.
            initial_state: How things stand at the start, in words.
            files: The starting files: a mapping of paths to contents, or a folder.
            data: The starting records: a mapping, or a path to read them from.
            task: What the agent is asked to do.
            max_turns: The episode ends after this many actions.
        """
        words = {"instruction": instruction, "initial_state": initial_state, "task": task}
        given = {**words, "seed": seed, "faults": faults, "max_turns": max_turns}
        checked = validate(Overrides, given, "episode()")
        context = {key: text for key, text in words.items() if text is not None}
        spec = replace(self.spec, context=self.spec.context.model_copy(update=context))
        with located("episode()"):
            if checked.faults is not None:
                spec = spec.with_faults(checked.faults)
            if files is not None:
                spec = replace(spec, files=read_files(files, Path(), spec.domain, spec.tools))
            if data is not None:
                spec = replace(spec, data=read_data(data, Path()))
        if (seed := checked.seed) is None:
            seed = 0 if self._repeatable else secrets.randbits(31)
        simulator = self._simulator(spec)
        start = simulator.start(_own_start(spec, self.spec))
        return self._new_episode(simulator, start, seed, checked.max_turns)

    def resume(self, trajectory: Trajectory, turns: int | None = None, seed: int = 0) -> Episode:
        """An episode that goes on from a recorded one.

        Of a recorded machine, only the starting files (`meta["files"]`, or the world's) and what
        the turns show are known.

        Args:
            trajectory: The recorded episode. Its context replaces the world's.
            turns: How many of its turns to keep. By default, all.
            seed: The new episode's seed.
        """
        if trajectory.domain != self.domain:
            raise InputError(f"{trajectory.id} is of {trajectory.domain}, not of {self.domain}.")
        recorded = {key: value for key, value in trajectory.context if value}
        spec = self.spec
        if isinstance(files := trajectory.meta.get("files"), dict):
            spec = replace(spec, files=read_files(files, Path(), spec.domain))
        data, lost = _kept_start(trajectory)
        if data is not None:
            spec = replace(spec, data=data)
        if "files" in lost:
            spec = replace(spec, files={})
        if "data" in lost:
            raise InputError(
                f"{trajectory.id} began with data of its own, too large for a trajectory to keep. "
                "Start an episode with that data, and give it each turn with observe()."
            )
        paged: frozenset[str] = frozenset()
        if "tools" in recorded:
            read_only = tuple(tool.name for tool in spec.tools.values() if tool.read_only)
            tools, paged = _recorded_tools(json.dumps(recorded["tools"]), read_only)
            if paged:
                tools = Toolbox((_unpaged(tool, spec.tools) for tool in tools.values()), read_only)
            spec = replace(spec, tools=tools)
            recorded["tools"] = spec.tools.definitions()
        spec = replace(spec, context=spec.context.model_copy(update=recorded))
        is_known = isinstance(files, dict) or _is_simulated(trajectory)
        spec = replace(
            spec,
            files_are_unknown=not is_known or "files" in lost,
            git_is_unknown=not (trajectory.meta.get("git") or _is_simulated(trajectory)),
            recorded_screen=trajectory.context.initial_observation,
        )
        simulator = self._simulator(spec)
        own = {key: trajectory.meta[key] for key in _START_KEYS if key in trajectory.meta}
        start = replace(simulator.start(copy.deepcopy(own)), paged=paged)
        episode = self._new_episode(simulator, start, seed, None)
        for number, turn in enumerate(trajectory.turns[:turns], 1):
            with located(f"{trajectory.id}, turn {number}"):
                episode.observe(turn)
        return episode

    def close(self) -> None:
        """Let go of the model, and end the sandboxes. Both also stop when the program ends."""
        if self.spec.run is not None:
            self.spec.run.close()
        self._model.close()

    def model_only(self) -> "World":
        """The same world with no source but the model, which the two share."""
        return World(self.spec.model_only(), self._name, self._model)

    def _simulator(self, spec: WorldSpec) -> Simulator:
        is_old_replay = isinstance(self._model, ReplayFile) and bool(self._model.calls)
        return Simulator(spec, self._model, self._assemble, old_paging=is_old_replay)

    def _new_episode(
        self, simulator: Simulator, state: State, seed: int, max_turns: int | None
    ) -> Episode:
        """A subclass overrides this to start episodes of a class of its own."""
        return Episode(simulator, state, seed, max_turns)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<World {self.name!r}, domain {self.domain!r}>"


def _own_start(episode: WorldSpec, world: WorldSpec) -> dict[str, Any]:
    """The files and data that an episode has in place of the world's, so that it can be resumed."""
    meta: dict[str, Any] = {}
    if episode.files is not world.files:
        kept: dict[str, Any] = as_meta(episode.files)
        meta |= kept or {"not_kept": ["files"]}
    if episode.data is not world.data and episode.data != world.data:
        if len(dumps(episode.data)) <= _MAX_KEPT_DATA:
            meta["data"] = episode.data
        else:
            meta["not_kept"] = [*meta.get("not_kept", ()), "data"]
    return meta


def _is_simulated(trajectory: Trajectory) -> bool:
    for number, turn in enumerate(trajectory.turns, 1):
        with located(f"{trajectory.id}, turn {number}"):
            if unspoiled(turn).source in ("state", "run", "model"):
                return True
    return False


def _kept_start(trajectory: Trajectory) -> tuple[dict[str, Any] | None, list[str]]:
    """The episode's own data, and which of its own "files" and "data" were too large to keep."""
    data, lost = trajectory.meta.get("data"), trajectory.meta.get("not_kept") or []
    with located(trajectory.id):
        if not isinstance(data, dict | None):  # a path in a trajectory must never be opened
            raise InputError(f"meta.data must hold the starting records, not {brief(data)}.")
        if not isinstance(lost, list) or any(key not in ("files", "data") for key in lost):
            raise InputError(f"meta.not_kept may list 'files' and 'data', not {brief(lost)}.")
        return None if data is None else read_data(data, Path()), lost


def _model(config: ModelConfig, record: StrPath | None, replay: StrPath | None) -> Model:
    if record is not None and replay is not None:
        raise InputError("Give either record or replay, not both.")
    if replay is not None:
        return ReplayFile(Path(replay))
    model = connect(config)
    name = config.name if config.base_url else config.name_in_use
    return model if record is None else ReplayFile(Path(record), model, name)


@lru_cache(maxsize=64)
def _recorded_tools(definitions: str, read_only: tuple[str, ...]) -> tuple[Toolbox, frozenset[str]]:
    """The tools, and the names of those that were offered with a cursor.

    Checking schemas is slow, and the trajectories of one file mostly share their tools.
    """
    tools = Toolbox(map(parse_tool, json.loads(definitions)), read_only)
    return tools, frozenset(t.name for t in tools.values() if without_cursor(t) != t.definition)


def _unpaged(tool: Tool, own: Toolbox) -> dict[str, Any]:
    """A recorded tool as the world knows it. Replays and the shell go by its exact definition."""
    ours = own.get(tool.name)
    is_ours = ours is not None and with_cursor(ours) == tool.definition
    return ours.definition if ours and is_ours else without_cursor(tool)


def _read(world: StrPath | Mapping[str, Any]) -> tuple[str, Any, Path, Locate]:
    """A world's name, its keys, the folder that its paths start from, and where each key is."""
    if isinstance(world, Mapping):
        return str(world.get("domain")), {"format": FORMAT, **world}, Path(), lambda _: "World.load"
    path = Path(world)
    if isinstance(world, str) and world in BUILT_IN:
        path = _BUILT_IN_FOLDER / f"{world}.yaml"
    elif not path.exists() and not path.suffix and len(path.parts) == 1:
        known = [*BUILT_IN, *(file.name for file in Path().glob("*.y*ml"))]
        raise InputError(f"unknown world {str(world)!r}. {suggest(str(world), known)}")
    document = read_yaml(path)
    return path.stem, document.value, path.parent, document.locate


def _absolute(key: str, value: Any) -> Any:
    """A path that is given as a keyword starts from the working directory."""
    if key == "run" and isinstance(value, Mapping) and "python" in value:
        return {**value, "python": _absolute("files", value["python"])}
    if key not in ("tools", "examples", "template", "rules", "files", "data"):
        return value
    if isinstance(value, list | tuple):
        return [_absolute(key, item) for item in value]
    return str(Path(value).absolute()) if isinstance(value, str | Path) else value
