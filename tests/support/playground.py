"""Using the playground as a person would."""

import nextstate


def settle(page):
    """Wait until no job is left. Playwright's own waits back off, which adds up."""
    assert page.evaluate(
        """async () => {
          const isBusy = () => document.querySelector(".busy"), end = Date.now() + 120000;
          while (isBusy() && Date.now() < end) await new Promise((go) => setTimeout(go, 5));
          return !isBusy();
        }"""
    )


def press(page, name):
    page.get_by_role("button", name=name, exact=True).press("Enter")
    settle(page)


def send(page, text, label="Command"):
    settle(page)
    box = page.locator("#fields").get_by_label(label)
    box.fill(text)
    box.press("Enter")
    settle(page)
    return page.locator(".turn").last


def download(page):
    with page.expect_download() as saved:
        press(page, "Download")
    (trajectory,) = nextstate.read_trajectories(saved.value.path())
    return trajectory
