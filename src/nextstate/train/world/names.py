"""Made-up names in a training example, so that a model learns to copy them and not to recall."""

import random
import re
from collections import Counter
from collections.abc import Iterable

_WORD = re.compile(r"[A-Za-z0-9]*[A-Za-z][A-Za-z0-9]*")
_KINDS = ("aeiou", "bcdfghjklmnpqrstvwxyz", "0123456789")
_COMMON = 0.05


def common_words(replies: Iterable[str]) -> set[str]:
    """Those in many replies. They are a format's, and not names."""
    sets = [{word.lower() for word in _WORD.findall(reply)} for reply in replies]
    counts = Counter(word for words in sets for word in words)
    return {word for word, count in counts.items() if count > max(2, _COMMON * len(sets))}


def renamed(texts: list[str], reply: str, common: set[str], rng: random.Random) -> list[str]:
    """The texts and the reply, with other names for those that the reply takes from the texts.

    A name keeps its length, its first letter and its case, so sizes and order mostly hold.
    """
    shown, copied = ({w.lower() for w in _WORD.findall(text)} for text in (" ".join(texts), reply))
    names = {
        word: word[0] + "".join(rng.choice(k) for c in word[1:] for k in _KINDS if c in k)
        for word in sorted(shown & copied - common)
        if len(word) > 3
    }

    def swap(found: re.Match[str]) -> str:
        new = zip(found[0], names.get(found[0].lower(), found[0]), strict=True)
        return "".join(letter.upper() if old.isupper() else letter for old, letter in new)

    return [_WORD.sub(swap, text) for text in (*texts, reply)]
