"""Any causal language model that Transformers can load. Calls run one at a time."""

import asyncio
import threading
from pathlib import Path
from typing import Any

import torch
import transformers

from nextstate.core import aio
from nextstate.core.errors import ContextOverflowError, InputError, ModelError
from nextstate.models.base import Completion, ModelInfo, OnDelta, Request
from nextstate.models.config import ModelConfig
from nextstate.models.profile import profile_in
from nextstate.models.weights import has_fast_bf16, load_weights

_PLAIN_CHAT = "{% for message in messages %}{{ message.content }}\n\n{% endfor %}"
_generating = threading.Lock()  # sampling draws on torch's one global generator


def prompt_text(tokenizer: Any, request: Request, thinking: bool | None) -> str:
    """All that the model reads before it writes."""
    thinking = False if request.prefill is not None else thinking
    text: str = tokenizer.apply_chat_template(
        request.messages,
        tokenize=False,
        add_generation_prompt=True,
        **({} if thinking is None else {"enable_thinking": thinking}),
    )
    return text + (request.prefill or "")


class TransformersModel:
    def __init__(self, config: ModelConfig, folder: Path) -> None:
        options: dict[str, Any] = {"dtype": torch.float32}
        if torch.accelerator.is_available():  # training saves fp32, which is twice the size
            options = {"dtype": torch.bfloat16 if has_fast_bf16() else "auto", "device_map": "auto"}
        try:
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder)
            self._model: Any = load_weights(folder, **options)
        except (OSError, ValueError, RuntimeError) as error:
            raise ModelError(f"Transformers cannot load {config.name}: {error}") from error
        self._tokenizer.chat_template = self._tokenizer.chat_template or _PLAIN_CHAT
        text_config = self._model.config.get_text_config()
        self._config = config.settled(
            config.name or str(folder),
            context_length=getattr(text_config, "max_position_embeddings", None),
            parameters=self._model.num_parameters(),
            profile=profile_in(self._tokenizer.chat_template),
        )

    async def describe(self) -> ModelInfo:
        return self._config.info()

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> Completion:
        if request.tools:
            raise InputError(
                f"{self._config.name} runs on the Transformers backend, which cannot read tool "
                "calls. Serve it, or name a model that llama.cpp runs."
            )
        stop = threading.Event()
        listener = aio.from_any_thread(on_delta)
        try:
            return await asyncio.to_thread(self._generate, request, listener, stop)
        except RuntimeError as error:
            raise ModelError(f"{self._config.name} failed: {error}") from error
        finally:
            stop.set()

    def close(self) -> None:
        """Nothing runs between calls; the weights go with the object."""

    def _generate(
        self, request: Request, on_delta: OnDelta | None, stop: threading.Event
    ) -> Completion:
        config, info = self._config, self._config.info()
        prompt = prompt_text(self._tokenizer, request, config.thinking)
        inputs = self._tokenizer(prompt, add_special_tokens=False, return_tensors="pt")
        length = inputs.input_ids.shape[1]
        room = min(request.max_tokens or info.max_tokens, (info.context_length or 2**30) - length)
        if room <= 0:
            raise ContextOverflowError(
                f"The prompt has {length:,} tokens and the context holds {info.context_length:,}."
            )
        temperature = request.temperature or (config.temperature or 0) + request.heat
        sampling = {"temperature": temperature, "top_p": config.top_p, "top_k": config.top_k}
        with _generating, torch.random.fork_rng(), torch.inference_mode():
            torch.seed() if request.seed is None else torch.manual_seed(request.seed)
            output = self._model.generate(
                inputs.input_ids.to(self._model.device),
                attention_mask=inputs.attention_mask.to(self._model.device),
                max_new_tokens=room,
                do_sample=temperature > 0,
                pad_token_id=self._tokenizer.eos_token_id,
                stopping_criteria=[lambda *_, **__: stop.is_set()],
                return_dict_in_generate=True,
                output_logits=request.logprobs,
                stop_strings=request.stop,
                tokenizer=self._tokenizer,
                streamer=_Streamer(self._tokenizer, on_delta) if on_delta else None,
                **({k: v for k, v in sampling.items() if v is not None} if temperature else {}),
            )
        new = output.sequences[0, length:]
        text = self._tokenizer.decode(new, skip_special_tokens=True)
        return Completion(
            text=text.partition(request.stop)[0] if request.stop else text,
            finish_reason="length" if len(new) >= room else "stop",
            prompt_tokens=length,
            completion_tokens=len(new),
            logprobs=tuple(
                (self._tokenizer.decode(token), float(logits[0].log_softmax(-1)[token]))
                for token, logits in zip(new, output.logits or (), strict=False)
            ),
        )


class _Streamer(transformers.TextStreamer):
    def __init__(self, tokenizer: Any, on_delta: OnDelta) -> None:
        super().__init__(tokenizer, skip_prompt=True, skip_special_tokens=True)
        self._on_delta = on_delta

    def on_finalized_text(self, text: str, stream_end: bool = False) -> None:
        self._on_delta(text, "")
