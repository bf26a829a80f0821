from tests.shell import harness
from tests.support.helpers import need_program


def test_the_shell_agrees_with_real_bash():
    need_program("bwrap")
    commands = harness.generate(600, seed=0)
    to_model, wrong = harness.compare(commands)
    answered = len(commands) - len(to_model)
    assert len(commands) == 600 and answered >= 0.9 * len(commands)
    assert len(wrong) <= 0.005 * answered, "\n".join(wrong)


def test_the_harness_notices_a_wrong_answer(monkeypatch):
    from nextstate.shell.process import UTILITIES

    monkeypatch.setitem(UTILITIES, "touch", lambda process: 0)
    monkeypatch.setitem(UTILITIES, "rev", UTILITIES["cat"])
    assert len(harness.compare(["touch new", "rev a.txt", "cat a.txt"])[1]) == 2
