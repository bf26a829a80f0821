"""Learning about files from what `cat` and `ls` printed, whether a model or a machine did."""

import re
import shlex
from dataclasses import replace

from nextstate.shell.filesystem import Entry, File, FileSystem, Folder, Unsure, unseen_folder
from nextstate.shell.oracle import Answer, Oracle, Question
from nextstate.shell.signals import Need, UnknownError

_ABSENT = re.compile(r"[^\n]*: (?:No such file or directory|Not a directory)\n?")
_FOLDER = re.compile(r"[^\n]*: Is a directory\n?")
_REFUSED = re.compile(r"(?:cat|ls|bash): [^\n]*\n?")
_LONG_LINE = re.compile(r"([-dl])[-rwxsStT]{9}\S* .*?(?:\d\d:\d\d| \d{4}) (.+?)(?: -> .*)?")
_NAME = re.compile(r"'([^']+)'(/?)|([^ \t\n]+)")


def discover(fs: FileSystem, oracle: Oracle, path: str, need: Need) -> None:
    """Have the model invent what is at a path, by asking what a command would show of it."""
    oracle.count_discovery(path, need)
    looks_like_folder = "." not in path.rpartition("/")[2].lstrip(".") and path.count("/") == 1
    if need == "kind" and looks_like_folder:
        need = "listing"
    command = ["ls", "-Ap", path] if need == "listing" else ["cat", path]
    answer = oracle.ask(Question(shlex.join(command), fs.cwd, path=path, root=fs.root))
    old = fs.entry(path)
    new = listed(old, answer, path) if need == "listing" else read(old, answer)
    if new is old:
        raise UnknownError(path, need)
    fs.learn(path, new)


def read(old: Entry, answer: Answer) -> Entry:
    """What is at a path, given what `cat` printed for it."""
    if isinstance(old, File) and old.exact and _REFUSED.fullmatch(answer.text):
        return replace(old, data="")  # it certainly exists, whatever the model says
    if _ABSENT.fullmatch(answer.text):
        return None if old == Unsure() else File("", exact=False)
    if _FOLDER.fullmatch(answer.text):
        return unseen_folder()
    if _REFUSED.fullmatch(answer.text):
        return old
    return replace(old, data=answer.text) if type(old) is File else File(answer.text, exact=False)


def listed(old: Entry, answer: Answer, path: str) -> Entry:
    """What is at a path, given what `ls -Ap` printed for it. What was known before stands."""
    if not isinstance(old, Folder):
        if _ABSENT.fullmatch(answer.text):
            return None if old == Unsure() else Folder(exact=False)
        if answer.text.strip() == path:
            return File(None, exact=False)
        old = unseen_folder()
    entries: dict[str, Entry] = {}
    if not _REFUSED.fullmatch(answer.text):
        for name in reversed(names_in(answer.text.replace(path.rstrip("/") + "/", ""))):
            is_folder = name.endswith("/")
            name = name.rstrip("/")
            if name not in ("", ".", "..") and "/" not in name and len(name) <= 255:
                entries[name] = unseen_folder() if is_folder else File(None, exact=False)
    if old.complete:  # only some names were in doubt
        entries = {name: entry for name, entry in entries.items() if name in old.entries}
    for name, entry in old.entries.items():
        if entry == Unsure(True):
            entries.setdefault(name, File(None, exact=False))
        elif entry != Unsure():
            entries[name] = entry
    return replace(old, entries={k: v for k, v in entries.items() if v is not None}, complete=True)


def names_in(listing: str) -> list[str]:
    """The names in the output of `ls`, in columns or in its long form."""
    names = []
    for line in listing.split("\n"):
        if found := _LONG_LINE.fullmatch(line):
            names.append(found[2].rstrip("/") + "/" * (found[1] == "d"))
        elif not re.fullmatch(r"total \S+", line):
            names += [quoted + slash or bare for quoted, slash, bare in _NAME.findall(line)]
    return names
