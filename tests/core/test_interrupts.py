import subprocess
import sys

from tests.support.serving import hear_ctrl_c

HANDED_TO_ANOTHER_THREAD = """
import asyncio, signal, threading
from nextstate.core import aio

async def wait_for_ever():
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    await asyncio.Event().wait()

try:
    aio.run(wait_for_ever())
except KeyboardInterrupt:
    print("interrupted")
"""


def test_a_blocking_call_hears_ctrl_c_on_any_thread():
    command = [sys.executable, "-c", HANDED_TO_ANOTHER_THREAD]
    said = subprocess.check_output(command, text=True, timeout=30, preexec_fn=hear_ctrl_c)
    assert said == "interrupted\n"
