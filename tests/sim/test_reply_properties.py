"""Whatever the observation, a reply that holds it in a layout's form gives it back."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextstate.core.errors import BadReplyError
from nextstate.core.trajectory import Context
from nextstate.domains.registry import get_domain
from nextstate.models.base import Completion
from nextstate.predict import prompt
from nextstate.predict.prompt import CLOSE_TAG, OPEN_TAG, defuse
from nextstate.predict.reply import draft_of, parse_reply
from tests.fuzz import replies
from tests.support.helpers import call
from tests.support.scripted import tagged

PROMPT = "root@sandbox:/app#"
PIECES = ["\n", " ", "\t", "\r", "a", "é", "<", "<|im_end|>", "+", "-", "=", "...", "b" * 30]
THINK = ["<think>", "</think>"]
quick = settings(derandomize=True, deadline=None, max_examples=40)


def texts(*more):
    return st.lists(st.sampled_from([*PIECES, *more]), max_size=12).map("".join)


@quick
@given(texts("```", *THINK, f"{OPEN_TAG}x{CLOSE_TAG}"), texts(), st.booleans())
def test_a_tagged_observation_is_kept_to_the_character(observation, thought, opened):
    text = defuse(f"{'<think>' * opened}{thought}</think>\n\n{tagged(observation)}")
    reply = parse_reply(Completion(text))
    assert (reply.text, reply.reasoning) == (observation, thought.strip())


@quick
@given(texts(), st.data())
def test_half_a_reply_is_a_draft_and_never_an_observation(observation, data):
    whole = tagged(observation)
    half = whole[: data.draw(st.integers(len(OPEN_TAG), len(whole) - 1))]
    assert observation.startswith(draft_of(half, "", prefilled=False).text)
    with pytest.raises(BadReplyError, match="cut off"):
        parse_reply(Completion(half))


@pytest.mark.parametrize(
    "style",
    [prompt.FULL, prompt.COMPACT, prompt.TERSE, replace(prompt.TERSE, reminder=prompt._REASON)],
)
@quick
@given(texts(), texts(), texts())
def test_every_layout_reads_what_its_model_writes(style, top, old, new):
    for domain, action, screen, output, observation in [
        ("terminal", "ls", PROMPT, f"{new}\n", f"{PROMPT} ls\n{new}\n{PROMPT}"),
        ("mcp", call("f"), old, new, new),
        ("web", "noop()", f"{top}\n{old}", f"{top}\n{new}", f"{top}\n{new}"),
    ]:
        layout = prompt.Layout(get_domain(domain), Context(), style=style)
        is_compact = style is prompt.COMPACT
        written = output if is_compact else layout.written(observation, action, screen)
        prefilled = layout.prefill(action, screen) is not None
        completion = Completion(defuse(written if prefilled else tagged(written)))
        reply = parse_reply(completion, prefilled=prefilled)
        assert layout.observation(reply.text, action, screen) == observation


@quick
@given(texts("```", OPEN_TAG, CLOSE_TAG, prompt.OBSERVATION, PROMPT, "\0", *THINK))
def test_any_reply_is_refused_or_gives_only_its_own_text(text):
    replies.check(text.encode())
