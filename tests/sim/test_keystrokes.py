import pytest

P = "root@sandbox:/app#"


def keys(*texts, duration=0.1):
    return [{"keystrokes": text, "duration": duration} for text in texts]


@pytest.mark.parametrize(
    "script",
    [
        [("touch a 'b c'; ls", f"{P} touch a 'b c'; ls\n a  'b c'\n{P}")],
        [
            ("cd; printf x", f"{P} cd; printf x\nxroot@sandbox:~#"),
            ("", "root@sandbox:~# \nroot@sandbox:~#"),
        ],
        [(keys("ec"), f"{P} ec"), (keys("ho hi", "Enter"), f"{P} echo hi\nhi\n{P}")],
        [(keys("rm -r *", "C-c", "echo $?\n"), f"{P} rm -r *^C\n{P} echo $?\n130\n{P}")],
        [(keys("echo abx", "BSpace", "\n"), f"{P} echo ab\nab\n{P}"), (keys(""), P)],
        [
            ("cat <<E", f"{P} cat <<E\n>"),
            (keys("a\nE\npwd\n"), f"> a\n> E\na\n{P} pwd\n/app\n{P}"),
        ],
        [
            (keys("echo a; sleep 5; echo b\n"), f"{P} echo a; sleep 5; echo b\na\n"),
            (keys("", duration=1), ""),
            (keys("", duration=4), f"b\n{P}"),
        ],
        [
            (keys("touch a; sleep 99; touch b\n"), f"{P} touch a; sleep 99; touch b\n"),
            (keys("C-c", "ls\n"), f"^C\n{P} ls\na\n{P}"),
        ],
        [("sleep 99", f"{P} sleep 99\n{P}")],
        [
            (keys("cat > f\n", "one\n"), f"{P} cat > f\none\n"),
            (keys("C-d", "cat f\n"), f"{P} cat f\none\n{P}"),
        ],
        [("read -p 'Name? ' n", f"{P} read -p 'Name? ' n\nName? "), ("Ada", f"Ada\n{P}")],
    ],
)
def test_screens(load, server, script):
    env = load("terminal").episode()
    assert [env.step(action).text for action, _ in script] == [screen for _, screen in script]
    assert not server.requests


def test_the_model_plays_a_program_until_it_exits(load, server):
    server.says(f"{P} python3\nPython 3.11\n>>>", ">>> print(2)\n2\n>>>", f">>> sys.exit()\n{P}")
    env = load("terminal").episode(files={"f": "kept\n"})
    seen = [env.step(line) for line in ("python3", "print(2)", "sys.exit()", "cat f")]
    assert [obs.source for obs in seen] == ["model", "model", "model", "state"]
    assert [obs.text for obs in seen[:2]] == [
        f"{P} python3\nPython 3.11\n>>>",
        ">>> print(2)\n2\n>>>",
    ]
    assert seen[3].text == f"{P} cat f\nkept\n{P}"


def test_the_shell_takes_over_within_one_action(load, server):
    server.says("(editing)", "new text\n")
    env = load("terminal").episode(files={"f": "old\n"})
    text = env.step(keys("vim f\n", "Ahi", "Escape", ":wq\n", "echo back > g\n")).text
    assert text == f"(editing)\n{P} echo back > g\n{P}" and "old" in server.prompt()
    assert env.step("cat f g").text == f"{P} cat f g\nnew text\nback\n{P}"


def test_a_program_that_shows_no_prompt_is_still_running(load, server):
    server.says(f"{P} flask run\n * Running", f"^C\n{P}")
    env = load("terminal").episode()
    assert env.step("flask run").text == f"{P} flask run\n * Running"
    assert env.step("C-c").text == f"^C\n{P}" and env.step("pwd").source == "state"


def test_a_recording_is_followed_through_open_lines_and_programs(load, server):
    server.says(f"{P} python3\n>>>", f">>> exit()\n{P}")
    world = load("terminal")
    env = world.episode()
    for action in [
        "cat > f <<E",
        "one",
        "E",
        keys("echo tw"),
        keys("o >> f\n"),
        "python3",
        "exit()",
    ]:
        env.step(action)
    read = world.resume(env.trajectory).step("cat f")
    assert (read.text, read.source) == (f"{P} cat f\none\ntwo\n{P}", "state")


def test_exit_ends_the_episode(load):
    env = load("terminal").episode()
    assert env.step("exit").done and env.end_reason == "exited"
