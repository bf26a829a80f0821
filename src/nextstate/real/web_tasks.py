"""The task pages of the `miniwob` package, served on loopback."""

import threading
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from nextstate.core.errors import missing_extra

# These need dragging or pixels, move by themselves, or show the same in every state.
_UNSUITED = (
    "bisect-", "chase-", "circle-", "click-color", "click-pie", "click-shades", "click-shape",
    "count-shape", "count-sides", "drag-", "draw-", "find-midpoint", "grid-", "highlight-",
    "hot-cold", "hover-shape", "identify-shape", "moving-", "resize-", "right-angle", "simon-",
    "stock-", "text-editor", "terminal", "use-colorwheel", "visual-", "button-delay",
    "daily-calendar",
)  # fmt: skip

BEGIN = """async seed => {
    const style = document.head.appendChild(document.createElement('style'));
    style.textContent = `#reward-display, #click-canvas, #sync-task-cover,
        .ui-helper-hidden-accessible { display: none !important }`;
    if (window.jQuery) jQuery.fx.off = true;
    Math.seedrandom(seed);
    core.EPISODE_MAX_TIME = 2 ** 31 - 1;
    core.startEpisodeReal();
    while (!WOB_TASK_READY) await new Promise(resume => setTimeout(resume, 20));
    const said = core.getUtterance();
    return said.utterance ?? said;
}"""
"""Starts a task with no countdown or scoreboard, and returns its instruction."""

REWARD = "() => window.WOB_DONE_GLOBAL ? WOB_RAW_REWARD_GLOBAL : null"


def _pages() -> Path:
    spec = find_spec("miniwob")  # importing it would load Selenium and Gymnasium
    if spec is None or spec.origin is None:
        raise missing_extra("A MiniWoB task", "web")
    return Path(spec.origin).parent / "html"


def all_tasks() -> list[str]:
    return sorted(page.stem for page in (_pages() / "miniwob").glob("*.html"))


def default_tasks() -> list[str]:
    return [task for task in all_tasks() if not task.startswith(_UNSUITED)]


class _Handler(SimpleHTTPRequestHandler):
    def handle(self) -> None:
        with suppress(ConnectionError):  # a tab may close in the middle of a request
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass


class TaskServer:
    def __init__(self) -> None:
        self._server = ThreadingHTTPServer(
            ("127.0.0.1", 0), partial(_Handler, directory=str(_pages()))
        )
        self._server.socket.listen(64)
        self.origin = f"http://127.0.0.1:{self._server.server_port}/"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
