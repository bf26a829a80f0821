"""The README's picture: a failed attempt of the shop's agent, opened in the playground.

    python examples/screenshot.py docs/playground.png

It needs Playwright, and Chromium on the PATH.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

NEXTSTATE = [sys.executable, "-m", "nextstate"]
COMMANDS = (
    "sample shop",
    "learn shop/log.jsonl --data shop/data.json --out world",
    "eval agent --tasks world/tasks.yaml --agent shop/agent.py:run --kind cancel_order --count 1 "
    "--sweep --out results",
)


def press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).click()
    expect(page.locator(".busy")).to_have_count(0)


def play(page: Page, attempts: Path) -> None:
    expect(page.locator(".busy")).to_have_count(0)
    page.set_input_files("#file", attempts)
    runs = page.get_by_label("Run to open")
    runs.select_option(runs.locator("option", has_text="timeout").first.get_attribute("value"))
    press(page, "Open run")
    order = page.locator(".turn header code").inner_text().split('"')[1]
    for tool in ("get_order", "cancel_order"):
        page.locator("#tool").select_option(tool)
        page.get_by_label("order_id").fill(order)
        press(page, "Send")
    expect(page.locator(".turn .badge")).to_contain_text(["injected", "learned", "learned"])


def main(path: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for command in COMMANDS:
            subprocess.run([*NEXTSTATE, *command.split()], cwd=folder, check=True)
        serve = [*NEXTSTATE, "serve", "world/world.yaml", "--port", "0"]
        with subprocess.Popen(serve, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
            try:
                url = next(line for line in server.stderr if line.startswith("Serving")).split()[-1]
                with sync_playwright() as playwright:
                    quiet = ["--disable-background-networking", "--disable-component-update"]
                    chromium = shutil.which("chromium")
                    browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
                    page = browser.new_page(viewport={"width": 1280, "height": 840})
                    page.goto(url)
                    play(page, Path(folder, "results/trajectories.jsonl"))
                    page.mouse.move(0, 0)
                    page.screenshot(path=path)
            finally:
                server.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:] or ["playground.png"])
