"""llama.cpp in a child process, on a Unix socket that only this user can open."""

import asyncio
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
from pathlib import Path

from nextstate.core.errors import ModelError
from nextstate.models.base import Completion, ModelInfo, OnDelta, Request
from nextstate.models.config import ModelConfig
from nextstate.models.remote import RemoteModel
from nextstate.models.slots import Slots

DEFAULT_CONTEXT = 8192
AGENTWORLD_CONTEXT = 65_536


class Engine:
    """One running llama.cpp server. It stops when the last model that uses it lets go."""

    def __init__(
        self, path: Path, context_length: int, slots: int, drafts: bool, mostly_reads: bool
    ) -> None:
        folder = Path(tempfile.mkdtemp(prefix="nextstate-"))  # mode 0700
        self.socket = str(folder / "model.sock")
        self.key = secrets.token_urlsafe(32)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            # Threads that spin for long starve each other when the agent is busy too.
            env={"GOMP_SPINCOUNT": "20000", **os.environ},
            start_new_session=True,  # Ctrl-C interrupts a step, and must not stop the model
        )
        weakref.finalize(self, _stop, self.process, folder, os.getpid())
        settings = {
            "path": str(path),
            "socket": self.socket,
            "key": self.key,  # through a pipe: other users can read a command line
            "context_length": context_length,
            "slots": slots,
            "drafts": drafts,
            "mostly_reads": mostly_reads,
        }
        assert self.process.stdin is not None and self.process.stdout is not None
        self.process.stdin.write(json.dumps(settings).encode() + b"\n")
        self.process.stdin.flush()
        with self.process.stdout as ready:
            if not (device := ready.readline().strip()):
                self._log.seek(0)
                lines = self._log.read().decode(errors="replace").splitlines()
                cause = next((line for line in lines if "error" in line.lower()), lines[-1:])
                raise ModelError(f"llama.cpp cannot load {path}: {cause}")
        # A GPU reads a prefix again sooner than another slot finishes its reply.
        self.slots = Slots(slots, shares=device == b"cpu")

    @property
    def running(self) -> bool:
        return self.process.poll() is None


def _stop(process: "subprocess.Popen[bytes]", folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        process.kill()
        process.communicate()
        shutil.rmtree(folder, ignore_errors=True)


_engines: weakref.WeakValueDictionary[tuple[Path, int, int, bool, bool], Engine]
_engines = weakref.WeakValueDictionary()
_starting = threading.Lock()


class LlamaCppModel:
    """Worlds that name the same file and settings share one engine. A dead one is restarted."""

    def __init__(self, config: ModelConfig, path: Path) -> None:
        self._config = config
        self._path = path
        self._live: tuple[Engine, RemoteModel] | None = None

    async def describe(self) -> ModelInfo:
        return await (await self._client()).describe()

    async def complete(self, request: Request, on_delta: OnDelta | None = None) -> Completion:
        return await (await self._client()).complete(request, on_delta)

    def close(self) -> None:
        if self._live is not None:
            self._live[1].close()
            self._live = None

    async def _client(self) -> RemoteModel:
        if self._live is not None and self._live[0].running:
            return self._live[1]
        return await asyncio.to_thread(self._start)

    def _start(self) -> RemoteModel:
        config = self._config
        default = AGENTWORLD_CONTEXT if config.is_agentworld else DEFAULT_CONTEXT
        drafts = config.drafts and config.confidence != "tokens"  # drafts have no probabilities
        is_brief = config.profile is not None and config.profile.layout == "brief"
        key = (self._path, config.context_length or default, config.slots, drafts, is_brief)
        with _starting:
            if self._live is None or not self._live[0].running:
                self.close()
                engine = _engines.get(key)
                if engine is None or not engine.running:
                    engine = _engines[key] = Engine(*key)
                # llama.cpp caps the context at what the model was trained on, and reports that.
                local = {"base_url": "http://localhost/v1", "context_length": None, "retries": 1}
                client = RemoteModel(
                    config.model_copy(update=local),
                    socket=engine.socket,
                    api_key=engine.key,
                    slots=engine.slots,
                )
                self._live = engine, client
            return self._live[1]
