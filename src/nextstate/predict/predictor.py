"""Asking the language model for an observation, until it gives a usable one."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from nextstate.core.env import Observation
from nextstate.core.errors import BadReplyError, ContextOverflowError, ReplyError, brief
from nextstate.core.jsonio import dumps, json_or
from nextstate.core.trajectory import Action, Context, Turn
from nextstate.domains.base import Domain, Example
from nextstate.domains.mcp import Mcp
from nextstate.domains.search import Search
from nextstate.domains.toolbox import Schema, Toolbox
from nextstate.models.base import Completion, Model, ModelInfo, OnDelta, Request
from nextstate.predict import confidence, privacy
from nextstate.predict import window as windows
from nextstate.predict.fitting import ModelQuery, fitted, too_long
from nextstate.predict.history import OnDraft, PastTurn, Window
from nextstate.predict.prompt import SAME, Prompter
from nextstate.predict.reply import Reply, check_role, draft_of, parse_reply, unfenced
from nextstate.predict.retries import RetryPlanner
from nextstate.predict.retrieval import ExampleIndex, shortened

ATTEMPTS = 4
_ERROR_RESULT = {
    "type": "object",
    "properties": {"error": {"type": "string"}},
    "required": ["error"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class PromptSetup:
    """The model, and what every prompt of an episode is built from."""

    model: Model
    domain: Domain
    prompter: Prompter
    tools: Toolbox
    index: ExampleIndex
    secrets: Sequence[str]
    """The world's own, which are masked wherever they turn up in a prompt."""


class Predictor:
    """Asks the model about one step, or about its parts."""

    def __init__(
        self,
        setup: PromptSetup,
        seed: int,
        turns: Sequence[Turn],
        history: Sequence[PastTurn],
        window: Window,
        lineage: str,
        notes: Sequence[str],
        guess: str | None,
        on_draft: OnDraft | None,
    ) -> None:
        self._model, self._domain, self._prompter = setup.model, setup.domain, setup.prompter
        self._tools, self._index, self._known_secrets = setup.tools, setup.index, setup.secrets
        self._seed, self._turns, self._history, self._lineage = seed, turns, history, lineage
        self._notes, self._guess, self._on_draft = notes, guess, on_draft
        self.window = window
        self.was_asked = False
        self.secrets: privacy.Secrets = {}
        """The secrets that were replaced by placeholders in this step's prompts."""
        self.on_question: Callable[[Action], Observation | None] | None = None
        """Called before the model is asked about an action. It may answer in the model's place."""

    async def respond(self, action: Action, screen: str, notes: Sequence[str] = ()) -> Observation:
        """The observation of a whole action, held to its tool's output schema."""
        guided, call = await self.is_guided(), self._domain.call(action)
        question, like_an_error = await self._question(action, screen, notes)
        tool = self._tools.get(call.name)
        output = None if tool is None else tool.output
        # A small model reports errors at random, so it may only if the nearest example is an error.
        may_fail = not guided or like_an_error
        if output is not None and output.text_key:
            answer = await self.ask(question)
            structured = None if answer.is_error else output.structured(answer.text)
            return replace(answer, structured=structured)
        if output is not None:
            return await self._structured(question, output, may_fail)
        if not may_fail:
            question = replace(question, schema=self._index.shape(call))
        answer = await self.ask(question)
        is_fenced = any(example.observation.startswith("```") for example in question.examples)
        if is_fenced or not isinstance(self._domain, Mcp | Search):
            return answer
        bare = unfenced(answer.text)
        return replace(answer, text=bare) if isinstance(json_or(bare), dict | list) else answer

    async def predict(
        self, action: Action, screen: str, notes: Sequence[str], turn_chars: int | None
    ) -> Observation:
        """The observation of an action that is only part of the step."""
        question, _ = await self._question(action, screen, notes)
        return await self.ask(replace(question, turn_chars=turn_chars))

    async def _question(
        self, action: Action, screen: str, notes: Sequence[str]
    ) -> tuple[ModelQuery, bool]:
        """The question with its examples, and whether the nearest of them is an error."""
        info = await self.describe()
        recorded = self._index.nearest(self._domain.call(action), screen, 1 if info.guided else 3)
        examples = [shortened(turn.example) for turn in recorded]
        guess = self._guess_for(action, screen) if self._prompter.layout(info).shows_guess else None
        question = ModelQuery(action, screen, [*self._notes, *notes], examples, guess)
        return question, bool(recorded and recorded[0].is_error)

    def _guess_for(self, action: Action, screen: str) -> Example | None:
        """A source's own, or else the nearest turn with this action's values put in."""
        if self._guess is not None:
            return Example(action, self._guess, screen)
        past = [each.turn for each in self._history]
        return self._index.copy_for(action, screen, past, adapts=True)

    async def is_guided(self) -> bool:
        return (await self._model.describe()).guided

    async def describe(self) -> ModelInfo:
        return await self._model.describe()

    async def _structured(
        self, question: ModelQuery, output: Schema, may_fail: bool
    ) -> Observation:
        @cache  # a reply is read to check it, and again once it is accepted
        def read(text: str) -> Observation:
            value = json_or(unfenced(text))
            problem = output.problem(value) if value is not None else "it is not JSON"
            if problem is None:
                return Observation(unfenced(text), False, structured=value)
            if Schema(_ERROR_RESULT).problem(value) is None:
                return Observation(value["error"], True)
            if value is None and self._domain.is_error(question.action, text):
                return Observation(text, True)
            wrapped = self._index.wrapped(self._domain.call(question.action), text)
            if wrapped is not None and output.problem(wrapped) is None:
                return Observation(text, False, structured=wrapped)
            raise BadReplyError(f"did not satisfy the tool's output schema: {problem}")

        schema, notes = output.value, list(question.notes)
        if may_fail:
            definitions = {key: schema[key] for key in schema if key in ("$defs", "definitions")}
            schema = {**definitions, "anyOf": [schema, _ERROR_RESULT]}
            notes.append(
                "The result is JSON that satisfies the tool's outputSchema or, if the call fails, "
                '{"error": "the message"}.'
            )
        answer = await self.ask(replace(question, notes=notes, schema=schema, check=read))
        result = read(answer.text)
        return replace(
            answer, text=result.text, is_error=result.is_error, structured=result.structured
        )

    async def ask(self, question: ModelQuery) -> Observation:
        """Ask until a reply is usable, a bounded number of times."""
        info, self.was_asked = await self._model.describe(), True
        if self.on_question and (known := self.on_question(question.action)) is not None:
            return known
        layout = self._prompter.layout(info)
        attempts = RetryPlanner(question, layout, info)
        shown = partial(layout.draft, action=question.action, screen=question.screen)
        for attempt in range(ATTEMPTS):
            question = attempts.question
            request = attempts.request(self._seed_of(attempt), self._lineage)
            listener = _listener(self._on_draft, self.secrets, shown, info.guided)
            completion, meta = await self._complete(question, request, info, listener)
            try:
                reply = self._read(question, completion, info)
            except BadReplyError as error:
                problem = str(error)
                attempts.failed(completion, problem)
                continue
            if reply.reasoning:
                meta["reasoning"] = reply.reasoning
            if request.max_lines:
                meta["max_lines"] = request.max_lines
            if attempt:
                meta["attempts"] = attempt + 1
            is_error = self._domain.is_error(question.action, reply.text)
            sure = confidence.from_tokens(completion) if request.logprobs else None
            if sure is None and info.confidence != "off":
                sure = await self._agreement(question, request, info, reply.text)
            return Observation(reply.text, is_error, "model", confidence=sure, meta=meta)
        hint = " Raise max_tokens, or use a stronger model." if "token limit" in problem else ""
        raise ReplyError(
            f"{info.name} gave no usable observation in {ATTEMPTS} attempts. The last reply "
            f"{problem}: {brief(completion.text, 200)}.{hint}"
        )

    def _seed_of(self, attempt: int) -> int:
        digest = hashlib.sha256(f"{self._seed}:{len(self._turns)}:{attempt}".encode()).digest()
        return int.from_bytes(digest[:4]) >> 1

    async def _agreement(
        self, question: ModelQuery, request: Request, info: ModelInfo, text: str
    ) -> float:
        """The share of further samples that give the same observation."""
        same = 0
        for sample in range(confidence.SAMPLES):
            again = replace(
                request,
                seed=self._seed_of(ATTEMPTS + sample),
                temperature=confidence.SAMPLING_TEMPERATURE,
                heat=0.0,
                logprobs=False,
            )
            completion, _ = await self._complete(question, again, info, None)
            with suppress(BadReplyError):
                same += self._read(question, completion, info).text == text
        return same / confidence.SAMPLES

    def _read(self, question: ModelQuery, completion: Completion, info: ModelInfo) -> Reply:
        completion = replace(completion, text=privacy.restored(completion.text, self.secrets))
        reply = parse_reply(completion, prefilled=info.guided, thinking=info.thinking)
        call = self._domain.call(question.action)
        if info.guided and reply.text.strip() == self._domain.render_briefly(question.action):
            raise BadReplyError("echoed the action")
        command = str(call.arguments.get("command", question.action))
        try:
            check_role(reply, question.action, command, "")
        except BadReplyError:
            # Gathering the environment's text is slow, so do it only to excuse a suspect reply.
            known = _known_text(self._turns, question, self._prompter.context)
            check_role(reply, question.action, command, known)
        if question.guess is not None and reply.text.strip() == SAME:
            text = question.guess.observation
        else:
            layout = self._prompter.layout(info)
            text = layout.observation(reply.text, question.action, question.screen)
        reply = replace(reply, text=text)
        if self._domain.oversteps(question.action, question.screen, reply.text):
            raise BadReplyError("took the agent's role")
        if question.check is not None:
            question.check(reply.text)
        return reply

    async def _complete(
        self,
        question: ModelQuery,
        request: Request,
        info: ModelInfo,
        listener: OnDelta | None,
    ) -> tuple[Completion, dict[str, Any]]:
        """Call the model with as much of the history as fits."""
        layout, window = self._prompter.layout(info), self.window
        while True:
            prompt = fitted(layout, self._history, window, question, info)
            known = [*self._known_secrets, *layout.secrets]
            known += [secret for past in self._history for secret in past.secrets]
            known += privacy.secrets_in([question.action, *(m["content"] for m in prompt.tail)])
            sent = privacy.hidden(replace(request, messages=prompt.messages), known, self.secrets)
            try:
                completion = await self._model.complete(sent, listener)
            except ContextOverflowError as error:
                if prompt.is_bare:
                    raise too_long(str(error)) from error
                window = windows.after_overflow(prompt.window, prompt.size)
                continue
            calibrated = windows.calibrated(prompt.window, prompt.size, completion.prompt_tokens)
            self.window = calibrated
            return completion, _usage(completion) | prompt.meta


def _usage(completion: Completion) -> dict[str, Any]:
    if not completion.prompt_tokens:
        return {}
    tokens = {
        "prompt": completion.prompt_tokens,
        "cached": completion.cached_tokens,
        "completion": completion.completion_tokens,
    }
    return {"tokens": tokens}


def _known_text(turns: Sequence[Turn], question: ModelQuery, context: Context) -> str:
    past = (part for turn in turns for part in (dumps(turn.action), turn.observation))
    examples = (example.observation for example in question.examples)
    world = context.description, context.instruction, context.initial_state
    asked = dumps(question.action), question.screen, *question.notes
    return "\n".join([*world, *asked, *past, *examples])


def _listener(
    on_draft: OnDraft | None, secrets: privacy.Secrets, shown: Callable[[str], str], prefilled: bool
) -> OnDelta | None:
    if on_draft is None:
        return None
    text, reasoning = "", ""

    def on_delta(more_text: str, more_reasoning: str) -> None:
        nonlocal text, reasoning
        text, reasoning = text + more_text, reasoning + more_reasoning
        draft = draft_of(text, reasoning, prefilled=prefilled)
        on_draft(replace(draft, text=shown(privacy.restored(draft.text, secrets))))

    return on_delta
