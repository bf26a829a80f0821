import json

import pytest

from nextstate import InputError, Trajectory, read_trajectories
from nextstate.core.masking import Masker
from nextstate.data.importers.driver import import_paths
from nextstate.data.importers.records import read_entries
from tests.data.formats import EPISODE, atif, nested
from tests.data.traces import asks, chat, gives, lines, pairs, says, span
from tests.support.helpers import call, run_cli


def test_the_layout_of_a_file_changes_nothing(bring):
    records = [chat("a"), chat("b"), chat("b")]
    expected = [(run.id, pairs(run)) for run in bring(records)]
    assert len({name for name, _ in expected}) == 3
    for text in (
        lines(records),
        "\ufeff\n" + lines(records).replace("\n", "\r\n\r\n"),
        json.dumps(records, indent=2),
        "\n".join(json.dumps(record, indent=2) for record in records),
        "[\n" + ",\n".join(map(json.dumps, records)) + "\n]",
        lines(record["messages"] for record in records),
    ):
        for name in ("a.json", "b.jsonl.gz"):
            assert [(run.id, pairs(run)) for run in bring(text, name)] == expected


def test_parallel_calls_repeated_ids_and_missing_results(bring, said):
    messages = [
        asks(("a", "one", {}), ("b", "two", {})),
        gives("b", [{"type": "text", "text": "x"}, {"type": "text", "text": "y"}]),
        gives("a", ""),
        asks(("a", "lost", {})),
        asks(("a", "three", {}), ("a", "four", {})),
        gives("a", "3"),
        gives("a", {"n": 4}),
        gives("z", "stray"),
    ]
    [run] = bring(lines(messages))
    assert [(a["name"], o) for a, o in pairs(run)] == [
        ("one", ""),
        ("two", "x\ny"),
        ("three", "3"),
        ("four", '{"n": 4}'),
    ]
    assert said[1:] == ["  skipped 1: call with no result", "  skipped 1: result with no call"]


def test_anthropic_blocks_keep_failures_tools_and_the_task(bring):
    use = {"type": "tool_use", "id": "t", "name": "web_search", "input": {"query": "q"}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": "no", "is_error": True}
    tools = [{"name": "web_search", "input_schema": {"type": "object"}}]
    messages = [says("assistant", [use]), says("user", [result])]
    [run] = bring({"task_id": 7, "tools": tools, "messages": messages})
    assert (run.domain, run.group, run.turns[0].is_error) == ("search", "task-7", True)
    assert run.context.tools == [{"name": "web_search", "inputSchema": {"type": "object"}}]


def test_an_unreadable_tagged_call_does_not_shift_the_results(bring):
    calls = '<tool_call>{oops</tool_call><tool_call>{"name": "b", "arguments": {}}</tool_call>'
    results = "<tool_response>\nbad\n</tool_response><tool_response>\n good\n</tool_response>"
    [run] = bring([says("assistant", calls), says("user", results)])
    assert pairs(run) == [(call("b"), " good")]


def test_mini_swe_agent_output_is_bare(bring):
    cut = "<output_head>\na\n</output_head>\n<elided_chars>9</elided_chars>\n<output_tail>\nz\n"
    messages = [
        says("assistant", "```bash\nls x\n```"),
        says("user", "<returncode>2</returncode>\n<output>\nno x\n</output>"),
        asks(("1", "bash", {"command": "cat big"})),
        gives("1", f"<returncode>0</returncode>\n<warning>\nlong\n</warning>{cut}</output_tail>"),
    ]
    [run] = bring({"messages": messages})
    assert pairs(run) == [
        (call("bash", command="ls x"), "no x\n"),
        (call("bash", command="cat big"), "a\n[...]\nz"),
    ]
    assert [t.meta for t in run.turns] == [{"exit_code": 2}, {"truncated": True, "exit_code": 0}]
    assert bring({"messages": messages}, domain="terminal")[0].turns[0].action == "ls x"


def test_openhands_pairs_by_cause(bring):
    events = [{"id": n, "action": "run", "args": {"command": f"c{n}"}} for n in (0, 1)]
    events += [
        {"cause": n, "observation": "run", "content": f"o{n}", "extras": {"exit_code": n}}
        for n in (1, 0)
    ]
    [run] = bring(events)
    assert pairs(run) == [(call("bash", command=f"c{n}"), f"o{n}") for n in (0, 1)]
    assert [turn.is_error for turn in run.turns] == [False, True]


def test_atif_joins_keystrokes_and_follows_its_sequel_once(tmp_path):
    def part(*typed, **more):
        calls = [{"function_name": "bash_command", "arguments": {"keystrokes": k}} for k in typed]
        results = [{"content": "New Terminal Output:\n$ shown\n\n"}]
        step = {"source": "agent", "tool_calls": calls, "observation": {"results": results}}
        steps = [step | {"is_copied_context": True}, step]
        return json.dumps({"schema_version": "ATIF-v1.8", "steps": steps, **more})

    (tmp_path / "b.json").write_text(part("a\n", "b\n", continued_trajectory_ref="a.json"))
    (tmp_path / "a.json").write_text(part("c\n"))
    for _ in range(2):  # the second time, the output is in the folder
        import_paths([tmp_path], tmp_path / "out.jsonl")
        [run] = read_trajectories(tmp_path / "out.jsonl")
        assert pairs(run) == [
            ([{"keystrokes": "a\n"}, {"keystrokes": "b\n"}], "$ shown"),
            ([{"keystrokes": "c\n"}], "$ shown"),
        ]


def test_spans_are_grouped_by_trace_and_ordered_by_time(bring):
    tool = {"openinference.span.kind": "TOOL", "tool.name": "get", "input.value": '{"a": 1}'}
    failure = {"status_code": "ERROR", "description": "boom"}
    spans = [
        span("x", 10, tool, status=failure),
        span("y", 1, tool | {"output.value": "other"}),
        span("x", 9, tool | {"output.value": ""}),
    ]
    one, two = bring(lines(spans))
    assert [(t.observation, t.is_error) for t in one.turns] == [("", None), ("boom", True)]
    assert pairs(two) == [(call("get", a=1), "other")]


def test_chat_spans_alone_give_their_calls(bring):
    asked = {"type": "tool_call", "id": "1", "name": "get", "arguments": {"a": 1}}
    answer = {"type": "tool_call_response", "id": "1", "response": "ok"}
    spans = [
        span("x", 1, {"gen_ai.output.messages": json.dumps([{"parts": [asked]}])}),
        span("x", 2, {"gen_ai.input.messages": json.dumps([{"parts": [answer]}])}),
    ]
    assert pairs(bring(spans)[0]) == [(call("get", a=1), "ok")]


def test_spans_without_content_name_the_setting(bring, said):
    with pytest.raises(InputError, match="Nothing could be imported"):
        bring([span("x", 1, {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "get"})])
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in said[-1]


@pytest.mark.parametrize(
    ("domain", "fence", "text", "action"),
    [
        ("swe", "json", json.dumps({"name": "f", "arguments": '{"a": 1}'}), call("f", a=1)),
        ("terminal", "json", '[{"keystrokes": "ls\\n"}]', [{"keystrokes": "ls\n"}]),
        ("web", "text", "click('1')", "click('1')"),
    ],
)
def test_benchmark_rows_of_one_trajectory_become_one(bring, domain, fence, text, action):
    def row(turns):
        prompt = f"### Turn\n**Current State:**\nstart\n\n**Action:**\n```{fence}\n{text}\n```"
        return {
            "task": f"bench/{domain}",
            "id": 5,
            "prompt": [prompt] * (turns - 1) + [f"{prompt}\n\nNow predict."],
            "response": [f"**Environment Observation:**\no{n}" for n in range(turns)],
            "turn_idx": turns,
        }

    [run] = bring(lines([row(1), row(3), row(2)]))
    assert (run.domain, run.context.initial_observation) == (domain, "start")
    assert pairs(run) == [(action, f"o{n}") for n in range(3)]


def test_bad_records_are_named_and_cost_nothing_else(bring, said):
    text = '{"cut": \n' + lines([chat("a"), {"what": 1}, 5, {"simulations": [3]}, chat("b")])
    assert [run.turns[0].observation for run in bring(text, "in.jsonl")] == ["a", "b"]
    assert [line.partition("in.jsonl")[2][:3] for line in said[:3]] == [":1:", ":3:", ":4:"]
    text = json.dumps([chat("a"), chat("b"), chat("c"), chat("d")], indent=1)
    assert [r.turns[0].observation for r in bring(text.replace('"b"', "b")[:-30])] == ["a", "c"]


def test_an_unknown_role_is_reported(bring, said):
    bring([*chat()["messages"], says("robot", "hi")])
    assert said[-1] == "  skipped 1: message with the unknown role 'robot'"


def test_an_input_is_never_overwritten(tmp_path):
    trace = tmp_path / "in.json"
    trace.write_text(json.dumps(chat()))
    for source in (trace, tmp_path):
        with pytest.raises(InputError, match="one of the inputs"):
            import_paths([source], trace, force=True)


def test_the_command_masks_by_default_and_keeps_the_output_on_failure(tmp_path):
    token, trace, out = "ghp_" + "a1" * 18, tmp_path / "in.json", tmp_path / "out.jsonl"
    messages = [says("user", token), asks(("1", "get", {"t": token})), gives("1", token)]
    trace.write_text(json.dumps({"messages": messages, "model": token}))
    assert "masked 4" in run_cli("import", trace, "--out", out).stdout
    assert token not in out.read_text()
    assert run_cli("import", trace, "--out", out, "--no-mask").returncode == 0
    trace.write_text("{}")
    assert run_cli("import", trace, "--out", out).returncode == 2
    assert out.read_text().count(token) == 4


def recording(key="k"):
    turn = {"action": call("get", key=key), "observation": key, "source": "handler"}
    return {"format": 1, "id": "r", "domain": "mcp", "turns": [turn], "meta": {"seed": 3}}


def test_a_recording_is_masked_and_keeps_all_else(bring):
    token = "ghp_" + "a1" * 18
    for count in (1, 2):  # the recording grows, and is masked again
        runs = bring(lines([recording(token)] * count), "calls.jsonl")
        assert runs[0] == Trajectory.model_validate(recording(Masker().mask(token)))
        assert token not in runs[0].turns[0].observation


def test_a_recording_that_is_passed_over_is_reported_once(bring, said):
    text = lines([recording()] * 60)
    bring({"calls.jsonl": text, "log.json": chat()}, folder=True)
    assert len(said) == 3 and "skipped 60" in said[1] and "name its file" in said[1]
    with pytest.raises(InputError, match="Nothing could be imported"):
        bring(text, domain="swe")
    assert len(said) == 5 and "--domain cannot change" in said[4]


@pytest.mark.parametrize(
    "content",
    [
        b'{"mine": true}\n',
        b"\x00\xffweights",
        lines([recording()]).encode(),
        lines([recording() | {"meta": {"imported_from": "ATIF"}}, recording()]).encode(),
    ],
)
def test_only_an_earlier_import_is_replaced_without_force(bring, tmp_path, content):
    out = tmp_path / "out.jsonl"
    out.write_bytes(content)
    with pytest.raises(InputError, match="--force"):
        bring(chat())
    assert out.read_bytes() == content
    bring(chat("a"), force=True)
    assert bring(chat("b"))[0].turns[0].observation == "b"


def test_an_import_is_private_and_replaces_no_pool_or_unmasked_recording(bring, tmp_path):
    out, raw = tmp_path / "out.jsonl", tmp_path / "calls.jsonl"
    bring(lines([recording("ghp_" + "a1" * 18)]), raw.name)
    assert out.stat().st_mode & 0o777 == 0o600
    with pytest.raises(InputError, match="--force"):
        import_paths([out], raw)
    bring(chat(), force=True)
    pool = out.rename(tmp_path / "test.jsonl")
    (tmp_path / "report.json").write_text("{}")
    with pytest.raises(InputError, match="--force"):
        import_paths([tmp_path / "in.json"], pool)


def test_a_sequel_that_no_file_can_be_named_is_reported(bring, said):
    [record] = atif(EPISODE)
    assert len(bring(record | {"continued_trajectory_ref": "x" * 300})[0].turns) == 2
    assert "not in its folder" in said[0]


def test_what_is_written_is_never_too_deep_to_read(bring, said):
    deep = {"messages": [asks(("1", "get", nested(197))), gives("1", "lost")]}
    [run] = bring([deep, chat(tools=[{"name": "get", "parameters": nested(190)}])])
    assert run.turns[0].observation == "ok"
    assert "200 levels" in said[0] and said[-1].endswith("tool definition that cannot be read")


def test_odd_values_in_a_result_do_not_cost_the_run(bring):
    results = ['{"returncode": 0, "output": 1}', '{"returncode": 0, "output": null}']
    results.append({"content": [{"type": "text", "text": "a"}], "isError": "perhaps"})
    messages = [m for r in results for m in (asks(("1", "bash", {})), gives("1", r))]
    [run] = bring({"messages": messages, "reward": float("nan")})
    assert [turn.observation for turn in run.turns] == ["1", results[1], "a"]
    assert "reward" not in run.meta


def test_an_odd_quote_in_a_tagged_call_does_not_swallow_the_next(bring):
    calls = '<tool_call>{"name": "a}</tool_call><tool_call>{"name": "b"}</tool_call>'
    results = "<tool_response>bad</tool_response><tool_response>good</tool_response>"
    assert pairs(bring([says("assistant", calls), says("user", results)])[0]) == [
        (call("b"), "good")
    ]


def test_spans_within_one_second_and_flattened_lists_keep_their_order(bring):
    tool = {"openinference.span.kind": "TOOL"}
    [run] = bring([span("x", t, tool | {"output.value": str(t)}) for t in (1.5, 1.25)])
    assert [turn.observation for turn in run.turns] == ["1.25", "1.5"]
    attributes = {}
    for n in sorted(map(str, range(11))):
        asked, shown = f"gen_ai.completion.0.tool_calls.{n}", f"gen_ai.prompt.{n}"
        attributes |= {f"{asked}.name": "get", f"{asked}.id": n}
        attributes |= {f"{shown}.tool_call_id": n, f"{shown}.content": n}
    [run] = bring([span("x", 1, attributes)])
    assert [int(turn.observation) for turn in run.turns] == list(range(11))


def test_a_benchmark_command_that_is_json_too_stays_a_command(bring):
    row = {"task": "terminal", "prompt": "**Action:**\ntrue", "response": "$", "turn_idx": 1}
    assert pairs(bring(row)[0]) == [("true", "$")]


def test_a_document_that_is_too_large_to_hold_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("nextstate.data.importers.records._MAX_DOCUMENT_BYTES", 8)
    said = []
    (path := tmp_path / "log.json").write_text("[\n1,2\n]\n")
    assert [entry.value for entry in read_entries(path, said.append)] == [1, 2]
    path.write_text("[\n1,23\n]\n")
    assert list(read_entries(path, said.append)) == []
    assert len(said) == 1 and "over the limit" in said[0]
