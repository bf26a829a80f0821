"""A judge's reply, and the prediction that it is shown."""

import json

from nextstate.core.jsonio import encode_line, parse_line
from nextstate.eval import judge
from nextstate.eval.rubrics import DIMENSIONS


def verdict(score):
    body = {"strengths": ["a"], "weaknesses": [], "scores": dict.fromkeys(DIMENSIONS, score)}
    return f"<final_evaluation>\n```json\n{json.dumps(body)}\n```</final_evaluation>"


SEEDS = [
    f"<think>{verdict(5)}</think>{verdict(1)}".encode(),
    verdict("4").encode(),
    verdict(2.5).encode(),
    b"<think>a</think><predicted_observation>\nb\n</predicted_observation>",
    b"**Environment Observation:**\n<predicted_observation>cut",
]


def check(data):
    reply = data.decode(errors="replace")
    if (found := judge.read_verdict(reply)) is not None:
        scores = [found[name] for name in DIMENSIONS]
        assert 1 <= min(scores) <= found["total_score"] <= max(scores) <= 5
        assert all(isinstance(note, str) for note in found["strengths"] + found["weaknesses"])
        assert parse_line(encode_line(found), "judged", 1) == found
        json.dumps(found, allow_nan=False)
    assert judge.read_verdict(reply + verdict(3))["total_score"] == 3  # the last word counts
    assert judge.read_verdict(reply + "</think>") is None  # reasoning never does
    if (predicted := judge.extract(reply)) is not None:
        _, request = judge.judge_messages("rubric", "", "turn", predicted, "real")
        end = next(line for line in request["content"].split("\n") if line.startswith("=== end"))
        assert request["content"].count(end) == 2
