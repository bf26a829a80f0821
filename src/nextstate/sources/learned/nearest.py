"""The logged result of the most similar call, adapted to this one."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from rapidfuzz import fuzz, process

from nextstate.predict.adapting import swapped

_COMPARED_CHARS = 1000
_SAYS_MISSING = re.compile(r"(?i)\b(not found|not exist|no such|unknown|no \w+ (with|found))\b")


def says_missing(text: str) -> bool:
    return len(text) < 200 and bool(_SAYS_MISSING.search(text))


class LoggedResults:
    def __init__(self, calls: Iterable[tuple[str, Mapping[str, Any], str, bool]]) -> None:
        """Each call is a tool's name, its arguments, its result, and whether that is an error."""
        self._results: dict[str, dict[str, Counter[tuple[str, bool]]]] = defaultdict(dict)
        for name, arguments, text, is_error in calls:
            self._results[name].setdefault(_key(arguments), Counter())[text, is_error] += 1
        self._keys: dict[tuple[str, bool], list[str]] = {}
        for name, results in self._results.items():
            found = [k for k, seen in results.items() if not all(says_missing(t) for t, _ in seen)]
            self._keys |= {(name, False): list(results), (name, True): found or list(results)}
        self._short = {n: [key[:_COMPARED_CHARS] for key in keys] for n, keys in self._keys.items()}

    def same_call(self, name: str, arguments: Mapping[str, Any]) -> tuple[str, bool] | None:
        found = self._results.get(name, {}).get(_key(arguments))
        return found.most_common(1)[0][0] if found else None

    def adapted(
        self, name: str, arguments: Mapping[str, Any], exists: bool = False
    ) -> tuple[str, bool] | None:
        """The nearest call's result, with this call's values in place of that call's.

        If what it names `exists`, the calls that found nothing are passed over.
        """
        if name not in self._results:
            return None
        key = self.nearest_key(name, arguments, exists)
        text, is_error = self._results[name][key].most_common(1)[0][0]
        return swapped(text, json.loads(key), dict(arguments)), is_error

    def nearest_key(self, name: str, arguments: Mapping[str, Any], exists: bool) -> str:
        """The arguments of the nearest call, as JSON."""
        wanted = _key(arguments)[:_COMPARED_CHARS]
        nearest = process.extractOne(wanted, self._short[name, exists], scorer=fuzz.ratio)[2]
        return self._keys[name, exists][nearest]


def _key(arguments: Mapping[str, Any]) -> str:
    return json.dumps(dict(arguments), sort_keys=True, ensure_ascii=False)
