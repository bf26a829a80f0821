import asyncio
import subprocess
import sys
import threading

from nextstate.core import aio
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


def test_cancelled_work_on_the_shared_loop_ends_before_its_caller_goes_on():
    started, events = threading.Event(), []

    async def work():
        try:
            started.set()
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.05)
            events.append("ended")

    async def caller():
        task = asyncio.ensure_future(aio.on_shared_loop(work()))
        await asyncio.to_thread(started.wait)
        task.cancel()
        await asyncio.wait([task])
        events.append("cancelled" if task.cancelled() else "returned")

    asyncio.run(caller())
    assert events == ["ended", "cancelled"]
