"""Play a few turns in the playground, with the embedded starter model, and save a picture.

    python examples/screenshot.py docs/playground.png

It needs Playwright, and Chromium on the PATH. Further arguments go to `nextstate serve`.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterable

from playwright.sync_api import Page, expect, sync_playwright


def settle(page: Page) -> None:
    expect(page.get_by_role("button", name="Download")).to_be_enabled(timeout=600_000)


def press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name).click()
    settle(page)


def send(page: Page, command: str) -> None:
    page.get_by_label("Command").fill(command)
    press(page, "Send")


def play(page: Page) -> None:
    settle(page)
    send(page, "echo 'retries = 3' > app.conf")
    send(page, "python3 --version")
    send(page, "cp app.conf backup.conf")
    press(page, "Go back to before turn 3")
    page.select_option("[name=kind]", "disk_full")
    page.get_by_label("On which program").fill("cp")
    press(page, "Add fault")
    press(page, "Send")
    expect(page.locator(".turn .badge")).to_contain_text(["computed", "guessed", "injected"])


def address(log: Iterable[str]) -> str:
    for line in log:
        print(line, end="", file=sys.stderr)
        if line.startswith("Serving"):
            return line.split()[-1]
    sys.exit(1)


def main(path: str, *flags: str) -> None:
    serve = ["serve", "terminal", "--port", "0", "--confidence", "tokens", *flags]
    command = [sys.executable, "-m", "nextstate", *serve]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = address(server.stderr)
            with sync_playwright() as playwright:
                quiet = ["--disable-background-networking", "--disable-component-update"]
                chromium = shutil.which("chromium")
                browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
                size = {"width": 1120, "height": 800}
                page = browser.new_page(viewport=size)
                page.goto(url)
                play(page)
                page.mouse.move(0, 0)
                page.screenshot(path=path)
        finally:
            server.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:] or ["playground.png"])
