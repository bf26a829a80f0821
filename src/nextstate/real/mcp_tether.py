"""Runs a server, and ends it and its children when it exits or when the process that wants it dies.

Started by path, as the leader of a new process group: `mcp_tether.py PARENT_PID COMMAND...`.
"""

import os
import signal
import subprocess
import sys
import threading
import time

GRACE_SECONDS = 2


def _watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os.killpg(0, signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os.killpg(0, signal.SIGKILL)


def main(parent: int, command: list[str]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # unlike SIG_IGN, this is not inherited
    try:
        server = subprocess.Popen(command)
        threading.Thread(target=_watch, args=[parent], daemon=True).start()
        if (status := server.wait()) > 0:
            print(f"{command[0]} exited with status {status}.", file=sys.stderr, flush=True)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}.", file=sys.stderr, flush=True)
    finally:
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
