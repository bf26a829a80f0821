"""Model-answered steps, each kind beside its baseline.

    python benchmarks/speed.py   # or name some of the rows

The trained model is that of `make recipe`. Fresh real episodes are recorded,
and their actions are played greedily, with the simulator living on its own outputs. Loading a model
is not timed; reading the first prompt is.
"""

import argparse
import asyncio
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files
from pathlib import Path

from speed_baselines import default_server, generate_loop, memory_bandwidth, timed

sys.path.insert(0, str(Path(__file__).parents[1] / "examples/agents"))

import steps as commands

import nextstate
from nextstate.agents.llm import open_model
from nextstate.core import aio
from nextstate.models import checkpoints, derived
from nextstate.models.base import Request
from nextstate.models.config import STARTER

OUT = Path("runs/speed")
BASE, SHELL = commands.BASE, "runs/recipe/cpt"
UNSEEN_SEED = 2_000_000
SERVICES = "billing search mailer gateway reports accounts images ledger orders maps chat feeds"
NOTES = "\n".join(
    f"The {name} service runs on another machine. It listens on port {8000 + index} and writes "
    f"its log to /var/log/{name}.log there. It was last released from the main branch on a "
    "Monday, and all of its tests passed at that time. Its team reviews every change before it "
    "is merged, and keeps a week of backups."
    for index, name in enumerate(SERVICES.split())
)
"""Brings the first prompt to about 1,000 tokens."""


def record(domain, episodes, **flags):
    out = OUT / f"{domain}.jsonl"
    flags |= {"episodes": episodes, "seed": UNSEEN_SEED, "out": out, "done": out}
    commands.nextstate("record", domain, **flags)
    return list(nextstate.read_trajectories(out))[:episodes]


@cache
def shell_episodes():
    def padded(episode):
        description = f"{episode.context.description}\n{NOTES}"
        context = episode.context.model_copy(update={"description": description})
        return episode.model_copy(update={"context": context})

    return list(map(padded, record("terminal", 16)))


@dataclass
class Step:
    turn: nextstate.Turn
    screen: str
    layout: object
    requests: list = field(default_factory=list)
    completions: list = field(default_factory=list)
    text: str = ""

    def is_right(self, text):
        return text.split() == self.turn.observation.split()


class Player:
    """Plays one episode. It is also that episode's model, to see what is asked and answered."""

    def __init__(self, env, turns):
        self.model, self.turns, self.steps = env.model, turns, []
        self.env = env.prompted(model=self)

    async def describe(self):
        return await self.model.describe()

    async def complete(self, request, on_delta=None):
        self.steps[-1].requests.append(request)
        self.steps[-1].completions.append(await self.model.complete(request))
        return self.steps[-1].completions[-1]

    async def play(self):
        layout = self.env.layout(await self.describe())
        for turn in self.turns:
            self.steps.append(step := Step(turn, self.env.screen, layout))
            with suppress(nextstate.ReplyError):
                step.text = (await self.env.astep(turn.action)).text
        return self.steps


def play(episodes, together=False, **settings):
    """The seconds that nextstate takes, and each episode's steps."""

    async def play_all():
        playing = (player.play() for player in players)
        return await asyncio.gather(*playing) if together else [await each for each in playing]

    with nextstate.World.load({"domain": episodes[0].domain}, temperature=0, **settings) as world:
        start = (lambda *_: world.episode()) if "files" in settings else world.resume
        players = [Player(start(episode, 0), episode.turns) for episode in episodes]
        warm_up = Request([{"role": "user", "content": "Warm up."}], max_tokens=4)
        aio.run(players[0].model.complete(warm_up))
        return timed(lambda: aio.run(play_all()))


def flat(episodes):
    return [step for steps in episodes for step in steps]


def right(steps):
    return sum(step.is_right(step.text) for step in steps)


def scores(steps, replies):
    """How many turns match the real ones, apart from white space: ours, then a baseline's."""
    theirs = sum(
        step.is_right(step.layout.observation(reply, step.turn.action, step.screen))
        for step, reply in zip(steps, replies, strict=True)
    )
    return f"right: {right(steps)} and {theirs}"


def usage(steps):
    calls = [completion for step in steps for completion in step.completions]
    prompts, cached = sum(c.prompt_tokens for c in calls), sum(c.cached_tokens for c in calls)
    retries = len(calls) - sum(bool(step.completions) for step in steps)
    return (
        f"first prompt {calls[0].prompt_tokens} tokens, {cached / prompts:.1%} cached, "
        f"{prompts - cached} read, {sum(c.completion_tokens for c in calls)} written, "
        f"{retries} retries"
    )


def show(name, count, ours, theirs, *notes):
    rates = f"{count / ours:.3g}", f"{count / theirs:.3g}", f"{theirs / ours:.2f}"
    print("", name, count, *rates, "; ".join(notes), "", sep=" | ", flush=True)


def one_at_a_time(name, model, episodes):
    """nextstate pays for its retries. The baseline makes one call a step, usable or not."""
    ours, played = play(shell_episodes()[:episodes], model=model, state=False)
    steps = flat(played)
    theirs, replies = generate_loop(checkpoints.fetch(model), [s.requests[0] for s in steps])
    show(name, len(steps), ours, theirs, scores(steps, replies), usage(steps))


def trained():
    one_at_a_time("One episode at a time, trained", SHELL, 2)


def starter():
    one_at_a_time("One episode at a time, starter", STARTER, 1)


def together():
    model = SHELL
    ours, played = play(shell_episodes(), together=True, model=model, state=False)
    gguf, steps = derived.as_gguf(checkpoints.fetch(model)), flat(played)
    theirs, replies = default_server(gguf, [[s.requests[0] for s in each] for each in played])
    # Its chat route trims a reply, and the terse layout takes a last line with no end for a prompt.
    replies = [f"{reply.strip()}\n".lstrip() for reply in replies]
    notes = scores(steps, replies), usage(steps)
    show(f"{len(played)} episodes at once, trained", len(steps), ours, theirs, *notes)


def screens():
    """Programs on a real desktop. The baseline writes each screen whole, with no drafts."""
    episodes = record("os", 2, max_turns=4)
    theirs, plain = play(episodes, model=BASE, state=False, drafts=False)
    ours, steps = play(episodes, model=BASE, state=False)
    steps, plain = flat(steps), flat(plain)
    same = sum(a.text == b.text for a, b in zip(steps, plain, strict=True))
    notes = f"right: {right(steps)} and {right(plain)}", f"same text: {same}"
    show("Screens, with drafts", len(steps), ours, theirs, *notes, usage(steps))


def repository():
    """toolz, which Dask installs with its tests."""
    source = OUT / "repository"
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(files("toolz"), source / "toolz", ignore=skipped, dirs_exist_ok=True)
    episodes = record("swe", 2, source=source)
    ours, whole = play(episodes, model=BASE, files=source)
    theirs, alone = play(episodes, model=BASE, state=False)
    whole, alone = flat(whole), flat(alone)
    computed = sum(not step.requests for step in whole)
    notes = f"right: {right(whole)} and {right(alone)}; {computed} computed", usage(whole)
    show("Edit and test, untrained", len(whole), ours, theirs, *notes, f"alone: {usage(alone)}")


def retrieval():
    """The other episodes are the examples."""
    first, *others = shell_episodes()
    nextstate.write_trajectories(examples := OUT / "examples.jsonl", others)
    _, [steps] = play([first], model=SHELL, state=False, examples=examples)
    print(f"With retrieval: {usage(steps)}", flush=True)


def decoding():
    model = open_model(STARTER, drafts=False, temperature=0)
    counting = [{"role": "user", "content": "Count to 1000."}]
    request = Request(counting, prefill="1, 2, 3, 4, 5,", max_tokens=96)
    aio.run(model.complete(replace(request, max_tokens=1)))
    seconds, completion = timed(lambda: aio.run(model.complete(request)))
    model.close()
    size = derived.as_gguf(checkpoints.fetch(STARTER)).stat().st_size
    bandwidth = memory_bandwidth()
    print(
        f"Decoding with no drafts: {completion.completion_tokens / seconds:.1f} tokens a second. "
        f"{bandwidth / 1e9:.1f} GB/s over {size / 1e6:.0f} MB allows {bandwidth / size:.1f}."
    )


def main():
    rows = (trained, together, screens, repository, retrieval, decoding, starter)
    known = {row.__name__: row for row in rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"Some of: {', '.join(known)}.")
    args = parser.parse_args()
    if unknown := set(args.rows) - set(known):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    print("| Work | Steps | A second | The baseline's | Times | Notes |")
    for name in args.rows or known:
        known[name]()


if __name__ == "__main__":
    main()
