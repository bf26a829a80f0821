"""Multi-turn RL of a policy on tasks. Observations are context, and carry no loss."""

import logging
import os
from collections import Counter
from contextlib import ExitStack
from functools import partial
from itertools import islice
from statistics import mean

from pydantic import TypeAdapter

from nextstate.agents.arena import Arena
from nextstate.agents.tasks.catalog import load_tasks
from nextstate.agents.tasks.task import Task
from nextstate.core.errors import InputError, RealEnvError
from nextstate.core.jsonio import read_json
from nextstate.core.trajectory import write_trajectories
from nextstate.train import gspo
from nextstate.train.agent.curriculum import Curriculum
from nextstate.train.agent.methods import DetourMethod, GroupMethod, MethodState
from nextstate.train.agent.rollouts import Rollout, greedy, play
from nextstate.train.learner import Learner
from nextstate.train.loop import LossBatch, Metrics, fit
from nextstate.train.packing import Tokens
from nextstate.train.run import MEMORY, RunFolder, is_main_process
from nextstate.train.sampling import Sampler
from nextstate.train.settings import AgentSettings

log = logging.getLogger("nextstate")
_POOL = 8
"""Tasks to choose from, for each one that is played."""
_MEMORY = TypeAdapter(MethodState)


def train(run: RunFolder, settings: AgentSettings) -> None:
    learner, (latest, _) = Learner(settings), run.latest()
    learner.balancing, accelerator = 0, learner.accelerator
    run.note(learning_rate=learner.learning_rate(0.15))
    memory = _MEMORY.validate_python(read_json(latest / MEMORY) if latest else {})
    own = settings.prompts * settings.accumulation
    tasks = load_tasks(settings.tasks, "train", settings.seed, settings.kind)
    pool = islice(tasks, _POOL * settings.max_steps * own * accelerator.num_processes)
    curriculum = Curriculum(pool, settings.curriculum, memory.weights)
    method = (DetourMethod if settings.detours else GroupMethod)(settings, curriculum, memory)

    def batches_of(step: int) -> tuple[list[LossBatch], Metrics]:
        seeds = [f"{settings.seed}:{step}:{accelerator.process_index}:{n}" for n in range(own)]
        plan = method.plan(seeds)
        pairs = [(task, chooser) for task, choosers in plan for chooser in choosers]
        stream = iter(
            rollouts := play(Sampler(learner, settings.max_new_tokens), arena, pairs, step)
        )
        played = [(task, list(islice(stream, len(choosers)))) for task, choosers in plan]
        rows, rewards = method.batch(played, seeds[0])
        run.memory = _MEMORY.dump_python(memory)
        # All episodes begin with the system prompt, which is then computed once a row.
        shared = tuple(os.path.commonprefix([row.prompt for row in rows if row.prompt]))  # noqa: RUF071
        answers = (
            (shared, Tokens.of(row.prompt[len(shared) :], False) + row.rest, row.advantage)
            for row in rows
        )
        metrics = _counted(run, rollouts) | ({"reward": mean(rewards)} if rewards else {})
        return gspo.batches(answers, learner.pack_length(), method.temperature), metrics

    def score(step: int) -> Metrics:
        is_due = step % settings.eval_steps == 0 or step == settings.max_steps
        return _scores(Sampler(learner, settings.max_new_tokens), arenas, scored) if is_due else {}

    simulator = settings.simulator.model_dump(exclude_unset=True)
    open_arena = partial(Arena, model_only=settings.model_only, **simulator)
    with ExitStack() as stack:
        arena = stack.enter_context(open_arena(real=settings.real, mix=settings.mix))
        arenas = {"real_reward": stack.enter_context(Arena(real=True, mix=settings.eval_mix))}
        if not settings.real and not settings.eval_tasks:
            arenas["simulated_reward"] = stack.enter_context(open_arena(mix=settings.eval_mix))
        kinds = () if settings.eval_tasks else settings.kind
        tasks = load_tasks(settings.eval_tasks or settings.tasks, "validation", kinds=kinds)
        scored = list(islice(tasks, settings.eval_count))
        if not all(map(arenas["real_reward"].has_real, scored)):
            raise InputError(
                "These tasks have no real environment to be scored in. Name others "
                "with --eval-tasks, or pass --eval-count 0."
            )
        fit(run, learner, settings.max_steps, batches_of, score=score)


def _counted(run: RunFolder, rollouts: list[Rollout]) -> Metrics:
    """A step's counts. Their totals go into the record, and its episodes into a file."""
    played = [rollout.attempt.trajectory for rollout in rollouts if rollout.attempt]
    turns = Counter(turn.source for trajectory in played for turn in trajectory.turns)
    counts: Metrics = {"episodes": len(rollouts), "left_out": len(rollouts) - len(played)}
    counts |= {"observations": turns.total(), "from_model": turns["model"]}
    for failure in islice(filter(None, (rollout.failure for rollout in rollouts)), 1):
        log.warning("%d rollouts are left out: %s", counts["left_out"], failure)
    steps, times = [*run.history, counts], run.record["processes"]  # the log is the first one's
    run.note(rollouts={key: round(times * sum(s.get(key, 0) for s in steps)) for key in counts})
    if is_main_process():
        write_trajectories(run.out / "last_rollouts.jsonl", played)
    return counts


def _scores(sampler: Sampler, arenas: dict[str, Arena], tasks: list[Task]) -> Metrics:
    """The mean reward of the same validation tasks in each arena."""
    try:
        found = {name: greedy(sampler, arena, tasks) for name, arena in arenas.items()}
    except RealEnvError as error:
        log.warning("Training goes on with no real score: %s", error)
        return {}
    scores = {
        name: mean(a.reward for a in attempts) for name, attempts in found.items() if attempts
    }
    for name, value in scores.items():
        log.info("%s %.3f", name.replace("_", " "), value)
    return scores
