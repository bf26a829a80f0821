"""A checkpoint's `tokenizer.json`, as llama.cpp's vocabulary."""

import re
from pathlib import Path
from typing import Any

import gguf

from nextstate.core.jsonio import read_json

_SENTENCEPIECE = "sentencepiece"


class NotConvertibleError(Exception):
    """Why a checkpoint has no faithful GGUF form here."""


def tokenizer_kind(folder: Path) -> str:
    """llama.cpp's name for the way that this tokenizer splits text."""
    if not (folder / "tokenizer.json").is_file():
        raise NotConvertibleError("it has no tokenizer.json")
    tokenizer = read_json(folder / "tokenizer.json")
    splitter = tokenizer.get("pre_tokenizer") or {}
    steps = splitter.get("pretokenizers", [splitter])
    kinds = [step.get("type") for step in steps]
    if tokenizer["model"].get("type") == "BPE":
        if tokenizer["model"].get("byte_fallback") and kinds in ([None], ["Metaspace"]):
            return _SENTENCEPIECE
        if not tokenizer.get("normalizer") and not steps[-1].get("add_prefix_space"):
            if kinds == ["ByteLevel"]:
                return "gpt-2"
            if kinds == ["Digits", "ByteLevel"] and steps[0]["individual_digits"]:
                return "smollm"
            if kinds == ["Split", "ByteLevel"]:
                pattern = steps[0]["pattern"].get("Regex", "")
                if pattern.startswith("(?i:'s|") and r"\p{L}+|\p{N}{1,3}|" in pattern:
                    return "llama-bpe"
    raise NotConvertibleError("its tokenizer is not one of the Llama family's")


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    kind = tokenizer_kind(folder)
    tokenizer = read_json(folder / "tokenizer.json")
    size = config["vocab_size"]
    tokens = [f"[PAD{index}]" for index in range(size)]
    types = [gguf.TokenType.UNUSED] * size
    for text, index in tokenizer["model"]["vocab"].items():
        is_byte = kind == _SENTENCEPIECE and re.fullmatch(r"<0x[0-9A-F]{2}>", text)
        tokens[index] = text
        types[index] = gguf.TokenType.BYTE if is_byte else gguf.TokenType.NORMAL
    for added in tokenizer.get("added_tokens", []):
        if added["id"] < size:
            tokens[added["id"]] = added["content"]
            special = added["special"]
            types[added["id"]] = gguf.TokenType.CONTROL if special else gguf.TokenType.USER_DEFINED
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    if kind == _SENTENCEPIECE:
        writer.add_tokenizer_model("llama")
        writer.add_tokenizer_pre("default")
        writer.add_token_scores(_scores(tokens, tokenizer["model"]["merges"]))
        writer.add_add_space_prefix(_prefixes_space(tokenizer))
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(kind)
    special_tokens = gguf.SpecialVocab(folder, load_merges=kind != _SENTENCEPIECE, n_vocab=size)
    special_tokens.add_special_token.setdefault("bos", False)
    special_tokens.add_to_gguf(writer, quiet=True)


def _scores(tokens: list[str], merges: list[str | list[str]]) -> list[float]:
    """SentencePiece joins the pair with the best score first; BPE, the earliest merge."""
    ranks: dict[str, int] = {}
    for rank, merge in enumerate(merges):
        ranks.setdefault("".join(merge.split(" ") if isinstance(merge, str) else merge), rank)
    return [-float(ranks.get(token, len(merges))) for token in tokens]


def _prefixes_space(tokenizer: dict[str, Any]) -> bool:
    if splitter := tokenizer.get("pre_tokenizer"):
        return bool(splitter.get("prepend_scheme") != "never")
    steps = (tokenizer.get("normalizer") or {}).get("normalizers", [])
    return any(step["type"] == "Prepend" for step in steps)
