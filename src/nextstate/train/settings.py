"""What each stage can be told. A field is a flag, and a key of a recipe."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from nextstate.core.validation import Record
from nextstate.models.config import ModelConfig


def _setting(default: Any, text: str, **limits: Any) -> Any:
    return Field(default=default, description=text, **limits)


class StageSettings(Record):
    seed: int = _setting(0, "Decides the order, the samples and the targets.", ge=0, lt=2**31)


class TrajectorySettings(StageSettings):
    data: Path = Field(description="A file of trajectories.")
    world: list[str] = _setting([], "A world file to fill in what the trajectories leave out.")
    include_simulated: bool = _setting(False, "Also learn from turns that are not real.")
    whole: bool | None = _setting(None, "Only the turns that a --world's other sources decline.")
    queries: int | None = _setting(None, "Turns to use. [default: by the stage]", ge=1)


class OptimizerSettings(StageSettings):
    model: str = Field(description="The hub id or folder to start from.")
    max_length: int = _setting(2048, "Tokens that the model reads at once.", ge=64)
    max_steps: int | None = _setting(None, "Optimiser steps, in place of --epochs.", ge=1)
    learning_rate: float | None = _setting(None, "[default: by the model's size]", gt=0)
    accumulation: int = _setting(1, "Batches of each process in one optimiser step.", ge=1)
    lora: int = _setting(0, "The rank of a LoRA adapter; 0 trains every weight.", ge=0)
    gradient_checkpointing: bool = _setting(False, "Less memory, for a third more time.")
    save_steps: int = _setting(50, "Steps between the checkpoints that a rerun resumes from.", ge=1)


class EpochSettings(OptimizerSettings):
    epochs: float = _setting(1.0, "Passes over the data.", gt=0)


class WorldModelSettings(EpochSettings, TrajectorySettings):
    layout: Literal["terse", "brief", "full"] | None = _setting(
        None, "terse, brief or full. [default: the checkpoint's, or by its size]"
    )
    template: Path | None = _setting(None, "A system prompt template for the checkpoint to keep.")


class PackingSettings(EpochSettings):
    pack_length: int | None = _setting(None, "Tokens in a batch. [default: --max-length]", ge=64)


class RewardSettings(Record):
    judge: ModelConfig | None = None
    verifier: list[str] = _setting([], "module:function of (predicted, turn), from 0 to 1.")


class CptSettings(WorldModelSettings, PackingSettings):
    turn_weights: bool = _setting(True, "Leave most turns that teach little out of the loss.")
    text: list[Path] = _setting([], "Plain text to mix in: a text file, or JSONL with `text`.")
    text_share: float = _setting(0.1, "The most of the tokens that are plain text.", gt=0, lt=1)
    max_new_tokens: int | None = _setting(None, "With --whole, learn this much of a reply.", ge=1)


class SftSettings(WorldModelSettings, PackingSettings, RewardSettings):
    teacher: ModelConfig | None = None
    samples: int = _setting(3, "Answers to each query.", ge=1)
    threshold: float = _setting(0.8, "The reward that the best answer needs.", ge=0, le=1)
    templates: Path | None = _setting(None, "A folder of .txt templates to vary among.")


class RlSettings(WorldModelSettings, RewardSettings):
    generations: int = _setting(8, "Answers to each prompt.", ge=2)
    prompts: int = _setting(1, "Prompts in a batch.", ge=1)
    updates: int = _setting(2, "Optimiser steps on each set of answers.", ge=1)
    max_new_tokens: int = _setting(512, "A longer answer scores 0.", ge=1)
    temperature: float = _setting(1.0, "Of the answers.", gt=0)
    with_truth: bool | None = _setting(None, "Make the right reply one answer of each group.")
    vllm_url: str | None = _setting(None, "A vLLM server that is to sample the answers.")


class PromptSearchSettings(TrajectorySettings, RewardSettings):
    model: ModelConfig = Field(default_factory=ModelConfig)
    teacher: ModelConfig | None = None
    template: Path | None = _setting(None, "The template to beat. [default: the model's own]")
    runs: int = _setting(12, "Searches, each from another style.", ge=1)
    rounds: int = _setting(10, "Rewrites in each.", ge=1)
    budget: int = _setting(6000, "The most predictions and rewrites in all.", ge=1)
    study_turns: int = _setting(8, "Turns whose failures the teacher sees in a round.", ge=1)
    validation_turns: int = _setting(32, "Turns that choose among templates.", ge=1)
    test_turns: int = _setting(100, "Turns that the winner is reported on.", ge=1)


class ImitateSettings(PackingSettings):
    data: Path = Field(description="A file of chats, as `synth` writes them.")


class AgentSettings(OptimizerSettings):
    tasks: str = Field(description="terminal, tools, traps, fiction, or module:function.")
    kind: list[str] = _setting([], "Only this kind of task, or `copy*`.")
    max_steps: int = _setting(100, "Optimiser steps.", ge=1)
    prompts: int = _setting(4, "Tasks in a batch.", ge=1)
    generations: int = _setting(8, "Episodes of each task.", ge=2)
    max_new_tokens: int = _setting(128, "A longer reply ends its episode.", ge=1)
    temperature: float = _setting(1.0, "Of the policy, in training.", gt=0)
    top_k: int = _setting(0, "Sample among this many tokens; 0 for all.", ge=0)
    detours: bool = _setting(False, "Try one unlikely token an episode, and learn from the best.")
    curriculum: bool = _setting(True, "Prefer the kinds of task whose episodes differ in reward.")
    real: bool = _setting(False, "Train in the real environment.")
    model_only: bool = _setting(False, "Have the world model give every observation.")
    mix: Path | None = _setting(None, "A file of faults and instructions to draw from.")
    eval_steps: int = _setting(25, "Steps between scores in the real environment.", ge=1)
    eval_count: int = _setting(32, "Validation tasks in each score; 0 for none.", ge=0)
    eval_tasks: str | None = _setting(None, "The set that they come from. [default: --tasks]")
    eval_mix: Path | None = _setting(None, "A file of faults for them.")
    simulator: ModelConfig = Field(default_factory=ModelConfig)


WORLD_STAGES: dict[str, type[TrajectorySettings]] = {
    "cpt": CptSettings,
    "sft": SftSettings,
    "rl": RlSettings,
    "prompts": PromptSearchSettings,
}
POLICY_STAGES: dict[str, type[OptimizerSettings]] = {
    "imitate": ImitateSettings,
    "agent": AgentSettings,
}
STAGES: dict[str, type[StageSettings]] = {**WORLD_STAGES, **POLICY_STAGES}
