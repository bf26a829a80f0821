import json
import re
import subprocess
import sys
import threading

import pytest
from playwright.sync_api import expect

import nextstate
from nextstate.serve.access import Access
from tests.support.helpers import ACTIONS, ROOT, SMALL_MODEL, call, need_program
from tests.support.playground import download, press, send, settle
from tests.support.scripted import Fail, Say, tagged
from tests.support.serving import serving

MARKUP = "<img src=x onerror=alert(1)></pre><script>alert(2)</script>"


def test_a_terminal_shows_sources_files_and_history(visit, load, server):
    page = visit(load("terminal"))
    expect(page.locator(".invitation")).to_be_visible()
    turn = send(page, "printf 'a\\nb\\nc\\n' > notes")
    expect(turn.locator(".badge")).to_have_text("computed · state")
    expect(turn.locator(".changes")).to_contain_text("/app/notes created")
    turn = send(page, "sed -i s/b/B/ notes")
    assert turn.locator(".diff > *").all_text_contents() == ["  a", "- b", "+ B", "  c"]
    expect(send(page, "cat nothing").locator(".failed")).to_have_text("exit 1")

    box = page.get_by_label("Command")
    box.fill("half typed")
    for key, text in [
        ("Up", "cat nothing"),
        ("Up", "sed -i s/b/B/ notes"),
        ("Down", "cat nothing"),
    ]:
        box.press(f"Arrow{key}")
        expect(box).to_have_value(text)
    box.press("ArrowDown")
    expect(box).to_have_value("half typed")
    assert server.requests == []

    send(page, "exit")
    expect(page.get_by_role("status")).to_contain_text("has ended")
    press(page, "New episode")
    expect(page.locator(".turn")).to_have_count(0)


def test_a_guess_streams_in_with_reasoning_and_confidence(visit, load, server):
    page = visit(load("android", confidence="samples"))
    reply, gate = Say(f"<think>So {MARKUP}</think>{tagged(MARKUP)}"), threading.Event()
    server.default = lambda _: gate.wait(30) and reply
    page.get_by_role("textbox", name="Action").fill("touch <button id=3>")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Waiting for the world")
    drafts = page.locator(".draft").evaluate_handle(
        """draft => {
          const seen = [];
          const note = (changes) => changes.forEach((c) => seen.push(c.addedNodes[0]?.data));
          new MutationObserver(note).observe(draft, {childList: true});
          return seen;
        }"""
    )
    gate.set()
    settle(page)
    assert any(draft and MARKUP.startswith(draft) for draft in drafts.json_value())
    expect(page.locator(".observation")).to_have_text([MARKUP])
    expect(page.locator(".turn .badge")).to_have_text("guessed · model")
    expect(page.locator(".confidence")).to_have_text("100% confidence")
    page.get_by_text("Reasoning", exact=True).click()
    assert page.inner_text(".reasoning pre") == f"So {MARKUP}"


def test_an_outage_is_an_error_and_keeps_the_action(visit, load, server):
    page = visit(load("terminal"))
    server.says(Fail(500, MARKUP), "Python 3.11.2")
    send(page, "python3 -V")
    expect(page.get_by_role("alert")).to_contain_text("500")
    expect(page.locator("article")).to_have_count(0)
    expect(page.get_by_label("Command")).to_have_value("python3 -V")
    press(page, "Send")
    expect(page.locator(".observation")).to_contain_text("Python 3.11.2")
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.get_by_label("Command")).to_have_value("")

    gate = threading.Event()
    server.says(lambda _: gate.wait(10) and "late")
    page.get_by_label("Command").fill("gcc -v")
    page.keyboard.press("Enter")
    press(page, "Stop")
    expect(page.get_by_label("Command")).to_have_value("gcc -v")
    expect(page.get_by_role("alert")).to_be_hidden()
    press(page, "New branch")  # it would wait for a step that was still running
    assert len(download(page).turns) == 1
    gate.set()

    page.route("**/stream", lambda route: route.fulfill(body='{"draft": "Pyth"}\n'))
    send(page, "gcc -v")
    expect(page.get_by_role("alert")).to_contain_text("connection was lost")
    expect(page.locator("article")).to_have_count(1)

    page.route("**/stream", lambda route: route.fetch() and route.abort())
    expect(send(page, "touch taken")).to_contain_text("/app/taken created")


def test_going_back_makes_an_independent_branch(visit, load):
    page = visit(load("terminal"))
    send(page, "echo kept > f")
    send(page, "rm f")
    press(page, "Go back to before turn 2")
    expect(page.get_by_label("Command")).to_have_value("rm f")
    expect(page.locator("[aria-current=true]")).to_have_text("Branch 2 from 1 at turn 1")
    expect(send(page, "cat f")).to_contain_text("kept")
    assert [turn.action for turn in download(page).turns] == ["echo kept > f", "cat f"]
    press(page, "Branch 1")
    press(page, "New branch")
    expect(send(page, "cat f")).to_contain_text("No such file")
    press(page, "Close branch 3")
    expect(page.locator(".tab")).to_have_count(2)
    press(page, "Branch 1")
    assert [turn.action for turn in download(page).turns] == ["echo kept > f", "rm f"]


def test_faults_and_the_instruction_apply_from_now_on(visit, load, server):
    page = visit(load("terminal"))
    send(page, "echo one > f")
    page.select_option("[name=kind]", "disk_full")
    page.get_by_label("On which program").fill("cp")
    press(page, "Add fault")
    turn = send(page, "cp f g")
    expect(turn).to_contain_text("No space left on device")
    expect(turn.locator(".badge")).to_have_text("injected · fault")

    page.select_option("[name=kind]", "custom")
    page.select_option("[name=when]", "always")
    page.get_by_label("Error text").fill(MARKUP)
    page.get_by_label("On which program").fill("cat")
    press(page, "Add fault")
    page.get_by_label("Instruction to the model").fill("Git is very old.")
    press(page, "Apply")
    expect(send(page, "cp f g")).to_contain_text("/app/g created")
    for _ in range(2):
        expect(send(page, "cat g")).to_contain_text(MARKUP)
    press(page, "Remove custom on cat")
    expect(send(page, "cat g").locator(".observation")).to_contain_text("one")
    send(page, "git --version")
    assert "Git is very old." in server.prompt()

    page.get_by_label("Error text").fill("Not now.")
    page.select_option("[name=when]", "once")
    for _ in range(2):
        press(page, "Add fault")
        expect(send(page, "cat g")).to_contain_text("Not now.")

    press(page, "Go back to before turn 2")
    expect(page.get_by_label("Instruction to the model")).to_have_value("")
    expect(page.locator("#faults span")).to_have_text(["disk_full on cp, once"])
    expect(send(page, "cp f g")).to_contain_text("No space left on device")


def test_a_tool_form_follows_its_schema_and_keeps_markup_as_text(visit, load, server, tmp_path):
    properties = {
        "title": {"type": "string", "description": MARKUP},
        "count": {"type": "integer", "minimum": 1},
        "size": {"enum": [MARKUP, 2]},
        "urgent": {"type": "boolean"},
        "tags": {"type": "array"},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "anything": True,
    }
    schema = {"type": "object", "properties": properties, "required": ["title", "count"]}
    tools = [{"name": "ping"}, {"name": MARKUP, "description": MARKUP, "inputSchema": schema}]
    spec = {"format": 1, "domain": "mcp", "description": MARKUP, "tools": tools}
    (tmp_path / "desk.yaml").write_text(json.dumps(spec))
    page = visit(load(tmp_path / "desk.yaml"))
    page.locator("#tool").select_option(MARKUP)
    expect(page.locator("#about-tool")).to_have_text(MARKUP)
    expect(page.locator(".opening")).to_contain_text(MARKUP)
    page.get_by_label("title").fill("t")
    send(page, "many", "count")
    expect(page.locator(".problem")).to_contain_text("count must be a number, not many")
    expect(send(page, "0", "count").locator(".badge")).to_have_text("computed · validation")

    server.says(MARKUP)
    for label, text in {"title": "12", "tags": '["a"]', "note": "soon"}.items():
        page.get_by_label(label).fill(text)
    page.get_by_label("size").select_option(label="2")
    page.get_by_label("urgent").select_option("false")
    expect(send(page, "3", "count").locator(".observation")).to_have_text(MARKUP)
    given = {"title": "12", "count": 3, "size": 2, "urgent": False, "tags": ["a"], "note": "soon"}
    page.get_by_label("title").press("ArrowUp")
    page.get_by_label("As JSON").check()
    assert json.loads(page.get_by_label("Arguments").input_value()) == given
    send(page, '{"title": "t", "count": 1}', "Arguments")
    sent = [turn.action for turn in download(page).turns[1:]]
    assert sent == [call(MARKUP, **given), call(MARKUP, title="t", count=1)]


def test_a_paginated_fault_adds_a_cursor_to_the_form(visit, load):
    tools = [{"name": "find", "inputSchema": {"properties": {"query": {"type": "string"}}}}]
    page = visit(load({"domain": "mcp"}, tools=tools, handlers={"find": lambda *_: [1, 2, 3]}))
    page.get_by_label("query").fill("kept")
    expect(page.get_by_label("cursor")).to_have_count(0)
    page.select_option("[name=kind]", "paginated")
    press(page, "Add fault")
    expect(page.get_by_label("query")).to_have_value("kept")
    first = send(page, "x", "query").locator(".observation").inner_text()
    cursor = re.search(r'"cursor": "(\w+)"', first)[1]
    page.get_by_label("query").fill("x")
    expect(send(page, cursor, "cursor").locator(".observation")).to_contain_text("[2]")


def test_a_screen_shows_what_changed_and_each_world_keeps_its_turns(visit, load, server):
    web = load("web", state=False)
    page = visit(load("terminal"), web)
    page.set_viewport_size({"width": 360, "height": 700})
    send(page, f"echo {'x' * 300} | tee long")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator("#world").select_option("web")
    expect(page.locator(".screen").get_by_role("button", name="Go")).to_be_visible()
    server.default = web.episode().initial.text.replace("value=''", "value='dune'")
    turn = send(page, "fill('11', 'dune')", "Action")
    expect(turn.locator("del")).to_have_text("- [11] textbox 'Search' value=''")
    expect(turn.locator("ins")).to_have_text("+ [11] textbox 'Search' value='dune'")
    expect(send(page, "noop()", "Action")).to_contain_text("The screen did not change.")
    page.locator("#world").select_option("terminal")
    expect(page.locator(".turn")).to_contain_text(["/app/long created"])


def test_a_token_is_given_as_a_password(browser, load):
    with serving(load("terminal"), access=Access("sesame")) as url, browser.new_page() as page:
        page.goto(url.replace("//", "//me:sesame@"))
        expect(send(page, "echo $((6 * 7))")).to_contain_text("42")


def test_every_built_in_world_suggests_an_action_that_it_accepts(visit, load, server):
    page = visit(*map(load, ACTIONS))
    server.default = '{"error": "closed today"}'
    for name in ACTIONS:
        page.locator("#world").select_option(name)
        expect(page.locator(".opening strong")).to_have_text(name)
        page.locator("#suggestions button, .screen div > button").first.click()
        expect(page.locator(".turn .badge")).to_have_text(re.compile("state|learned|model"))


@pytest.mark.model
def test_the_embedded_model_answers_in_the_page(visit):
    with nextstate.World.load("mcp", model=SMALL_MODEL, confidence="tokens") as world:
        page = visit(world)
        page.locator("#tool").select_option("get_order")
        turn = send(page, "A100", "order_id")
        expect(turn.locator(".badge")).to_have_text("guessed · model")
        expect(turn.locator(".confidence")).to_have_text(re.compile(r"\d% confidence"))
        assert turn.locator(".observation").text_content() == download(page).turns[0].observation


def test_the_screenshot_example_saves_a_picture(tmp_path):
    need_program("chromium")
    script, path = ROOT / "examples" / "screenshot.py", tmp_path / "shot.png"
    subprocess.run([sys.executable, script, path], check=True, timeout=120)
    assert path.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("confidence", "group"), [(1, "computed"), (0.5, "guessed")])
def test_a_users_source_is_shown_as_sure_as_it_says(visit, load, confidence, group):
    class Constructor:
        start = observe = lambda *_: None

        def answer(self, state, step):
            return nextstate.Observation("hi", confidence=confidence), state

    turn = send(visit(load("terminal", sources=Constructor)), "ls")
    expect(turn.locator(".badge")).to_have_text(f"{group} · constructor")
    expect(turn.locator(".confidence")).to_have_count(int(confidence < 1))


def test_a_learned_answer_is_shown_as_learned_and_never_as_certain(visit, load, tmp_path):
    rules = {"format": 1, "tools": {"ping": {"rules": [{"reply": "'pong'", "confidence": 0.998}]}}}
    (tmp_path / "rules.yaml").write_text(json.dumps(rules))
    tools = [{"name": "ping", "inputSchema": {"properties": {"to": {"type": "string"}}}}]
    world = {"format": 1, "domain": "mcp", "tools": tools, "rules": "rules.yaml"}
    (tmp_path / "world.yaml").write_text(json.dumps(world))
    turn = send(visit(load(tmp_path / "world.yaml")), "a", "to")
    expect(turn.locator(".badge.learned")).to_have_text("learned")
    expect(turn.locator(".confidence")).to_have_text("99% confidence")
