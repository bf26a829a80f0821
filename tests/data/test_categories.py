import pytest

from nextstate.data.categories import KEEP_RATIOS, turn_statistics
from tests.support.helpers import call

PROMPT = "root@box:/app#"


def test_the_four_statistics():
    found = turn_statistics("web", "One two three FOUR", "four ONE five, six; seven")
    assert found[:4] == pytest.approx((2 / 4, 3 / 5, 2 / 7, 25 / 18))


@pytest.mark.parametrize(
    ("category", "action", "observation"),
    [
        ("echo", "a b c d", "a b c d"),
        ("boilerplate", "a b c d", "a b x"),
        ("transform", "a b c d e f g h", "a b x"),
        ("expansion", "a b", "a b x y z"),
        ("retrieval", "a b", "w x y z"),
        ("action", "a b c d", "ok"),
        ("action", "a b c d e", "a b xxxxxx yyyyyy"),
        ("other", "a b c d e", f"a b {'x' * 50} {'y' * 50}"),
        ("other", "a b c d e", "a a a a a a a a"),
    ],
)
def test_each_category(category, action, observation):
    assert turn_statistics("web", action, observation).category == category
    assert category in KEEP_RATIOS


@pytest.mark.parametrize("observation", ["", "\n", "[]"])
@pytest.mark.parametrize("action", [call("bash", command="mkdir a"), "", [], {}, [1], {"name": 1}])
@pytest.mark.parametrize("domain", ["swe", "terminal", "mine"])
def test_silence_is_always_kept(domain, action, observation):
    assert KEEP_RATIOS[turn_statistics(domain, action, observation).category] == 1


@pytest.mark.parametrize(
    ("command", "output"),
    [("mkdir -p a/b", ""), ("ls", "tools\nnotes.txt\n"), ("echo a b c", "a b c\n")],
)
def test_a_screen_counts_as_its_output(command, output):
    plain = turn_statistics("swe", call("bash", command=command), output.strip())
    screen = f"{PROMPT} {command}\n{output}{PROMPT} "
    assert turn_statistics("terminal", command, screen) == plain
    assert turn_statistics("terminal", [{"keystrokes": f"{command}\n"}], screen) == plain


def test_commands_between_outputs_and_behind_other_prompts():
    keys = [{"keystrokes": "ls\n"}, {"keystrokes": "python\n"}, {"keystrokes": "6*7\n"}]
    screen = f"{PROMPT} ls\ntools\n{PROMPT} python\n>>> 6*7\n42"
    found = turn_statistics("terminal", keys, screen)
    assert (found.overlap, found.length) == (0, len("tools\n42"))


def test_json_escapes_are_not_words():
    action = call("write", text="alpha\nbeta\ngamma\ndélta")
    assert turn_statistics("mcp", action, "alpha beta gamma DÉLTA text").category == "echo"
