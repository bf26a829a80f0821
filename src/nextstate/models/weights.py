"""Loading weights with Transformers, whether a folder holds a whole model or a LoRA adapter."""

from pathlib import Path
from typing import Any

import torch
import transformers

from nextstate.core.errors import InputError, ModelError
from nextstate.models import checkpoints


def text_config(folder: Path) -> Any:
    """A checkpoint's configuration, if this version of Transformers has its architecture."""
    try:
        return transformers.AutoConfig.from_pretrained(folder).get_text_config()
    except (OSError, ValueError) as error:
        raise ModelError(
            f"Transformers {transformers.__version__} cannot read {folder / 'config.json'}: {error}"
        ) from error


def has_fast_bf16() -> bool:
    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    features = torch.cpu.get_capabilities()
    is_cpu = not torch.accelerator.is_available()
    return is_cpu and bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def load_weights(folder: Path, *, keep_adapter: bool = False, **options: Any) -> Any:
    """An adapter is merged into its base, unless it is to be trained further."""
    base = checkpoints.base_of(folder)
    if base is None:
        return transformers.AutoModelForCausalLM.from_pretrained(folder, **options)
    from peft import PeftModel

    try:
        checkpoints.check_name(base)
    except InputError:
        raise InputError(f"{folder} is a LoRA adapter of {base}, which is not there.") from None
    model = load_weights(checkpoints.fetch(base, text_config), **options)
    adapted = PeftModel.from_pretrained(model, folder, is_trainable=keep_adapter)
    return adapted if keep_adapter else adapted.merge_and_unload()


def merge(folder: Path, out: Path) -> None:
    # In a base's own half precision, most of a small update would be rounded away.
    load_weights(folder, dtype="float32").save_pretrained(out)
    transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(out)
