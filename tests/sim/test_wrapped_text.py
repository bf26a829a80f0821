from tests.support.helpers import call


def test_a_schema_that_wraps_text_gives_the_bare_text(load, server):
    schema = {"type": "object", "properties": {"content": {"type": "string"}}}
    tool = {"name": "read", "inputSchema": {}, "outputSchema": schema}
    env = load({"domain": "mcp", "tools": [tool]}).episode()
    server.says("line one\n", "Error: no such file")
    found, missing = env.step(call("read")), env.step(call("read"))
    assert (found.text, found.structured) == ("line one\n", {"content": "line one\n"})
    assert missing.is_error and missing.structured is None
