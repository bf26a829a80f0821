"""The playground loses no work, explains itself, and can be used by anyone."""

import json
import threading
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import nextstate
from nextstate.cli.sample import SAMPLES
from tests.support.helpers import ROOT, call, need_package, run_cli
from tests.support.playground import download, press, send, settle
from tests.support.serving import serving

AXE = ROOT / ".tools/mcp/node/node_modules/axe-core/axe.min.js"
SHOP = SAMPLES / "shop"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    run_cli("learn", SHOP / "log.jsonl", "--data", SHOP / "data.json", "--out", folder)
    return folder / "world.yaml"


def actions(page):
    return page.locator(".turn header code").all_text_contents()


def use(page, tool, **arguments):
    page.locator("#tool").select_option(tool)
    *others, (label, text) = arguments.items()
    for name, value in others:
        page.locator("#fields").get_by_label(name).fill(value)
    return send(page, text, label)


def test_branches_outlive_a_reload_and_a_restart(browser, load, tmp_path):
    def check():
        page.reload()
        settle(page)
        assert page.locator(".tab > :first-child").all_text_contents() == [
            "Branch 1",
            "Branch 2 from 1 at turn 1",
            "Branch 3 from 2 at turn 2",
        ]
        assert actions(page) == [t.action for t in download(page).turns] == ["echo a > f", "cat f"]
        expect(page.locator("#faults span")).to_have_text(["timeout on rm, once"])
        expect(page.locator(".changes")).to_contain_text("/app/f created")

    with browser.new_page() as page:
        with serving(load("terminal"), folder=tmp_path) as url:
            page.goto(url)
            send(page, "echo a > f")
            send(page, "rm f")
            press(page, "Go back to before turn 2")
            send(page, "cat f")
            press(page, "New branch")
            page.select_option("[name=kind]", "timeout")
            page.get_by_label("On which program").fill("rm")
            press(page, "Add fault")
            check()
        with serving(load("terminal"), folder=tmp_path, port=urlsplit(url).port):
            assert len(download(page).turns) == 2  # with no reload
            check()
            press(page, "Branch 1")
            expect(send(page, "cat f")).to_contain_text("No such file")
        with serving(load("terminal"), port=urlsplit(url).port):
            page.reload()
            expect(page.get_by_role("status")).to_contain_text("does not have 3 of your branches")
        with serving(load("terminal"), folder=tmp_path, port=urlsplit(url).port):
            page.get_by_text("Closed branches (3)").click()
            press(page, "Reopen branch 2")
            assert actions(page) == ["echo a > f", "cat f"]


@pytest.mark.parametrize("stops", [False, True])
def test_a_command_typed_while_another_runs_is_its_own(visit, load, server, stops):
    page, gate = visit(load("terminal")), threading.Event()
    server.default = lambda _: gate.wait(30) and "ruby 3"
    page.keyboard.type("ruby -v\necho second\necho thi")
    expect(page.locator("#waiting li")).to_have_text(["echo second"])
    if stops:
        press(page, "Stop")
        expect(page.get_by_role("alert")).to_contain_text("Not sent (↑ recalls them): echo second")
    gate.set()
    settle(page)
    assert actions(page) == ([] if stops else ["ruby -v", "echo second"])
    expect(page.get_by_label("Command")).to_have_value("echo thi")


def test_a_blank_required_field_is_refused_at_the_field(visit, shop):
    page = visit(nextstate.World.load(shop, tools=[TYPED], read_only=[]))
    page.locator("#fields").get_by_label("customer_id").fill("C101")
    press(page, "Send")
    field = page.locator("#fields").get_by_label("email")
    expect(field).to_be_focused()
    expect(field).to_have_accessible_description(
        "email is required. To send it empty or leave it out, choose As JSON."
    )
    assert actions(page) == []
    page.keyboard.type("a@b.example\n")
    expect(page.locator(".turn")).to_have_count(1)
    expect(page.locator(".problem")).to_have_count(0)


TYPED = {
    "name": "update_email",
    "inputSchema": {
        "properties": {"customer_id": {"type": "string"}, "email": {"type": "string"}},
        "required": ["customer_id", "email"],
    },
}


def test_one_line_of_a_long_file_is_shown_as_that_line(visit, load):
    lines = [f"line {n} {'x' * 60}" for n in range(1, 3001)]
    page = visit(load("terminal", files={"long": "\n".join(lines) + "\n"}))
    turn = send(page, "sed -i '2500s/line/LINE/' long")
    assert turn.locator("del").all_text_contents() == [f"- {lines[2499]}"]
    assert turn.locator("ins").all_text_contents() == [f"+ {lines[2499].replace('line', 'LINE')}"]
    turn = send(page, "sed -i '1d; 3000d' long")
    assert turn.locator("del, ins").all_text_contents() == [f"- {lines[0]}", f"- {lines[-1]}"]


def test_a_closed_branch_can_be_brought_back(visit, load):
    page = visit(load("terminal"))
    press(page, "New branch")
    send(page, "echo mine")
    press(page, "Close branch 2")
    assert actions(page) == []
    press(page, "Undo")
    assert actions(page) == ["echo mine"]
    press(page, "Close branch 2")
    page.reload()
    page.get_by_text("Closed branches (1)").click()
    press(page, "Delete branch 2")  # the question is dismissed
    press(page, "Reopen branch 2")
    assert actions(page) == ["echo mine"]


def test_a_step_that_was_taken_is_never_reported_as_lost(visit, load):
    page = visit(load("terminal"))
    page.route("**/turns?*", lambda route: route.abort())
    page.route("**/records?*", lambda route: route.abort())
    expect(send(page, "echo 1 | tee f")).to_contain_text("computed")
    expect(page.get_by_role("alert")).to_be_hidden()
    page.unroute("**/turns?*")
    send(page, "cat f")
    assert actions(page) == ["echo 1 | tee f", "cat f"]
    expect(page.locator(".changes")).to_contain_text("/app/f created")


@pytest.mark.parametrize("world", ["terminal", "swe", "web"])
def test_on_a_phone_the_input_stays_in_view(visit, load, world):
    page = visit(load(world))
    page.set_viewport_size({"width": 360, "height": 640})
    label, action = {"web": ("Action", "fill('11', 'a')")}.get(world, ("command", "seq 40"))
    for _ in range(3):
        expect(page.locator("#fields").get_by_label(label)).to_be_in_viewport(ratio=1)
        expect(page.locator("#send")).to_be_in_viewport(ratio=1)
        send(page, action, label)


def test_every_job_can_be_done_by_keyboard_alone(visit, load, tmp_path):
    page = visit(load("terminal"), load("web"), load("swe"))

    def reach(name):
        for _ in range(60):
            if page.locator(":focus").and_(page.get_by_role(*name[:1], name=name[1])).count():
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {name}")

    def do(name, keys="\n", role="button"):
        reach((role, name))
        page.keyboard.type(keys)
        settle(page)
        assert page.evaluate("document.activeElement != document.body")

    do("Command", "seq 99\n", "textbox")
    reach(("button", "Go back to before turn 1"))
    page.keyboard.press("Tab")
    page.keyboard.press("End")
    page.wait_for_function("() => document.querySelector('.observation').scrollTop > 0")
    do("Go back to before turn 1")
    do("Close branch 2")
    do("Undo")
    do("Add fault")
    do("Remove timeout")
    do("Instruction to the model", "Be slow.", "textbox")
    do("Apply")
    expect(page.locator(".note")).to_have_count(3)
    with page.expect_download():
        do("Download")
    with page.expect_file_chooser():
        do("Open…")
    reach(("combobox", "World"))
    for key in ("ArrowDown", "ArrowDown", "ArrowUp"):
        page.keyboard.press(key)
        settle(page)
    do("Search", "dune\n", "textbox")
    assert actions(page) == ["fill('11', \"dune\")"]


def test_records_stand_beside_the_turns_with_each_change_and_its_reason(visit, shop):
    page = visit(nextstate.World.load(shop))
    turn = use(page, "cancel_order", order_id="A1001")
    expect(turn.locator(".why")).to_contain_text('order with status set to "cancelled"')
    expect(turn.locator(".changes p")).to_have_text('orders.A1001.status "pending" → "cancelled"')
    expect(page.locator("#rows .changed")).to_contain_text(["A1001C118rug120.0cancelled"])
    page.get_by_label("Table").select_option("customers")
    page.get_by_label("Find").fill("c118")
    expect(page.locator("#rows tbody tr")).to_contain_text(["C118"])
    press(page, "Go back to before turn 1")
    page.get_by_label("Table").select_option("orders")
    expect(page.locator("#rows")).to_contain_text("A1001C118rug120.0pending")


def test_a_copied_answer_names_its_recorded_call(visit, load, tmp_path):
    turns = [{"action": call("get_order", order_id="A7"), "observation": "on its way"}]
    run = nextstate.Trajectory(id="monday", domain="mcp", turns=turns)
    nextstate.write_trajectories(tmp_path / "log.jsonl", [run])
    tool = {"name": "get_order", "inputSchema": {"properties": {"order_id": {"type": "string"}}}}
    keys = {"tools": [tool], "read_only": ["get_order"], "examples": [tmp_path / "log.jsonl"]}
    page = visit(load({"domain": "mcp"}, **keys))
    expect(use(page, "get_order", order_id="A7").locator(".why")).to_have_text(
        'Why Copied from the logged action get_order({"order_id": "A7"}), in the run monday.'
    )


@pytest.mark.parametrize(
    ("world", "name", "action"),
    [
        ("web", "New titles", "click('13')"),
        ("android", "Wi-Fi", "touch <checkbox id=2>"),
        ("os", "File", "pyautogui.click(30, 40)"),
    ],
)
def test_a_screen_can_be_clicked_and_typed_in(visit, load, server, world, name, action):
    page = visit(loaded := load(world))
    screen, server.default = page.locator(".screen"), loaded.episode().initial.text
    screen.get_by_role("textbox").fill('a "b"')
    page.keyboard.press("Enter")
    settle(page)
    assert 'a "b"' in download(page).turns[0].observation
    screen.get_by_role("button", name=name).click()
    settle(page)
    assert actions(page)[1] == action


def test_a_failed_attempt_opens_and_branches_from_any_turn(visit, shop, tmp_path):
    flags = ["--tasks", shop.with_name("tasks.yaml"), "--agent", f"{SHOP}/agent.py:run"]
    run_cli(
        "eval",
        "agent",
        *flags,
        "--kind",
        "cancel_order",
        "--count",
        1,
        "--sweep",
        "--out",
        tmp_path,
    )
    page = visit(nextstate.World.load(shop))
    page.set_input_files("#file", tmp_path / "attempts.jsonl")
    expect(page.get_by_role("alert")).to_contain_text("Open the trajectories.jsonl beside it")
    page.set_input_files("#file", tmp_path / "trajectories.jsonl")
    expect(page.get_by_label("Run to open").locator("option").first).to_contain_text("failed")
    press(page, "Open run")
    expect(page.locator(".opening")).to_contain_text("failed; the agent said")
    expect(page.locator(".turn .badge")).to_have_text(["injected · fault"])
    page.reload()
    press(page, "Go back to before turn 1")
    press(page, "Send")
    expect(page.locator(".turn .badge")).to_have_text(["learned"])


def test_a_real_trajectory_opens_with_its_state(visit, load, tmp_path):
    prompt = "me@box:/srv$"
    turns = [{"action": "cat a", "observation": f"{prompt} cat a\n12345678901234567890\n{prompt}"}]
    run = {"format": 1, "id": "t", "domain": "terminal", "turns": turns}
    run["context"] = {"initial_observation": prompt}
    (tmp_path / "run.jsonl").write_text("\ufeff" + json.dumps(run) + "\r\n\r\n")
    page = visit(load("web"), load("terminal"))
    page.locator("#world").select_option("web")
    page.set_input_files("#file", tmp_path / "run.jsonl")
    expect(page.locator(".turn .badge")).to_have_text(["real"])
    expect(send(page, "wc -c a")).to_contain_text("21 a")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_no_serious_fault(visit, load, shop, scheme):
    source = need_package("axe-core", AXE.exists() and AXE).read_text()
    page = visit(nextstate.World.load(shop), *map(load, ("terminal", "web", "android", "os")))
    page.emulate_media(color_scheme=scheme)
    page.evaluate(source)

    def check():
        settle(page)
        found = page.evaluate("axe.run().then((result) => result.violations)")
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == []

    for command in ("seq 99 | tee f", "cat g", "sed -i 5d f", "ruby -v"):
        send(page, command)
    press(page, "Add fault")
    send(page, "ls")
    press(page, "New branch")
    press(page, "Close branch 1")
    check()
    page.locator("#world").select_option("world")
    settle(page)
    use(page, "cancel_order", order_id="A1001")
    press(page, "Send")
    check()
    page.set_viewport_size({"width": 360, "height": 640})
    for name in ("web", "android", "os"):
        page.locator("#world").select_option(name)
        check()
