import json
from unittest.mock import patch

import pytest
import torch

import nextstate
from nextstate.agents import LlmPolicy, Task, dialogue, open_model
from nextstate.domains.registry import get_domain
from nextstate.models.profile import profile_of
from nextstate.models.transformers import TransformersModel, prompt_text
from nextstate.train.agent import imitate
from nextstate.train.agent.curriculum import Curriculum
from nextstate.train.agent.methods import DetourChooser
from nextstate.train.learner import Learner
from nextstate.train.packing import Tokens
from nextstate.train.sampling import Sampler, TokenChooser
from tests.support import tiny
from tests.support.helpers import need_program, run_cli
from tests.support.scripted import Fail

WORLD = {"domain": "terminal"}
RL = {"tasks": f"{__name__}:tasks", "prompts": 1, "max_new_tokens": 32, "eval_count": 0}
RL |= {"learning_rate": 5e-4, "temperature": 0.7}
DETOURS = {"detours": True, "temperature": 1.5, "top_k": 4}


def tasks(split, seed):
    def check(outcome):
        return float("b" in outcome.files)

    return [Task(id=split, goal="Go.", world=WORLD, check=check, max_turns=3)]


@pytest.fixture(scope="module", autouse=True)
def short_prompts():
    """A tiny model reads bytes, and the system prompt would be most of its work."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dialogue, "_system", lambda *_: {"role": "system", "content": "Act."})
        yield


@pytest.fixture(scope="module")
def chats(tmp_path_factory, short_prompts):
    """An agent that makes the right file a third of the time, and asks a model another third."""
    path = tmp_path_factory.mktemp("chats") / "chat.jsonl"
    with path.open("w") as file:
        for command in [">a", ">b", "zz"] * 4:
            turns = [{"action": command, "observation": ""}]
            trajectory = nextstate.Trajectory(id="t", domain="terminal", turns=turns)
            messages = dialogue.chat(get_domain("terminal"), trajectory, "Go.")
            print(json.dumps({"messages": [*messages, dialogue.said(None)]}), file=file)
    return path


@pytest.fixture(scope="module")
def policy(tmp_path_factory, base, chats):
    out = tmp_path_factory.mktemp("runs") / "policy"
    tiny.train("imitate", out, data=chats, model=base, max_steps=120, learning_rate=5e-3)
    return str(out)


@pytest.fixture
def options(policy, server):
    server.default = ""
    return RL | {"model": policy, "simulator": {"name": "w", "base_url": server.url, "retries": 0}}


def one_step(tmp_path, options):
    """Each episode's tokens, split by whether they are in the loss, with its advantage."""
    with patch("nextstate.train.gspo.batches", return_value=[]) as batches:
        record = tiny.train("agent", tmp_path / "rl", **options, generations=16, max_steps=1)
    decode = Learner(tiny.settings_of("agent", **options)).tokenizer.decode
    episodes = []
    for prefix, rest, advantage in batches.call_args.args[0]:
        whole = Tokens.of(prefix, False) + rest
        marked = list(zip(whole.ids, whole.in_loss, strict=True))
        taught = decode([token for token, in_loss in marked if in_loss])
        episodes.append((advantage, taught, whole.ids))
    return record, sorted(episodes, reverse=True)


def log_of(folder):
    return [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]


def test_only_the_agents_own_tokens_are_in_the_loss(tmp_path, options):
    _, [(advantage, taught, _), *_] = one_step(tmp_path, options)
    assert advantage > 0 and taught == "<action>>b</action><|im_end|><done/><|im_end|>"


def test_with_detours_only_the_best_episode_teaches(tmp_path, options):
    record, [(advantage, taught, _)] = one_step(tmp_path, options | DETOURS)
    assert advantage == 1 and taught == "<action>>b</action><|im_end|><done/><|im_end|>"
    assert record["rollouts"]["episodes"] == 16


def test_a_rollout_in_which_the_simulator_failed_is_left_out(tmp_path, options, server):
    server.default = Fail(500)
    record, episodes = one_step(tmp_path, options)
    failed = [advantage for advantage, taught, _ in episodes if taught.startswith("<action>zz<")]
    assert failed and not any(failed) and record["rollouts"]["left_out"] >= len(failed)
    assert episodes[0][0] > 0 and abs(sum(advantage for advantage, *_ in episodes)) < 1e-3


def test_rl_raises_the_reward_in_simulation_and_for_real(tmp_path, options):
    need_program("bwrap")
    more = {"max_steps": 12, "generations": 12, "eval_count": 1, "eval_steps": 8}
    record = tiny.train("agent", out := tmp_path / "rl", **options | more)
    log = log_of(out)
    assert log[1]["reward"] < 0.6 and sum(entry["reward"] for entry in log[-3:]) / 3 > 0.8
    assert [e["step"] for e in log if "real_reward" in e] == [0, 8, 12] and log[-1]["real_reward"]
    assert all(e["simulated_reward"] == e["real_reward"] for e in log if "real_reward" in e)
    assert record["rollouts"]["episodes"] == 144 and record["rollouts"]["from_model"] > 0
    assert "agent's policy" in (out / "README.md").read_text()


@pytest.mark.parametrize("method", [{}, DETOURS])
def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, options, method):
    options |= method | {"max_steps": 3, "save_steps": 1}
    tiny.train("agent", tmp_path / "whole", **options)
    with tiny.interrupted_at(2):
        tiny.train("agent", tmp_path / "cut", **options)
    tiny.train("agent", tmp_path / "cut", **options)
    assert tiny.same_weights(tmp_path / "whole", tmp_path / "cut")


def test_imitation_rl_and_acting_read_the_same_tokens(tmp_path, options, chats, monkeypatch):
    _, [(_, _, played), *_] = one_step(tmp_path, options)
    settings = tiny.settings_of("imitate", data=chats, model=options["model"])
    learner = Learner(settings)
    assert played in [t.prefix + t.branches[0].ids for t in imitate.sequences(settings, learner)]
    asked, generate = [], TransformersModel._generate

    def spy(self, request, *rest):
        asked.append(prompt_text(self._tokenizer, request, None))
        return generate(self, request, *rest)

    monkeypatch.setattr(TransformersModel, "_generate", spy)
    model = open_model(options["model"], backend="transformers", temperature=0)
    env = nextstate.World.load(WORLD).episode()
    assert nextstate.core.aio.run(LlmPolicy(model, "Go.").act(env, env.step(">b"))) is None
    assert learner.tokenizer.decode(list(played)) == asked[0] + "done/><|im_end|>"


@pytest.mark.parametrize("architecture", ["llama", "qwen3_5_moe"])
def test_sampling_together_equals_generating_alone(tmp_path, architecture):
    learner = tiny.loaded("agent", **RL, model=tiny.make_model(tmp_path, architecture))
    prompts = [(5, 6, 7, 8, 9, 10), (5, 6, 20), (5, 6, 7, 8, 9, 10), (5, 6, 30, 31)]
    prompts += [(5, 6), *((7, 8, 9, number) for number in range(30, 45))]
    sample, greedy, learner.ends = Sampler(learner, 8), [TokenChooser()] * len(prompts), []
    free = sample(prompts, greedy)
    assert sample(prompts, [TokenChooser(9.0, top_k=1)] * len(prompts)) == free
    later = [(*prompt, *reply, 11, 12) for prompt, reply in zip(prompts, free, strict=True)]
    learner.ends = [end := free[1][2]]
    for asked in (prompts, later):
        for prompt, reply in zip(asked[:6], sample(asked, greedy), strict=False):
            ids = torch.tensor([prompt])
            alone = learner.model.generate(ids, max_new_tokens=8, eos_token_id=end)
            assert list(reply) == alone[0, len(prompt) :].tolist()


def test_tokens_are_drawn_by_their_chances():
    torch.manual_seed(0)
    logits = torch.tensor([0.1, 0.0, 0.6, 0.3]).log()
    drawn = [TokenChooser(1.0).choose(logits) for _ in range(2000)]
    assert [drawn.count(n) / 2000 for n in range(4)] == pytest.approx([0.1, 0, 0.6, 0.3], abs=0.03)
    assert {TokenChooser(1.0, top_k=2).choose(logits) for _ in range(100)} == {2, 3}


def test_a_detour_is_taken_once():
    logits, chooser = torch.tensor([0.04, 0.95, 0.01, 1e-5]).log(), DetourChooser(2.0, at=0.85)
    assert [chooser.choose(logits) for _ in range(5)] == [1, 1, 2, 1, 1]
    assert (chooser.count, chooser.least) == pytest.approx((5 * (0.2 + 0.1), 0.01), rel=1e-3)


@pytest.mark.parametrize("adapts", [True, False])
def test_the_curriculum_prefers_what_is_solved_only_sometimes(adapts):
    rewards = {"solved": [1, 0], "unsolved": [0, 0], "sometimes": [0.5, 0.5]}
    pool = [Task(id=kind, kind=kind, goal="", world=None, check=bool) for kind in rewards]
    curriculum = Curriculum(pool, adapts, {})
    for task in pool:
        curriculum.learn(task, *rewards[task.kind])
    drawn = [curriculum.draw(str(seed)).kind for seed in range(600)]
    solved, unsolved, sometimes = map(drawn.count, rewards)
    assert 0 < solved < unsolved < sometimes / 2 if adapts else min(solved, unsolved) > 160


def test_a_world_model_warms_a_policy_up_from_the_command_line(tmp_path, trained):
    out = tmp_path / "rl"
    command = ["train", "agent", "--tasks", "tools", "--policy-model", trained, "-o", out]
    result = run_cli(
        *command, "--max-steps=1", "--max-new-tokens=4", "--eval-count=1", "--prompts=1"
    )
    assert "8 episodes" in result.stdout and "--policy-model" in result.stdout
    assert profile_of(trained) and profile_of(out) is None
