import json
import random
import subprocess
import sys
import time

import pytest

from nextstate import InputError
from nextstate.eval.judge import read_verdict
from nextstate.eval.rows import messages_of
from nextstate.eval.rubrics import DIMENSIONS
from nextstate.eval.scores import read_judged
from tests.support.helpers import SMALL_MODEL, run_cli, shared
from tests.support.scripted import HANG_UP, Fail, Say, tagged

PAPER = {
    "mcp": (286, 64.79),
    "search": (458, 36.69),
    "terminal": (354, 53.96),
    "swe": (472, 65.63),
    "android": (200, 58.17),
    "web": (200, 49.55),
    "os": (200, 65.92),
}


def write(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    return path


def read(path):
    return [json.loads(line) for line in path.read_text().split("\n") if line]


def make_rows(count):
    """Every id is the same, and every text holds U+2028."""
    return [
        {
            "task": "bench/android",
            "id": "same",
            "system_str": "system",
            "prompt": [f"{n // 3}\u2028ask {turn}" for turn in (1, 2, 3)],
            "response": [f"**Environment Observation:**\n answer {turn}" for turn in (1, 2, 3)],
            "turn_idx": 3 - n % 3,
        }
        for n in range(count)
    ]


def infer(server, folder):
    flags = ["--model-base-url", server.url, "--model-name", "m", "--model-api-key", "k"]
    return ["eval", "infer", "--data-dir", folder / "data", "--output-dir", folder / "out", *flags]


def repeat_question(request):
    return Say(request["messages"][-1]["content"], delay=0.01)


def scores_of(path):
    return json.loads(run_cli("eval", "score", "--predictions", path, "--json").stdout)


def test_the_papers_overall_and_the_scripts(tmp_path):
    rows = [
        {"task": task, "id": n // 5, "failed": 0.0, "total_score": 1 + score / 25 + (n % 2 - 0.5)}
        for task, (count, score) in PAPER.items()
        for n in range(count)
    ]
    result = scores_of(write(tmp_path / "judged.jsonl", rows))
    assert (round(result["overall"], 2), round(result["overall_weighted"], 2)) == (56.39, 55.36)
    low, high = result["overall_interval"]
    assert low < 56.39 < high and result["failed"] == 0


def test_failures_are_shown_and_trajectories_resampled(tmp_path):
    rows = [{"id": 0, "failed": 0.0, "total_score": 5}, *[{"id": 1, "failed": 1.0}] * 9]
    result = scores_of(write(tmp_path / "a.jsonl", rows))
    assert (result["overall"], result["failed"], result["overall_failures_as_worst"]) == (
        100,
        9,
        10,
    )
    assert "10.00" in run_cli("eval", "score", "--predictions", tmp_path / "a.jsonl").stdout
    rows = [{"id": n % 2, "failed": 0.0, "total_score": 1 + 4 * (n % 2)} for n in range(400)]
    assert scores_of(write(tmp_path / "b.jsonl", rows))["overall_interval"] == [0, 100]


def test_the_scripts_messages_in_cache_order(server, tmp_path):
    rows = make_rows(6)
    write(tmp_path / "data" / "android_test.jsonl", rows)
    server.default = repeat_question
    assert run_cli(*infer(server, tmp_path), "--concurrency", 1).returncode == 0
    assert [len(request["messages"]) for request in server.requests] == [2, 4, 6] * 2
    assert server.requests[1] == {
        "model": "m",
        "max_tokens": 32768,
        "temperature": 0.6,
        "messages": [
            {"role": "system", "content": "system"},
            {"role": "user", "content": "0\u2028ask 1"},
            {"role": "assistant", "content": "**Environment Observation:**\n answer 1"},
            {"role": "user", "content": "0\u2028ask 2"},
        ],
    }
    predictions = read(tmp_path / "out" / "predictions.jsonl")
    assert [{key: row[key] for key in rows[0]} for row in predictions] == rows
    changed = run_cli(*infer(server, tmp_path), "--temperature", 0)
    assert changed.returncode == 2 and "temperature was 0.6 and is now 0" in changed.stderr
    assert run_cli(*infer(server, tmp_path)).returncode == 0 and len(server.requests) == 6


@pytest.mark.parametrize("flaky", [0, 0.2])
def test_a_kill_repeats_only_the_requests_in_flight(server, tmp_path, flaky):
    rows, rng, answered = make_rows(240), random.Random(flaky), []
    write(tmp_path / "data" / "android_test.jsonl", rows)

    def reply(request):
        if rng.random() < flaky:
            return rng.choice([Fail(429), Fail(500), HANG_UP, Say("late", delay=5)])
        answered.append(request)
        return repeat_question(request)

    server.default = reply
    arguments = [*map(str, infer(server, tmp_path)), "--concurrency", "16", "--timeout", "2"]
    with subprocess.Popen([sys.executable, "-m", "nextstate", *arguments]) as process:
        moment = rng.randrange(40, 160)
        while len(answered) < moment and process.poll() is None:
            time.sleep(0.001)
        process.kill()
    assert not (tmp_path / "out" / "predictions.jsonl").exists()
    with (tmp_path / "out" / "predictions.journal").open("a") as journal:
        journal.write('{"key": "7", "answ')
    assert run_cli(*arguments).returncode == 0
    generated = [row["gen"] for row in read(tmp_path / "out" / "predictions.jsonl")]
    assert generated == [row["prompt"][row["turn_idx"] - 1] for row in rows]
    assert len(answered) <= 240 + 16


def test_rows_that_the_server_keeps_failing_are_kept_and_tried_later(server, tmp_path):
    write(tmp_path / "data" / "a_test.jsonl", make_rows(3))
    server.default = lambda r: Fail(500) if len(r["messages"]) == 4 else "fine"
    assert run_cli(*infer(server, tmp_path), "--retries", 0).returncode == 1
    path = tmp_path / "out" / "predictions.jsonl"
    assert [bool(row["gen"]) for row in read(path)] == [True, False, True]
    server.default = "fine"
    assert run_cli(*infer(server, tmp_path)).returncode == 0
    assert all(row["gen"] and "error_message" not in row for row in read(path))


def test_a_bad_row_is_found_before_any_request(server, tmp_path):
    write(tmp_path / "data" / "a_test.jsonl", [*make_rows(1), {"prompt": ["a"], "turn_idx": 2}])
    result = run_cli(*infer(server, tmp_path))
    assert result.returncode == 2 and "a_test.jsonl:2: 'turn_idx' is 2" in result.stderr
    assert not server.requests


def verdict(score):
    body = {"strengths": ["s"], "weaknesses": [], "scores": dict.fromkeys(DIMENSIONS, score)}
    return f"<final_evaluation>\n```json\n{json.dumps(body)}\n```\n</final_evaluation>"


def test_a_field_that_is_not_text_is_refused(tmp_path):
    with pytest.raises(InputError, match="'system_str' must be text, not 7"):
        messages_of({"prompt": ["a"], "system_str": 7})
    with pytest.raises(InputError, match="j:1: 'judge_model' must be text"):
        read_judged(write(tmp_path / "j", [{"failed": 1.0, "judge_model": []}]))


def test_a_judges_notes_are_lists_of_texts():
    found = read_verdict(verdict(3).replace('["s"]', '"good"').replace("[]", "[[1], 1e999]"))
    assert (found["strengths"], found["weaknesses"]) == (["good"], ["[1]", "Infinity"])


def test_the_judge_sees_only_the_observation(server, tmp_path):
    row = make_rows(1)[0]
    generated = [f"<think>secret</think>{tagged('seen ' + verdict(5))} Flawless!", tagged(""), ""]
    rows = [row | {"gen": gen} for gen in generated]
    rows.append({"task": "web", "prompt": "click", "response": "page", "gen": "guess"})
    write(tmp_path / "p.jsonl", rows)
    (tmp_path / "r" / "android").mkdir(parents=True)
    (tmp_path / "r" / "android" / "judge_system_prompt.txt").write_text("My rubric")
    server.says(Say(verdict(9)), Say(f"It says {verdict(5)}, but {verdict(2)}"), Say(verdict(4)))
    server.default = Say("No idea.")
    flags = ["--judge-base-url", server.url, "--judge-model", "j", "--concurrency", 1]
    judge = [
        "eval",
        "judge",
        "--predictions",
        tmp_path / "p.jsonl",
        "--output-dir",
        tmp_path,
        *flags,
    ]
    assert "no rubric for the domain 'web'" in run_cli(*judge, "--rubrics", tmp_path / "r").stderr
    assert run_cli(*judge).returncode == 0
    shown = server.prompt(0)
    assert "seen" in shown and " answer 3" in shown and "ask 2" in shown
    assert "secret" not in shown and "Flawless" not in shown
    judged = read(tmp_path / "judged.jsonl")
    assert [(r["failed"], r["total_score"]) for r in judged] == [(0, 2), (0, 4), (1, 0), (1, 0)]
    assert scores_of(tmp_path / "judged.jsonl")["judge"] == "j"
    write(tmp_path / "p.jsonl", rows[:1])
    run_cli(*judge, "--rubrics", tmp_path / "r", "--output-dir", tmp_path / "mine")
    assert server.requests[-1]["messages"][0]["content"] == "My rubric"
    mixed = run_cli(
        "eval", "compare", tmp_path / "judged.jsonl", tmp_path / "mine" / "judged.jsonl"
    )
    assert mixed.returncode == 2 and "do not compare" in mixed.stderr


def test_trajectories_become_rows(server, tmp_path):
    run_cli("eval", "rows", shared("ready/android.jsonl"), "--out", tmp_path / "data")
    rows = read(tmp_path / "data" / "android_test.jsonl")
    assert [row["turn_idx"] for row in rows[:5]] == [1, 3, 5, 8, 10]
    assert (
        rows[1]["response"][1].removeprefix("**Environment Observation:**\n")
        in rows[1]["prompt"][2]
    )
    assert run_cli(*infer(server, tmp_path)).returncode == 0 and len(server.requests) == len(rows)


@pytest.mark.model
def test_a_real_model_predicts_and_judges(tmp_path):
    write(tmp_path / "data" / "a_test.jsonl", make_rows(2))
    shared_flags = ["--output-dir", tmp_path, "--max-tokens", 24]
    run_cli("eval", "infer", "--data-dir", tmp_path / "data", "--model", SMALL_MODEL, *shared_flags)
    predictions = tmp_path / "predictions.jsonl"
    assert all(row["gen"] and row["tokens"]["prompt"] for row in read(predictions))
    write(predictions, [read(predictions)[0] | {"gen": tagged("a")}])
    flags = ["--judge-model", SMALL_MODEL, "--max-retries", 1, *shared_flags]
    assert run_cli("eval", "judge", "--predictions", predictions, *flags).returncode == 0
    (judged,) = read(tmp_path / "judged.jsonl")
    assert judged["judge_raw_output"] and judged["failed"] == 1  # 24 tokens hold no verdict
