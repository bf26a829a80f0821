import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.data.formats import EPISODE, FORMATS, as_lines, damaged, imported, openai

QUICK = settings(derandomize=True, database=None, deadline=None, max_examples=12)
# What one format or another gives a meaning to.
MARKS = [
    *("\n", "\r\n", " ", "\t", "\0", "\u2028", "\ufeff", '"', "\\", "{", "null", "\n```\n"),
    *("<think>a</think>", "<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>"),
    *("<function=f>", "</output>", "<returncode>1</returncode>", "EXECUTION RESULT of [a]:\n"),
    *("Previous command:", "**Action:**\n", '"isError"', '{"isError":1}', '{"type":"text"}'),
]
TEXT = st.lists(st.sampled_from(MARKS) | st.text(max_size=5), max_size=4).map("".join)
EPISODES = st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=4)
BLOWS = st.lists(st.tuples(st.integers(0, 255), st.integers(0, 255)), min_size=1, max_size=3)
each_format = pytest.mark.parametrize("form", FORMATS, ids=lambda form: form.write.__name__)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("traces")


@each_format
@QUICK
@given(episode=EPISODES, indent=st.booleans())
@example(episode=[(mark, mark) for mark in MARKS], indent=False)
def test_an_episode_comes_back_from_every_format(folder, form, episode, indent):
    episode = [p for p in episode if not any(m in text for m in form.reserved for text in p)]
    episode = episode or EPISODE
    records = form.write(episode)
    data = json.dumps(records, indent=1, ensure_ascii=False).encode()
    [run] = imported(data if indent else as_lines(records), folder)
    assert [(t.action, t.observation) for t in run.turns] == [form.turn(*p) for p in episode]


@each_format
@QUICK
@given(blows=BLOWS, cut=st.none() | st.integers(1, 200))
def test_a_damaged_record_does_not_cost_a_good_one(folder, form, blows, cut):
    good = as_lines(openai([("good", "kept")]))
    bad = as_lines(damaged(form.write(EPISODE), blows))
    runs = imported(good + (bad[:-cut] if cut else bad) + b"\n" + good, folder, mask=True)
    assert [run.turns[0].observation for run in runs].count("kept") == 2
