"""What is being measured: a world for each domain in the data, kept clear of the test."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nextstate.core.errors import InputError
from nextstate.core.jsonio import dumps
from nextstate.core.trajectory import Trajectory, located_trajectories
from nextstate.core.validation import located
from nextstate.domains.registry import get_domain
from nextstate.domains.tools import ToolDomain
from nextstate.models.checkpoints import weights_stamp
from nextstate.predict.retrieval import ExampleIndex
from nextstate.sim.spec import read_examples
from nextstate.worlds.world import World


@dataclass
class Simulators:
    data: Path
    world_files: Sequence[str] = ()
    examples: Sequence[Path] = ()
    model_only: bool = False
    model: Mapping[str, Any] = field(default_factory=dict)
    """Keywords for `World.load`."""
    trained_on: Sequence[Path] = ()
    """What the model learned from. It is never shown these, but the nearest baseline is."""

    def __post_init__(self) -> None:
        if self.examples and self.world_files:
            raise InputError("Give --world or --examples: a world file names its own examples.")
        self.worlds: dict[str, World] = {}
        self._described: set[str] = set()
        self._recorded: dict[str, tuple[ExampleIndex, set[str]]] = {}
        self._given = [self._load(name) for name in self.world_files]
        for world in self._given:
            self.worlds.setdefault(world.domain, world)
            self._described.add(world.domain)
        self._example_domains = [
            {trajectory.domain for _, trajectory in located_trajectories(path)}
            for path in self.examples
        ]

    def _load(self, source: str | Mapping[str, Any]) -> World:
        world = World.load(source, faults=[], **self.model)
        return world.model_only() if self.model_only else world

    def world(self, domain: str) -> World:
        if domain not in self.worlds:
            get_domain(domain)
            pairs = zip(self.examples, self._example_domains, strict=True)
            files = [str(path) for path, domains in pairs if domain in domains]
            self.worlds[domain] = self._load({"domain": domain, "examples": files})
        return self.worlds[domain]

    def unaware_of(self, trajectory: Trajectory) -> World:
        """The first world of its domain that was not made from the trajectory's group."""
        group, domain = trajectory.group or trajectory.id, trajectory.domain
        for world in [w for w in self._given if w.domain == domain] or [self.world(domain)]:
            if all(group != (each.group or each.id) for each in world.spec.examples):
                return world
        raise InputError(
            f"{self.data}: the group {group!r} is among the examples of every {domain} world, so "
            "the model would be shown the answers. Name a --world that was made from other groups."
        )

    def recorded(self, domain: str) -> ExampleIndex:
        return self._known(domain)[0]

    def _known(self, domain: str) -> tuple[ExampleIndex, set[str]]:
        """The world's examples and the training data, and their groups."""
        if domain not in self._recorded:
            world = self.world(domain)
            spec = world.spec
            known = [*spec.examples]
            for path in self.trained_on:
                known += read_examples(path, spec.domain, required=False)
            index = ExampleIndex(spec.domain, known) if self.trained_on else spec.index
            self._recorded[domain] = index, {each.group or each.id for each in known}
        return self._recorded[domain]

    def trajectories(self) -> Iterator[tuple[int, Trajectory]]:
        """The data, numbered, with actions in their stored form and every called tool defined."""
        for number, (where, trajectory) in enumerate(located_trajectories(self.data)):
            with located(where):
                prepared = self._prepared(trajectory)
            yield number, prepared

    def _prepared(self, trajectory: Trajectory) -> Trajectory:
        domain = self.world(trajectory.domain).spec.domain
        turns = [t.model_copy(update={"action": domain.parse(t.action)}) for t in trajectory.turns]
        context = trajectory.context
        if (
            isinstance(domain, ToolDomain)
            and not context.tools
            and domain.name not in self._described
        ):
            known = {tool["name"]: dict(tool) for tool in domain.tools}
            called = dict.fromkeys(domain.call(turn.action).name for turn in turns)
            if known and not called.keys() <= known.keys():
                others = [{"name": name, "inputSchema": {}} for name in called if name not in known]
                context = context.model_copy(update={"tools": [*known.values(), *others]})
        return trajectory.model_copy(update={"turns": turns, "context": context})

    def survey(self) -> tuple[list[tuple[str, list[int]]], str]:
        """Each trajectory's domain and real turns, and a digest of the data. Refuses a leak."""
        outlines, digest = [], hashlib.sha256()
        tested: set[str] = set()
        for world in self._given:
            if sum(other.domain == world.domain for other in self._given) > 1:
                raise InputError(f"Two of the worlds are of the domain {world.domain}.")
        for _, trajectory in self.trajectories():
            tested.add(trajectory.domain)
            if (group := trajectory.group or trajectory.id) in self._known(trajectory.domain)[1]:
                raise InputError(
                    f"{self.data}: the group {group!r} is also among the world's examples or the "
                    "training data, so its score would mean nothing. "
                    "Split by group, as `nextstate curate` does."
                )
            digest.update(dumps(trajectory.to_dict()).encode(errors="replace"))
            real = [n for n, turn in enumerate(trajectory.turns) if turn.source == "real"]
            outlines.append((trajectory.domain, real))
        if not any(real for _, real in outlines):
            raise InputError(f"{self.data} has no real turns to test on.")
        if self._described - tested:
            unused = ", ".join(sorted(self._described - tested))
            raise InputError(f"{self.data} has no trajectories of the world's domain, {unused}.")
        return outlines, digest.hexdigest()[:16]

    def settings(self) -> dict[str, Any]:
        """All that decides the predictions, besides the data."""
        settings: dict[str, Any] = {"model_only": self.model_only}
        for name, world in sorted(self.worlds.items()):
            spec = world.spec
            parts = [spec.context, spec.data, spec.examples, spec.template, spec.files, spec.state]
            parts += [type(source).__name__ for source in spec.sources]
            parts += [] if spec.rules is None else [spec.rules.read_bytes()]
            parts += [] if spec.run is None else [spec.run.settings]
            parts += [sorted(spec.handlers), [tool.read_only for tool in spec.tools.values()]]
            settings[f"{name} world"] = hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
            settings[f"{name} model"] = spec.model.sampling()
            is_local = spec.model.name and not spec.model.base_url
            if is_local and (stamp := weights_stamp(spec.model.name or "")):
                settings[f"{name} weights"] = stamp
        return settings

    @property
    def concurrency(self) -> int:
        """An embedded model reads prompts one at a time, and keeps the cache of only a few.

        So it gets one request at a time, unless more are asked for.
        """
        models = [world.spec.model for world in self.worlds.values()]
        return min(
            (
                m.concurrency if m.base_url or "concurrency" in m.model_fields_set else 1
                for m in models
            ),
            default=1,
        )

    def close(self) -> None:
        for world in {*self.worlds.values(), *self._given}:
            world.close()
