"""The model that is being trained, and how its messages become tokens."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
import transformers
from accelerate import Accelerator, DistributedType
from peft import LoraConfig, get_peft_model

from nextstate.core.errors import InputError, ModelError
from nextstate.core.jsonio import dumps, read_json
from nextstate.models import checkpoints
from nextstate.models.base import Message, Request
from nextstate.models.config import SMALL_MODEL_PARAMETERS
from nextstate.models.profile import profile_in, without_profile
from nextstate.models.transformers import prompt_text
from nextstate.models.weights import has_fast_bf16, load_weights, text_config
from nextstate.train import attention
from nextstate.train.packing import Ids, Tokens
from nextstate.train.settings import OptimizerSettings

_HOLE = "\ue000"


class Learner:
    """Its weights are loaded last, so that bad data is found without waiting for them."""

    model: Any

    def __init__(self, settings: OptimizerSettings) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.settings = settings
        self._folder = base = _fetched(settings.model)
        while (name := checkpoints.base_of(base)) is not None:
            base = _fetched(name)
        config = text_config(base)
        try:
            self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(self._folder)
            with torch.device("meta"):
                self.size: int = transformers.AutoModelForCausalLM.from_config(
                    config
                ).num_parameters()
        except (OSError, ValueError) as error:
            raise ModelError(f"Transformers cannot load {settings.model}: {error}") from error
        if self.tokenizer.eos_token is None:
            raise InputError(f"The tokenizer of {settings.model} has no end-of-text token.")
        # A world model that is trained as a policy ceases to be marked as one.
        self.old_profile = profile_in(chat := self.tokenizer.chat_template)
        self.has_chat = bool(chat)
        self.tokenizer.chat_template = without_profile(chat or self.terse_chat())
        most: int = getattr(config, "max_position_embeddings", settings.max_length)
        self.max_length, self.can_pack = min(settings.max_length, most), attention.can_pack(config)
        self.small_context = most if self.size < SMALL_MODEL_PARAMETERS else None
        self.balancing: float = getattr(config, "router_aux_loss_coef", 0.0)
        self.ends: list[int] = [self.tokenizer.eos_token_id]
        """The tokens that end a reply. The weights may bring more."""
        # Weights that are trained stay in fp32, and autocast does the arithmetic in bf16.
        precision, is_cpu = (
            "bf16" if has_fast_bf16() else "no",
            not torch.accelerator.is_available(),
        )
        self.accelerator = Accelerator(mixed_precision=precision, cpu=is_cpu)
        self.is_sharded: bool = self.accelerator.distributed_type == DistributedType.FSDP

    def learning_rate(self, scale: float) -> float:
        """Larger models take smaller steps, and adapters larger ones."""
        whole = 2e-4 * min(1.35e8 / self.size, 1) ** 0.5
        return self.settings.learning_rate or scale * whole * (5 if self.settings.lora else 1)

    def pack_length(self, wanted: int | None = None) -> int:
        """With 0, every sequence has a row to itself."""
        return (wanted or self.max_length) * self.can_pack

    def encode(self, text: str) -> Ids:
        return tuple(self.tokenizer(_valid(text), add_special_tokens=False).input_ids)

    def prompt(self, request: Request, thinking: bool = False) -> str:
        return prompt_text(self.tokenizer, request, thinking)

    def next_turn(self, content: str) -> Ids:
        """The tokens from just after the end token of one reply to the start of the next."""
        holes = [Message(role=role, content=_HOLE) for role in ("user", "assistant", "user")]
        *_, before, after = self.prompt(Request(holes)).split(_HOLE)
        ids = self.encode(before + content + after)
        return ids[next((n + 1 for n, token in enumerate(ids) if token in self.ends), 0) :]

    def conversation(
        self, chat: list[Message], in_loss: Sequence[bool]
    ) -> tuple[Ids, list[Tokens]]:
        """The tokens before a chat's last `len(in_loss)` exchanges, and those of each."""
        # A further message follows, since some templates write the last answer unlike the others.
        holes = [{"role": role, "content": _HOLE} for role in [*(m["role"] for m in chat), "user"]]
        glue = self.tokenizer.apply_chat_template(holes, tokenize=False).split(_HOLE)
        if len(glue) != len(holes) + 1:
            raise InputError("The model's chat template drops messages. Use --layout terse.")
        text, spans = glue[0], []
        for message, after in zip(chat, glue[1:], strict=False):
            spans.append((len(text), len(text) + len(message["content"])))
            text += _valid(message["content"]) + after
        encoded = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        ids, (starts, ends) = encoded.input_ids, zip(*encoded.offset_mapping, strict=True)
        # A message runs through the token that follows its text, which ends the turn.
        bounds = [(bisect_right(ends, a), bisect_left(starts, b) + 1) for a, b in spans]
        bounds = bounds[-1 - 2 * len(in_loss) :: 2]
        return tuple(ids[: bounds[0][1]]), [
            Tokens.of(ids[before:first], False) + Tokens.of(ids[first:last], counts)
            for ((_, before), (first, last)), counts in zip(pairwise(bounds), in_loss, strict=True)
        ]

    def terse_chat(self) -> str:
        """Messages take turns, so one token between them says all that there is to say."""
        starts = self.tokenizer("").input_ids[:1] == [self.tokenizer.bos_token_id]
        first, end = (
            dumps(self.tokenizer.bos_token if starts else ""),
            dumps(self.tokenizer.eos_token),
        )
        return (
            f"{{{{ {first} }}}}{{% for m in messages %}}{{{{ m.content + {end} }}}}{{% endfor %}}"
        )

    def prepare(self, checkpoint: Path | None = None) -> Any:
        """Load the weights as `model`, and give their optimiser."""
        folder, rank, name = checkpoint or self._folder, self.settings.lora, self.settings.model
        is_adapter = checkpoints.base_of(folder) is not None
        if rank and is_adapter and (old := read_json(folder / "adapter_config.json")["r"]) != rank:
            raise InputError(
                f"{name} is an adapter of rank {old}. Go on with --lora {old}, "
                "or merge it first with `nextstate export`."
            )
        dtype = torch.bfloat16 if rank and has_fast_bf16() else torch.float32
        options = {"attn_implementation": attention.PACKED} if self.can_pack else {}
        model = load_weights(folder, keep_adapter=bool(rank), dtype=dtype, **options)
        ends = model.generation_config.eos_token_id or []
        self.ends = list(dict.fromkeys([*self.ends, *(ends if isinstance(ends, list) else [ends])]))
        model.generation_config.eos_token_id = self.ends
        if self.settings.gradient_checkpointing:
            model.gradient_checkpointing_enable()
        if not rank:
            model.requires_grad_(True)
        elif not is_adapter:
            torch.manual_seed(self.settings.seed)
            lora = {"r": rank, "lora_alpha": 2 * rank, "target_modules": "all-linear"}
            model = get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", **lora))  # type: ignore[arg-type]
            model.peft_config["default"].base_model_name_or_path = checkpoints.lasting_name(name)
        trained = [weight for weight in model.parameters() if weight.requires_grad]
        optimizer = torch.optim.AdamW(trained, betas=(0.9, 0.95), weight_decay=0, fused=True)
        self.model, optimizer = self.accelerator.prepare(model, optimizer)
        return optimizer.optimizer

    def save(self, folder: Path) -> None:
        """Every process calls it, since FSDP gathers the weights from all of them."""
        weights = self.accelerator.get_state_dict(self.model)
        if self.accelerator.is_main_process:
            self.accelerator.unwrap_model(self.model).save_pretrained(folder, state_dict=weights)
            self.tokenizer.save_pretrained(folder)


def _fetched(name: str) -> Path:
    checkpoints.check_name(name)
    if (path := checkpoints.fetch(name, text_config)).is_file():
        raise InputError(f"{name} is a GGUF file. Train its Transformers checkpoint.")
    return path


def _valid(text: str) -> str:
    """A tokenizer refuses half a surrogate pair, which JSON can hold."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)
