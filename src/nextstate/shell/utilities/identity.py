"""whoami, id and hostname, in a world that is being invented."""

from nextstate.shell.process import Process, utility
from nextstate.shell.signals import UnsupportedError

_ANSWERS: dict[tuple[str, ...], str] = {
    ("whoami",): "root",
    ("hostname",): "sandbox",
    ("hostname", "-s"): "sandbox",
    ("id",): "uid=0(root) gid=0(root) groups=0(root)",
    ("id", "-u"): "0",
    ("id", "-g"): "0",
    **{("id", flags): "root" for flags in ("-un", "-nu", "-gn", "-ng")},
    **{("id", flag, "-n"): "root" for flag in ("-u", "-g")},
}


@utility("whoami", "id", "hostname")
def identity(p: Process) -> None:
    answer = _ANSWERS.get((p.name, *p.args))
    if answer is None or p.fs.strict:
        raise UnsupportedError
    p.out(f"{answer}\n")
