from hypothesis import given
from hypothesis import strategies as st

from nextstate.shell.parser import is_unfinished

WORDS = ["if", "for", "case", "time", "function", "do", "in", "a=b", "ls", ">", ">>", "*", "x", ""]


@given(st.lists(st.sampled_from(WORDS), max_size=5))
def test_the_quick_answer_for_a_plain_line_is_the_parsers(words):
    line = " ".join(words)
    assert is_unfinished(f"{line}\n") == is_unfinished(f"{line}\t\n")  # a tab is not plain
