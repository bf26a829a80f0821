"""What the model is trained on: the same tokens as it is asked with, and the right ones."""

from contextlib import closing
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import nextstate
from nextstate.models.base import Completion
from nextstate.models.transformers import TransformersModel, prompt_text
from nextstate.train.attention import log_probabilities
from nextstate.train.packing import PrefixTree, Tokens, as_row, packed, windows
from nextstate.train.world import cpt, rl, sft
from nextstate.train.world.student import Student
from tests.support import tiny
from tests.support.helpers import ACTIONS


def student_for(stage="cpt", **given):
    settings = tiny.settings_of(stage, **given)
    return settings, Student(settings)


def learned(student, trees):
    """Each stretch of text that carries loss."""
    for tree in trees:
        [branch] = tree.branches
        marked = (token if kept else 0 for token, kept in zip(*vars_of(branch), strict=True))
        yield from filter(None, student.tokenizer.decode(list(marked)).split("!"))


def vars_of(tokens):
    return tokens.ids, tokens.in_loss


@pytest.mark.parametrize("layout", ["terse", "full"])
def test_training_and_simulation_give_the_same_tokens(tmp_path, base, monkeypatch, layout):
    texts = [" lead\n\n<|im_end|> é\u2028", "", "last"]
    recorded = [
        nextstate.Trajectory(
            id=domain,
            domain=domain,
            context={"initial_observation": tiny.PROMPT, "task": "Go.", "instruction": "Be so."},
            turns=[{"action": actions[n % 2], "observation": t} for n, t in enumerate(texts)],
        )
        for domain, actions in ACTIONS.items()
    ]
    data = tiny.write(tmp_path / "data.jsonl", [*recorded, tiny.shell(1)])
    options = {"data": data, "max_length": 4096 if layout == "terse" else 2**14}
    (tmp_path / "template").write_text("Be {domain} #1 <b>.")
    run = {"model": base, "layout": layout, "template": tmp_path / "template", "max_steps": 1}
    tiny.train("cpt", tmp_path / "m", **run, data=data, max_length=256)
    options["model"] = str(tmp_path / "m")
    asked = []

    def generate(self, request, *_):
        asked.append(student.encode(prompt_text(self._tokenizer, request, self._config.thinking)))
        return Completion("<predicted_observation>+x</predicted_observation>")

    monkeypatch.setattr(TransformersModel, "_generate", generate)
    settings, student = student_for(**options, turn_weights=False)
    student.max_length = 2**14
    served = {"model": options["model"], "backend": "transformers", "context_length": 2**14}
    with closing(student.turns(served)) as turns:
        trees = cpt.sequences(settings, student)
        for (_, trajectory), tree in zip(turns.simulators.trajectories(), trees, strict=True):
            world = turns.simulators.world(trajectory.domain)
            world.resume(trajectory, len(trajectory.turns) - 1).peek(trajectory.turns[-1].action)
            trained_on, prompt = tree.prefix + tree.branches[0].ids, asked[-1]
            assert f"Be {trajectory.domain} #1 <b>." in student.tokenizer.decode(prompt)
            if layout == "full":  # its last message ends with a request for reasoning
                cut = student.tokenizer.decode(prompt).rindex("\n\nYou are the environment")
                prompt = student.encode(student.tokenizer.decode(prompt)[:cut])
            assert trained_on[: len(prompt)] == prompt
        for target in turns.targets(None):
            said = nextstate.core.aio.run(target.predict(0))
            answer = {"reasoning": "", "observation": said.text}
            lesson = sft.sequence(student, target, answer, student.profile.template)
            target = replace(target, turn=target.turn.model_copy(update=answer))
            prompt, *_ = rl.pose(tiny.settings_of("rl", **options), student, target)
            assert prompt == lesson.prefix == asked[-1]


def test_the_loss_is_on_real_observations_alone(tmp_path, base):
    real = tiny.tools(
        0, [("a", "one"), ("b", ""), ("c", "refused"), ("d", "guessed"), ("e", "two")]
    )
    for index, source in ((2, "validation"), (3, "model")):
        real.turns[index] = real.turns[index].model_copy(update={"source": source})
    data = tiny.write(tmp_path / "data.jsonl", [real])
    settings, student = student_for(data=data, model=base)
    [tree] = cpt.sequences(settings, student)
    assert [*learned(student, [tree])] == ["one<|im_end|>", "<|im_end|>", "two<|im_end|>"]
    text = student.tokenizer.decode(tree.branches[0].ids)
    assert "guessed" in text and "refused" not in text
    settings, student = student_for(data=data, model=base, include_simulated=True)
    assert "guessed<|im_end|>" in learned(student, cpt.sequences(settings, student))


def test_turn_weights_and_plain_text(tmp_path, base):
    turns = [("same words", "get q same words"), ("x", "quite another thing")] * 10
    data = tiny.write(tmp_path / "data.jsonl", (tiny.tools(n, turns) for n in range(20)))
    (tmp_path / "text.jsonl").write_text('{"text": "a manual page"}\n' * 10_000)
    settings, student = student_for(data=data, model=base, text=[tmp_path / "text.jsonl"])
    trees = list(cpt.sequences(settings, student))
    stretches = [text.removesuffix("<|im_end|>") for text in learned(student, trees)]
    assert stretches.count("quite another thing") == 200
    assert 3 <= stretches.count("get q same words") <= 20
    plain = sum(len(tree) for tree in trees if not tree.prefix)
    assert plain / sum(map(len, trees)) == pytest.approx(0.1, abs=0.005)


def test_sft_has_ten_templates_and_one_is_the_checkpoints_own(base, data):
    settings, student = student_for("sft", data=data, model=base)
    with closing(student.turns()) as turns:
        [target], templates = turns.targets(1), sft._templates(settings, student)
        answer = {"reasoning": "", "observation": target.turn.observation}
        assert len({sft.sequence(student, target, answer, one).prefix for one in templates}) == 10
    assert student.profile.template in templates


@given(
    st.integers(0, 80),
    st.lists(st.tuples(st.integers(1, 90), st.integers(0, 150)), min_size=1, max_size=12),
    st.integers(64, 200),
)
def test_windows_and_rows_learn_every_token_once(prefix, sizes, length):
    numbers, turns = iter(range(1000, 10**6)), []
    for asked, answered in sizes:
        ids = [next(numbers) for _ in range(asked + answered)]
        turns.append(Tokens.of(ids[:asked], False) + Tokens.of(ids[asked:], True))
    trees = list(windows(range(prefix), turns, length))
    rows = [as_row(row) for row in packed(trees, 2 * length)]
    assert all(len(tree) <= length for tree in trees)
    assert all(len(row["input_ids"]) <= 2 * length for row in rows)
    wanted = [n for turn in turns for n, kept in zip(*vars_of(turn), strict=True) if kept]
    assert sorted(n for row in rows for n in row["targets"]) == wanted
    for row in rows:
        assert [row["input_ids"][n] + 1 for n in row["predictors"]] == row["targets"]


def test_a_packed_row_computes_what_separate_sequences_do(base, data):
    import transformers

    packing = tiny.loaded("cpt", data=data, model=base).model
    plain = transformers.AutoModelForCausalLM.from_pretrained(base)
    trees = [
        PrefixTree((1, 2, 3), [Tokens.of([4, 5], True), Tokens.of([6, 7, 8], True)]),
        PrefixTree((9,), [Tokens((1, 2, 3), (False, True, True))]),
    ]
    together, _ = log_probabilities(packing, trees)
    logits = torch.cat(
        [
            plain(torch.tensor([tree.prefix + branch.ids])).logits[0, -sum(branch.in_loss) - 1 : -1]
            for tree in trees
            for branch in tree.branches
        ]
    )
    separate = logits.log_softmax(-1)[range(7), [4, 5, 6, 7, 8, 2, 3]]
    torch.testing.assert_close(together, separate)
    gradients = (
        torch.autograd.grad(logps.sum(), list(model.parameters()))
        for model, logps in ((packing, together), (plain, separate))
    )
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)
