"""One Chromium for all the open episodes of a process."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from nextstate.real.screens import find_program

if TYPE_CHECKING:
    from playwright.async_api import Browser

_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


class SharedBrowser:
    """Playwright drives it through pipes, so it also ends when this process is killed."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._users = 0
        self._resources = AsyncExitStack()
        self._browser: Browser | None = None

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[Browser]:
        self._users += 1
        try:
            async with self._lock:
                if self._browser is None or not self._browser.is_connected():
                    self._browser = await self._launch()
            yield self._browser
        finally:
            self._users -= 1
            async with self._lock:
                if not self._users:
                    self._browser = None
                    await self._resources.aclose()

    async def _launch(self) -> Browser:
        from playwright.async_api import async_playwright

        program = find_program("chromium", "chromium")
        playwright = await self._resources.enter_async_context(async_playwright())
        browser = await playwright.chromium.launch(
            executable_path=program,
            args=_FLAGS,
            chromium_sandbox=os.geteuid() != 0,  # Chromium's sandbox refuses to run as root
        )
        return await self._resources.enter_async_context(browser)
