"""Stage 3, reinforcement learning: GSPO on single turns."""

import asyncio
import logging
from contextlib import closing
from functools import cached_property
from statistics import mean
from typing import Any

from nextstate.core import aio
from nextstate.core.errors import InputError
from nextstate.models.base import Completion
from nextstate.train import gspo
from nextstate.train.loop import LossBatch, Metrics, fit, schedule
from nextstate.train.packing import Ids, Tokens
from nextstate.train.run import RunFolder
from nextstate.train.sampling import Sampler, TokenChooser
from nextstate.train.settings import RlSettings
from nextstate.train.world.rewards import Reward
from nextstate.train.world.student import Student
from nextstate.train.world.turns import Target

Problem = tuple[Ids, Target, Ids]
"""A prompt, its turn, and the right reply."""


def train(run: RunFolder, settings: RlSettings) -> None:
    student = Student(settings)
    student.balancing = 0
    with closing(Reward(settings)) as reward, closing(student.turns()) as turns:
        targets = turns.targets(settings.queries)
        problems = [problem for target in targets if (problem := pose(settings, student, target))]
        needed = settings.prompts * settings.accumulation * student.accelerator.num_processes
        if len(problems) < needed:
            raise InputError(
                f"A step takes {needed} turns, and {len(problems)} of {len(targets)} fit. "
                "Raise --max-new-tokens or --max-length, or give more data."
            )
        counts = {"targets": len(problems), "too_long": len(targets) - len(problems)}
        run.note(rubric=reward.rubric, data=counts, learning_rate=student.learning_rate(0.05))
        logging.getLogger("nextstate").info(
            f"{len(problems)} target turns; {counts['too_long']} more do not fit --max-length and "
            f"--max-new-tokens. The rubric is {reward.rubric}."
        )
        rounds, share = schedule(run, student, problems, settings.prompts)
        groups, batches = _Groups(settings, student, reward), list[LossBatch]()

        def batches_of(step: int) -> tuple[list[LossBatch], Metrics]:
            round, update = divmod(step - 1, settings.updates)
            if update:
                return batches, {}
            batches[:], metrics = groups.played(share(round + 1))
            return batches, metrics

        # Answers are not in a checkpoint, so one is made only when they are used up.
        saving = settings.save_steps + -settings.save_steps % settings.updates
        steps = settings.max_steps or rounds * settings.updates
        fit(run, student, steps, batches_of, save_steps=saving)


def pose(settings: RlSettings, student: Student, target: Target) -> Problem | None:
    """None if the right reply is too long: there, only a wrong one could end."""
    info = student.info(settings.max_new_tokens)
    request, reply = target.request(info), target.reply_for(info, target.turn.observation)
    if request is None or reply is None or len(student.encode(reply)) >= settings.max_new_tokens:
        return None
    prompt = student.encode(student.prompt(request, student.profile.thinking))
    truth = (*student.encode(reply), student.ends[0])
    return (prompt, target, truth) if len(prompt) < student.max_length else None


class _Groups:
    def __init__(self, settings: RlSettings, student: Student, reward: Reward) -> None:
        self._settings, self._student, self._reward = settings, student, reward

    def played(self, problems: list[Problem]) -> tuple[list[LossBatch], Metrics]:
        settings, size = self._settings, self._settings.generations
        prompts, targets, truths = zip(
            *(problem for problem in problems for _ in range(size)), strict=True
        )
        answers = self._sampled(list(prompts))
        if settings.with_truth:
            answers[::size] = truths[::size]
        rewards = aio.run(self._scored(targets, list(map(self._observation, targets, answers))))
        groups = [gspo.advantages(rewards[n : n + size]) for n in range(0, len(rewards), size)]
        tokens = (Tokens.of(answer, True) for answer in answers)
        weighed = zip(prompts, tokens, (gain for group in groups for gain in group), strict=True)
        metrics = {"useful_groups": mean(map(any, groups))}
        if known := [reward for reward in rewards if reward is not None]:
            metrics["reward"] = mean(known)
        return gspo.batches(weighed, self._student.pack_length(), settings.temperature), metrics

    def _sampled(self, prompts: list[Ids]) -> list[Ids]:
        settings = self._settings
        if settings.vllm_url is None:
            choosers = [TokenChooser(settings.temperature)] * len(prompts)
            return Sampler(self._student, settings.max_new_tokens)(prompts, choosers)
        self._vllm.sync_weights()
        _, answers, *_ = self._vllm.generate(list(map(list, prompts)), None, settings.generations)
        return list(map(tuple, answers))

    @cached_property
    def _vllm(self) -> Any:
        try:
            from trl.generation import VLLMGeneration
        except ImportError:
            raise InputError("--vllm-url needs vLLM here too: pip install 'trl[vllm]'") from None
        settings, student = self._settings, self._student
        return VLLMGeneration(
            student.accelerator.unwrap_model(student.model),
            student.accelerator,
            student.tokenizer,
            mode="server",
            server_base_url=settings.vllm_url,
            temperature=settings.temperature,
            max_completion_length=settings.max_new_tokens,
        )

    def _observation(self, target: Target, answer: Ids) -> str | None:
        student, is_whole = self._student, answer[-1] in self._student.ends
        reply = Completion(student.tokenizer.decode(list(answer[:-1])))
        info = student.info(self._settings.max_new_tokens)
        return target.outcome(info, reply) if is_whole else None

    async def _scored(
        self, targets: tuple[Target, ...], texts: list[str | None]
    ) -> list[float | None]:
        return await asyncio.gather(*map(self._reward, targets, texts))
