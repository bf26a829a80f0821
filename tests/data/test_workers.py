import subprocess
import sys

from tests.support.serving import hear_ctrl_c

INTERRUPTED_AT_EACH_FORK = """
import multiprocessing, os, signal
from nextstate.data.workers import process_pool

multiprocessing.set_start_method("fork")
os.register_at_fork(after_in_parent=lambda: os.killpg(0, signal.SIGINT))
try:
    with process_pool(2) as pool:
        print(list(pool.map(abs, [-1])))
except KeyboardInterrupt:
    print("interrupted", multiprocessing.active_children())
"""


def test_ctrl_c_while_the_workers_start():
    result = subprocess.run(
        [sys.executable, "-c", INTERRUPTED_AT_EACH_FORK],
        capture_output=True,
        text=True,
        timeout=60,
        start_new_session=True,
        preexec_fn=hear_ctrl_c,
    )
    assert (result.stdout, result.stderr) == ("interrupted []\n", "")
