"""How often a model is right on the held-out calls that no rule answers.

The world uses the model or the nearest logged result, whichever did better.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from nextstate.core.errors import InputError, ReplyError
from nextstate.core.trajectory import Trajectory, Turn
from nextstate.core.validation import validate
from nextstate.core.yamlio import dump_yaml
from nextstate.learn.amending import add_to_world_file, own_world_file, records_without, write_own
from nextstate.learn.destination import RULES
from nextstate.learn.folder import LearnedWorld
from nextstate.learn.held_out import FOLDS, HeldOutCall, rate
from nextstate.learn.logs import LoggedCall, LoggedRun
from nextstate.learn.world_files import rules_text
from nextstate.models.base import Model
from nextstate.models.config import ModelConfig
from nextstate.models.connect import connect
from nextstate.predict.retrieval import ExampleIndex
from nextstate.sources.learned.rules import Nearest, RuleBook
from nextstate.worlds.world import World

_MAX_CALLS = 10


def model_settings(flags: Mapping[str, Any]) -> ModelConfig:
    """The model that the flags name, as a world file in any folder can name it."""
    config = validate(ModelConfig, dict(flags), "The model's settings")
    for server in config.per_server() if config.base_url else ():
        parts = urlsplit(server.base_url or "")
        if "@" in parts.netloc or parts.query:
            raise InputError(
                "--base-url is written to the world file, so it may hold no password or query. "
                "Put the key in NEXTSTATE_API_KEY."
            )
    if config.name and not config.base_url and Path(config.name).exists():
        return config.model_copy(update={"name": str(Path(config.name).resolve())})
    return config


def measure_model(world: LearnedWorld, config: ModelConfig) -> list[str]:
    """Writes the rates into the rules and the model into the world, and returns a line a tool."""
    block = dump_yaml({"model": config.model_dump(exclude_defaults=True)})
    with closing(connect(config)) as model:
        answers = list(model_answers(world, _declined(world), model, config))
    tools, lines = dict(world.book.tools), []
    for name in dict.fromkeys(call.call.name for call, _ in answers):
        own = [(call, text) for call, text in answers if call.call.name == name]
        measured = {"model": rate(own), "model_name": config.name_in_use}
        nearest = (tools[name].nearest or Nearest()).model_copy(update=measured)
        tools[name] = tools[name].model_copy(update={"nearest": nearest})
        ours = sum(text == call.call.text for call, text in own)
        copied = sum(call.answer == call.call.text for call, _ in own)
        lines.append(
            f"{name}: of {len(own)} held-out calls that no rule answers, the model got {ours} "
            f"right, and the nearest logged result {copied}."
        )
    world.book = world.book.model_copy(update={"tools": tools})
    write_own(world.path.with_name(RULES), rules_text(world.book))
    add_to_world_file(world.path, block)
    return lines or ["The model was not measured: no held-out call was left without a rule."]


def _declined(world: LearnedWorld) -> list[HeldOutCall]:
    """A few of each tool's, from as many tasks as can be. New calls come before repeated ones."""
    counts: dict[tuple[str, str], int] = defaultdict(int)
    ranked: dict[str, list[tuple[bool, int, HeldOutCall]]] = defaultdict(list)
    for call in world.held_out:
        tool = world.book.tools.get(call.call.name)
        if tool and (call.text is None or not any(rule.reply for rule in tool.rules)):
            counts[key := (call.call.name, call.run.task)] += 1
            ranked[key[0]].append((call.same_call is not None, counts[key], call))
    chosen = (sorted(found, key=lambda each: each[:2])[:_MAX_CALLS] for found in ranked.values())
    return [call for found in chosen for *_, call in found]


def model_answers(
    world: LearnedWorld, calls: Sequence[HeldOutCall], model: Model, config: ModelConfig
) -> Iterator[tuple[HeldOutCall, str]]:
    """What the model says to each call, after its run's earlier turns, in a world that has
    neither the examples nor the rebuilt records of the call's task.
    """
    with World.load(own_world_file(world.path)) as loaded:
        whole = loaded.spec
    tasks = list(dict.fromkeys(run.task for run in world.runs))
    for held in (set(tasks[fold::FOLDS]) for fold in range(FOLDS)):
        if not (own := [call for call in calls if call.run.task in held]):
            continue
        examples = [_example(run, whole.domain.name) for run in world.runs if run.task not in held]
        spec = replace(
            whole,
            data=dict(records_without(world, held)),
            examples=examples,
            index=ExampleIndex(whole.domain, examples),
            recordings=False,
            model=config,
        )
        for name in dict.fromkeys(call.call.name for call in own):
            with tempfile.TemporaryDirectory() as folder:
                write_own(rules := Path(folder, RULES), rules_text(_declining(world.book, name)))
                played = World(replace(spec, rules=rules), world.path.stem, model)
            yield from ((call, _answer(played, call)) for call in own if call.call.name == name)


def _declining(book: RuleBook, name: str) -> RuleBook:
    """The rules, with none for this tool, so that its calls reach the model."""
    tool = book.tools[name].model_copy(update={"rules": [], "nearest": None})
    return book.model_copy(update={"tools": {**book.tools, name: tool}})


def _answer(world: World, call: HeldOutCall) -> str:
    """Empty if the model gave no usable reply."""
    episode = world.episode(seed=0)
    for earlier in call.run.calls[: call.index]:
        episode.observe(_turn(earlier))
    with suppress(ReplyError):
        return episode.step(_turn(call.call).action).text
    return ""


def _turn(call: LoggedCall) -> Turn:
    action = {"name": call.name, "arguments": call.arguments}
    return Turn(action=action, observation=call.text, is_error=call.is_error)


def _example(run: LoggedRun, domain: str) -> Trajectory:
    return Trajectory(id=run.task, domain=domain, turns=[*map(_turn, run.calls)])
