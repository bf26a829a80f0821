"""Qwen-AgentWorld's own system prompts, from the user's copy or from its makers."""

import hashlib
import logging
import os
from functools import cache
from pathlib import Path

from nextstate.core.errors import InputError
from nextstate.core.files import atomic_write, cache_dir, read_text

COPY = "NEXTSTATE_AGENTWORLD"
"""The environment variable that names a clone of the repository, or its `prompts` folder."""
REVISION = "cd0aa83dc7a9c733695eb9c4652e0a68b6e6ecde"
URL = f"https://raw.githubusercontent.com/QwenLM/Qwen-AgentWorld/{REVISION}/prompts"
SHA256 = {
    "mcp": "11eefe9611721731005ec0007b7b9cbf68c97350dac8ad1837c1e886833b5038",
    "search": "75c1950a9c6b8956edf4857d20c431ea89cecbf196528715cd32992d3a681471",
    "terminal": "e550c7bdde941db5fbfd6dcf1ac32c7b7779a1c848c20fb3cb27b0c437cad41d",
    "swe": "eac1fe2970fc96f023ba096eb1af77576715bd9efb3d51dc25398a9e4f6398be",
    "android": "44659d61bf9ab8a990edcaafd8a1f36da5cf1937a79d4f10076a677985342769",
    "web": "dcb679be88f6c5b1f241ec4f10eb506dafd19b95c063041fb0342655950bc86c",
    "os": "5c0b7bf5e31e69a6fcd2bf1b07b5dca79c8189fc025513e6d505ab58a920b6f5",
}


def published_template(domain: str) -> str | None:
    """None for a domain that has none, or if it cannot be had."""
    if domain not in SHA256:
        return None
    name = f"{domain}/system_prompt.txt"
    if not (copy := os.environ.get(COPY)):
        return _fetched(f"{URL}/{name}", cache_dir() / "agentworld" / REVISION / name, domain)
    folder = Path(copy).expanduser()
    for path in filter(Path.is_file, (folder / "prompts" / name, folder / name)):
        return read_text(path)
    raise InputError(f"{COPY} names {copy}, which has no prompts/{name}.")


@cache  # so a failure is waited for, and told, once
def _fetched(url: str, path: Path, domain: str) -> str | None:
    import httpx2

    if path.is_file():
        return read_text(path)
    try:
        content = httpx2.get(url, timeout=10, follow_redirects=True).raise_for_status().content
        if hashlib.sha256(content).hexdigest() != SHA256[domain]:
            raise ValueError("it is not the published file")
    except (httpx2.HTTPError, ValueError) as error:
        logging.getLogger("nextstate").warning(
            "Qwen-AgentWorld's system prompt for %s cannot be fetched (%s), so the model gets "
            "nextstate's, which it was not trained on. Clone "
            "https://github.com/QwenLM/Qwen-AgentWorld and set %s to that folder.",
            domain,
            str(error).partition("\n")[0] or type(error).__name__,
            COPY,
        )
        return None
    with atomic_write(path) as file:
        file.write(content)
    return content.decode()
