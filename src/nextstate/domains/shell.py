"""What the terminal and SWE domains share: how commands fail."""

import re

SHELL_ERRORS = {
    "timeout": "{name}: Connection timed out",
    "rate_limit": "{name}: error: HTTP 429 Too Many Requests; retry after 30 seconds",
    "server_error": "{name}: error: the server returned HTTP 500 Internal Server Error",
    "permission_denied": "bash: {name}: Permission denied",
    "network_error": "{name}: Network is unreachable",
    "disk_full": "{name}: write error: No space left on device",
    "partial_write": "{name}: write error: Input/output error",
}

_FAILURE = re.compile(
    r"^(?:[\w./-]+: .*(?:No such file or directory|not found|Permission denied|cannot |can't "
    r"|invalid |unrecognized |missing |syntax error|Is a directory|Not a directory|File exists)"
    r"|Traceback \(most recent|(?:fatal|error|ERROR|E): |\w+Error: |FAILED |make: \*\*\*"
    r"|\S+:\d+:\d+: (?:fatal )?error: |curl: \(\d+\)|=* ?\d+ failed)",
    re.MULTILINE,
)


def looks_failed(output: str) -> bool:
    return _FAILURE.search(output) is not None


def program(command: str) -> str:
    """The first program that a command line names."""
    found = re.match(r"[\s(]*(?:(?:\w+=\S*|sudo)\s+)*([^\s;|&<>()]*)", command)
    return found[1] if found else ""
