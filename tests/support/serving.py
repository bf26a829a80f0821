import re
import signal
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

from nextstate.serve.app import create_app, listen, server_for
from nextstate.serve.episodes import Episodes


def hear_ctrl_c():
    """A `preexec_fn`. The children of a background job inherit SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def serving(*worlds, access=None, port=0, **options):
    """The server on a thread. Yields its URL."""
    with closing(Episodes(worlds, **options)) as episodes, listen("127.0.0.1", port) as listener:
        server = server_for(create_app(episodes, access))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join(30)


@contextmanager
def serve_process(*arguments, **options):
    """`nextstate serve` on a free port. Yields the process and its URL."""
    command = [sys.executable, "-m", "nextstate", "serve", "--port", "0", *map(str, arguments)]
    options = {"preexec_fn": hear_ctrl_c, **options}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            said = ""
            while not (found := re.search(r"Serving .* at (http\S+)", said)):
                line = process.stderr.readline()
                assert line, said
                said += line
            yield process, found[1]
        finally:
            process.kill()
