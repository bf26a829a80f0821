"""Giving the model a whole piece of a command line, and forgetting what that may have changed."""

import re

from nextstate.shell import effects, programs
from nextstate.shell import syntax as ast
from nextstate.shell.context import Shell
from nextstate.shell.filesystem import FileSystem
from nextstate.shell.oracle import Question
from nextstate.shell.parser import DECLARATIONS, parse
from nextstate.shell.scanner import NAME
from nextstate.shell.signals import UnsupportedError

_SETTERS = (*DECLARATIONS, "read", "mapfile", "readarray", "getopts", "unset", "printf")


def whole(shell: Shell, node: object, source: str) -> int:
    words = (ast.literal(w) for c in ast.walk(node) if type(c) is ast.Simple for w in c.words)
    question = Question(source, shell.fs.cwd, words=tuple(filter(None, words)))
    answer = programs.consult(shell, question, remember=False)
    forget(shell, node, answer.failed)
    return int(answer.failed)


def unparsed(shell: Shell, source: str) -> int:
    return whole(shell, roughly(source), source.strip("\n"))


def roughly(source: str) -> list[object]:
    """The commands that can be made out in text which we cannot parse as a whole."""
    found: list[object] = []
    keywords = r"\b(?:time|do|done|then|else|fi|select|coproc)\b"
    for piece in re.split(rf"\n|;|&&|\|\|?|[<>]\(|[()]|{keywords}", source):
        try:
            found.append(parse(re.sub(r"<<-?\s*\S+", "", piece)))
        except (UnsupportedError, ast.ParseError):
            continue
    return found


def forget(shell: Shell, node: object, failed: bool) -> None:
    """Make unknown every file and variable that the commands in a node may have changed."""
    for part in ast.walk(node):
        if isinstance(part, ast.Assignment | ast.For):
            shell.variables.mark(part.name, unknown=True)
        elif isinstance(part, ast.Redirect) and ">" in part.operator:
            target = fixed(part.target)
            if target is None:
                _anything(shell.fs)
            elif not (part.operator == ">&" and (target.isdigit() or target == "-")):
                effects.overwritten(shell.fs, [target])
        elif isinstance(part, ast.Simple) and part.words:
            _forget_command(shell, part, failed)


def _forget_command(shell: Shell, command: ast.Simple, failed: bool) -> None:
    words = [fixed(word) for word in command.words]
    argv = [word if word is not None else "?" for word in words]
    if argv[0] in _SETTERS and (argv[0] != "printf" or "-v" in argv):
        for name in filter(NAME.fullmatch, argv[1:]):
            shell.variables.mark(name, unknown=True)
    if argv[0] in DECLARATIONS or effects.only_reads(argv):
        return
    documents = (r.target for r in command.redirects if r.operator.startswith("<<"))
    stdin = "".join(p.text for word in documents for p in word if isinstance(p, ast.Text))
    if None in words or argv[0] in (*shell.functions, "eval", "xargs", "bash", "sh"):
        _anything(shell.fs)
    effects.of_program(shell.fs, [word for word in words if word] or ["true"], stdin, failed)


def fixed(word: ast.Word | ast.Assignment) -> str | None:
    """A word's value, if it does not depend on variables or files."""
    if isinstance(word, ast.Assignment):
        return None
    bare = "".join(part.text for part in word if isinstance(part, ast.Text) and not part.quoted)
    return None if re.search(r"[*?~]|\[.+\]|\{.+\}", bare) else ast.literal(word)


def _anything(fs: FileSystem) -> None:
    """Something was written, and nobody can say where."""
    if fs.strict:
        effects.forget(fs, ["/"])
    else:
        effects.loosen(fs, ["."])  # in an invented world, known files stand
