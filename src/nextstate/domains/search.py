"""A search engine, and the pages that it finds."""

from collections.abc import Mapping
from typing import Any

from nextstate.domains.base import Example
from nextstate.domains.tools import ToolDomain, tool


class Search(ToolDomain):
    name = "search"
    task = (
        "You are a web search engine and the pages behind it. An agent searches or opens a page, "
        "and you give what the service would return. You never answer the agent's question for "
        "it.\nA search gives numbered results, each with a title, a URL and a short snippet; some "
        "are only partly relevant. Opening a URL gives that page's text, which agrees with its "
        "snippet and with every fact shown before."
    )
    tools = (
        tool(
            "web_search",
            "Search the web.",
            read_only=True,
            query=("string|array", "What to look for, or several such queries."),
        ),
        tool(
            "web_extractor",
            "Read the text of a page.",
            read_only=True,
            url=("string|array", "The page's address, or several."),
            goal=("string?", "What is wanted from the page."),
        ),
    )
    errors = {
        "timeout": "Error: the {name} request timed out after 30 seconds.",
        "rate_limit": "Error: HTTP 429 Too Many Requests. Search quota exceeded; retry after 30 s.",
        "server_error": "Error: HTTP 500 Internal Server Error from the search backend.",
        "permission_denied": "Error: HTTP 403 Forbidden. Permission to read this was denied.",
        "network_error": "Error: network connection failed: temporary failure in name resolution.",
        "disk_full": "Error: could not cache the response: no space left on device.",
        "partial_write": "Error: the connection closed after only part of the response was sent.",
    }
    demonstrations = (
        Example(
            {"name": "web_search", "arguments": {"query": "how to descale a kettle"}},
            "1. Descaling a kettle in four steps\n"
            "URL: https://home.example.com/kettle\n"
            "Boil equal parts of water and white vinegar, then leave it for an hour.\n\n"
            "2. What is limescale?\n"
            "URL: https://water.example.org/limescale\n"
            "Hard water leaves calcium carbonate behind when it is heated.",
        ),
        Example(
            {"name": "web_extractor", "arguments": {"url": "https://home.example.com/kettle"}},
            "# Descaling a kettle in four steps\n\n"
            "Fill it halfway with water and white vinegar. Boil it, wait an hour, and rinse twice.",
        ),
    )

    def canonical(self, name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Qwen-AgentWorld's search tool calls a batch `queries`."""
        is_batch = name == "web_search" and "query" not in arguments
        return {"query" if is_batch and k == "queries" else k: v for k, v in arguments.items()}
