import json

import pytest

import nextstate
from tests.support import tiny
from tests.support.scripted import Fail, Say


@pytest.fixture
def options(tmp_path, server):
    episodes = (tiny.tools(n, [(f"q{n}", f"answer to q{n}")] * 2) for n in range(12))
    return {
        "data": tiny.write(tmp_path / "data.jsonl", episodes),
        "model": {"name": "world", "base_url": server.url, "retries": 0},
        "teacher": {"name": "teacher", "base_url": server.url, "retries": 0},
        **{"runs": 3, "rounds": 2, "study_turns": 2, "validation_turns": 4, "test_turns": 8},
    }


def world_that(is_right):
    """The teacher proposes its style as the template. `is_right` is given the system prompt."""

    def reply(request):
        first, last = (request["messages"][n]["content"] for n in (0, -1))
        if request["model"] == "teacher":
            style = last.split("in this style: ")[1].split(".")[0]
            return Say(f"Hm. <template>\n{style} {{domain}}\n</template>")
        asked = last.split('"q": "')[1].split('"')[0]
        return f"answer to {asked}" if is_right(first) else "no idea"

    return reply


def test_the_winner_is_chosen_and_reported_on_separate_groups(tmp_path, server, options):
    server.default = world_that(lambda system: "numbered list of rules mcp" in system)
    report = tiny.train("prompts", tmp_path / "out", **options)
    assert (tmp_path / "out" / "template.txt").read_text() == "a numbered list of rules {domain}"
    assert len(list((tmp_path / "out" / "templates").iterdir())) == 3
    assert report["test"]["difference"] == {"mean": 1.0, "interval": [1.0, 1.0], "turns": 8}
    assert report["calls"] == len(server.requests)
    prompts = [(r["model"], json.dumps(r["messages"])) for r in server.requests]

    def groups_in(texts):
        return {n for n in range(12) for text in texts if f'q{n}\\"' in text}

    studied = groups_in([text for model, text in prompts if model == "teacher"])
    assert studied and not studied & groups_in([text for _, text in prompts[-16:]])
    assert tiny.train("prompts", tmp_path / "out", **options) == report
    assert len(server.requests) == len(prompts)


def test_the_original_stays_when_nothing_beats_it(tmp_path, server, options):
    (tmp_path / "mine.txt").write_text("Mine.")
    server.default = world_that(lambda system: True)
    report = tiny.train("prompts", tmp_path / "out", **options, template=tmp_path / "mine.txt")
    assert report["kept_original"] and (tmp_path / "out" / "template.txt").read_text() == "Mine."


def test_the_budget_holds_and_an_outage_is_resumed(tmp_path, server, options):
    with pytest.raises(nextstate.InputError, match="--budget of 41"):
        tiny.train("prompts", tmp_path / "out", **options, budget=40)
    server.default = Fail(500)
    with pytest.raises(nextstate.ModelError):
        tiny.train("prompts", tmp_path / "out", **options, budget=60)
    server.default = world_that(lambda system: "few words" in system)
    report = tiny.train("prompts", tmp_path / "out", **options, budget=60)
    assert report["rounds"] == 1 and report["calls"] <= 60 and not report["kept_original"]
