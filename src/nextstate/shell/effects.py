"""What a command that only the model has seen run may have done to the files.

Nothing is guessed into a file. What may have changed becomes unknown, to be discovered when it is
next looked at, and everything else stays exact.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from nextstate.shell.filesystem import Entry, File, FileSystem, Folder, Unsure, unseen_folder
from nextstate.shell.signals import FileError, UnsupportedError

_Change = Callable[[Entry], Entry]


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_READERS = _names(
    "ls cat head tail wc grep egrep fgrep rg ag cut tr uniq diff cmp comm join paste nl tac rev od "
    "xxd hexdump strings file stat du df tree md5sum sha1sum sha256sum sha512sum cksum base64 echo "
    "printf seq yes expr bc jq yq column fold fmt expand shuf basename dirname readlink realpath "
    "pwd date cal uname hostname whoami id groups who w uptime ps pgrep free top htop nproc lscpu "
    "lsblk lsof env printenv which whereis type command man less more zcat ping dig nslookup host "
    "ip ifconfig netstat ss test [ [[ true false : sleep clear history kill pkill jobs wait trap "
    "cd pushd popd export unset set alias read exit chown chgrp source . flake8 mypy pylint "
    "shellcheck"
)
_GIT_READERS = _names(
    "status log diff show branch blame ls-files rev-parse remote config grep describe tag reflog "
    "add commit fetch push --version version help"
)
_RESHAPERS = _names("rm rmdir unlink mv cp ln mkdir touch install rsync rename shred truncate tee")
_PACKERS = _names("gzip gunzip bzip2 bunzip2 xz unxz zstd zip")
_EDITORS = _names("vi vim nvim nano emacs ed pico")
_REWRITERS = _EDITORS | _names("black isort autopep8 yapf rustfmt dos2unix unix2dos patch")
_BUILDERS = _names(
    "make cmake ninja cargo go npm npx yarn pnpm mvn gradle javac tsc split csplit tar unzip 7z "
    "pdflatex poetry uv django-admin wget"
)
_COMPILERS = _names("gcc g++ cc c++ clang clang++ rustc")
_INSTALLERS = _names("apt apt-get dpkg yum dnf apk pip pip3 conda gem brew")
_REPLS = _names("python python3 ipython node irb bash sh zsh R julia lua gdb bc")
_SCREENS = _EDITORS | _names("less more man top htop watch tmux screen ftp sftp telnet")
_CLIENTS = _names("sqlite3 psql mysql redis-cli mongosh ssh gdb")
_WRITES = re.compile(
    r"""open\([^)\n]*["'][wax][bt+]*["']|\.write_(?:text|bytes)\(|\.to_(?:csv|json|parquet|excel)\("""
    r"""|\.save\w*\(|writeFile|makedirs\(|\.mkdir\(|\.touch\(|shutil\.|os\.(?:remove|rename|unlink)"""
)
_LITERAL = re.compile(r"""["']([\w./-]*\w)["']""")
_WRITTEN_NAME = re.compile(r"[\w./-]*\w\.[A-Za-z]\w{0,7}")


def is_interactive(argv: Sequence[str]) -> bool:
    name, operands = program_name(argv), [word for word in argv[1:] if not word.startswith("-")]
    if {"--version", "-V", "--help", "-h", "-c", "-e", "-b", "-bn1"} & set(argv):
        return False
    if name in _REPLS and ("-i" in argv or len(argv) == 1 or "pdb" in argv):
        return True
    follows = name == "tail" and bool({"-f", "-F"} & set(argv))
    serves = "http.server" in argv or (name == "ping" and "-c" not in argv)
    return name in _SCREENS or (name in _CLIENTS and len(operands) <= 1) or follows or serves


def is_editor(argv: Sequence[str]) -> bool:
    return program_name(argv) in _EDITORS


def program_name(argv: Sequence[str]) -> str:
    return re.sub(r"(?<=python3)\.\d+$", "", posixpath.basename(argv[0]))


def only_reads(argv: Sequence[str]) -> bool:
    name, words = program_name(argv), argv[1:]
    if words and words[0] in ("--version", "--help", "-V"):
        return True
    match name:
        case "sed":
            return not any(re.match(r"-[a-zA-Z]*i|--in-place", word) for word in words)
        case "sort":
            return not any(re.match(r"-[a-zA-Z]*o|--output", word) for word in words)
        case "awk" | "gawk" | "mawk":
            return not any(re.search(r'system|>>? *"|\| *"|inplace', word) for word in words)
        case "tar":
            return bool(words) and re.fullmatch(r"-?[a-z]*t[a-z]*|--list", words[0]) is not None
        case "git":
            return not words or words[0] in _GIT_READERS
        case "find":
            starts = [n + 1 for n, word in enumerate(words) if word.startswith(("-exec", "-ok"))]
            runs = (only_reads(words[a:b] or ["true"]) for a, b in pairwise([*starts, len(words)]))
            return all(runs) and not {"-delete", "-fprint", "-fprintf", "-fls"} & set(words)
        case "xargs":
            inner = next((n for n, word in enumerate(words) if re.match(r"[a-z/]", word)), None)
            return inner is None or only_reads(words[inner:])
    return name in _READERS


def of_program(fs: FileSystem, argv: Sequence[str], stdin: str = "", failed: bool = False) -> None:
    name, words = program_name(argv), list(argv[1:])
    if name.startswith("python") and words[:1] == ["-m"] and words[1:]:
        name, *words = words[1:]
    operands = [word for word in words if not word.startswith("-")]
    fs.changed[fs.cwd] = None  # whatever it did, remembered answers may be out of date
    if name == "git":
        _git(fs, operands, failed)
    elif name in _RESHAPERS:
        _reshape(fs, name, operands)
    elif name in ("find", "xargs"):
        roots = [word for word in operands if isinstance(fs.entry(word), Folder)]
        _each(fs, roots or ["."], lambda _: unseen_folder())
    elif name in _PACKERS:
        packed = [word + suffix for word in operands for suffix in (".gz", ".bz2", ".xz", ".zip")]
        unpacked = [word.rpartition(".")[0] for word in operands]
        _each(fs, filter(None, packed + unpacked), _may_appear)
        _each(fs, operands[: 1 if name == "zip" else None], lambda _: Unsure())
    elif _rewrites(name, words):
        _each(fs, operands or ["."] * (name not in _EDITORS), _rewritten)
    elif name in ("venv", "virtualenv") and not failed:
        _each(fs, operands[-1:], lambda _: unseen_folder())
    elif name not in _INSTALLERS and name != "chmod":
        _outputs(fs, name, words, failed)
        of_code(fs, [argv[0], *words], stdin)


def _rewrites(name: str, words: list[str]) -> bool:
    if {"--check", "--diff", "--dry-run"} & set(words):
        return False
    in_place = name in ("sed", "perl", "gawk", "clang-format") and not only_reads(["sed", *words])
    fixes = {"--write", "--fix"} & set(words) or (name, words[:1]) == ("ruff", ["format"])
    return name in _REWRITERS or in_place or bool(fixes)


def _git(fs: FileSystem, operands: list[str], failed: bool) -> None:
    match operands:
        case _ if failed:
            pass
        case ["clone", *rest] if rest:
            source = next((n for n, word in enumerate(rest) if re.search("[/:]", word)), 0)
            default = posixpath.basename(rest[source].rstrip("/")).removesuffix(".git")
            _each(fs, [rest[-1] if source < len(rest) - 1 else default], lambda _: unseen_folder())
        case ["init", *rest]:
            _each(fs, rest[-1:], lambda old: old or Folder(mtime=fs.now))
            _each(fs, [posixpath.join(*rest[-1:], ".git")], lambda old: old or unseen_folder())
        case ["rm" | "mv" as command, *paths]:
            _reshape(fs, command, paths)
        case ["checkout" | "switch" | "restore" | "reset" | "stash" | "clean", *rest]:
            named = [path for path in rest if isinstance(fs.entry(path), File | Folder)]
            # With one other operand it is most often a new branch, which changes no file.
            moves = operands[0] in ("stash", "clean", "reset") and rest != ["list"]
            _each(fs, named or ["."] * moves, _rewritten)
        case _:
            _each(fs, ["."], lambda old: _loosened(_rewritten(old)))


def _reshape(fs: FileSystem, name: str, operands: list[str]) -> None:
    if name in ("cp", "mv", "ln", "install", "rsync") and len(operands) > 1:
        *sources, target = operands
        operands = [target]
        if isinstance(fs.entry(target), Folder):
            operands = [f"{target}/{posixpath.basename(path.rstrip('/'))}" for path in sources]
        operands += sources * (name == "mv")
    _each(fs, operands, _may_appear if name in ("mkdir", "touch") else lambda _: Unsure())


def _outputs(fs: FileSystem, name: str, words: list[str], failed: bool) -> None:
    """The files that a program's arguments say it writes."""
    pairs = list(pairwise(words))
    named = [path for flag, path in pairs if flag in ("-o", "-O", "--output", "--out")]
    named += [word[3:] for word in words if name == "dd" and word.startswith("of=")]
    named = [path for path in named if not re.match(r"-|\w+://", path)]
    if name in _COMPILERS and not named:
        sources = [word for word in words if re.search(r"\.(c|cc|cpp|rs)$", word)]
        stems = [posixpath.basename(source).rpartition(".")[0] for source in sources]
        named = [stem + ".o" for stem in stems] if "-c" in words else ["a.out"]
        named = stems if name == "rustc" else named
    if name == "tar" and words and re.fullmatch(r"-?[a-z]*c[a-z]*", words[0]):
        named = [word for word in words if re.search(r"\.t(ar|gz)", word)][:1]
    if name in ("curl", "wget") and not named and (name == "wget" or "-O" in words):
        named = [posixpath.basename(word) or "index.html" for word in words if "://" in word]
    mode = 0o755 if name in _COMPILERS else 0o644
    _each(fs, named, _may_appear if failed else lambda _: File(None, mode, fs.now))
    if name in _BUILDERS and not named:
        folders = [path for flag, path in pairs if flag in ("-C", "-d", "-B", "--directory")]
        _each(fs, folders or ["."], _loosened)


def of_code(fs: FileSystem, words: list[str], stdin: str) -> None:
    """A script that has calls which write may have written the files that it names."""
    scripts = [fs.entry(word) for word in words if re.search(r"\.(py|js|rb|sh|pl)$|^\./", word)]
    sources = [script.data or "" for script in scripts if isinstance(script, File)]
    if any(_WRITES.search(source) for source in sources):
        _each(fs, filter(_WRITTEN_NAME.fullmatch, words[1:]), _may_appear)
    for line in "\n".join([*words, stdin, *sources]).split("\n"):
        if _WRITES.search(line):
            named = [path for path in _LITERAL.findall(line) if len(path) > 2 and path != "utf-8"]
            _each(fs, named, lambda old: _loosened(old) if type(old) is Folder else Unsure())
            if not named:
                _each(fs, ["."], _loosened)


def _may_appear(old: Entry) -> Entry:
    return Unsure() if old is None else old


def _loosened(old: Entry) -> Entry:
    """New names may have appeared."""
    if not isinstance(old, Folder):
        return _may_appear(old)
    entries = {name: entry for name, entry in old.entries.items() if entry is not None}
    return replace(old, entries=entries, complete=False)


def _rewritten(old: Entry) -> Entry:
    """The same names, with contents that may have changed."""
    if isinstance(old, Folder):
        entries = {name: entry and _rewritten(entry) for name, entry in old.entries.items()}
        return replace(old, entries=entries)
    return replace(old, data=None) if isinstance(old, File) else old


def _each(fs: FileSystem, paths: Iterable[str], change: _Change) -> None:
    for path in paths:
        old = fs.entry(path)
        try:
            if (new := change(old)) is not old:
                real = fs.realpath(path)
                fs.learn(real, unseen_folder() if real == "/" and type(new) is not Folder else new)
                fs.changed[real] = None
        except (FileError, UnsupportedError):
            pass  # nothing can be there


def forget(fs: FileSystem, paths: Iterable[str]) -> None:
    _each(fs, paths, lambda _: Unsure())


def overwritten(fs: FileSystem, paths: Iterable[str]) -> None:
    _each(fs, paths, lambda old: replace(old, data=None) if type(old) is File else Unsure())


def edited(fs: FileSystem, paths: Iterable[str]) -> None:
    """An editor has saved these files."""
    _each(fs, paths, lambda old: _rewritten(old) or File(None, mtime=fs.now))


def loosen(fs: FileSystem, paths: Iterable[str]) -> None:
    _each(fs, paths, _loosened)
