"""Chromium's accessibility tree, in the notation of the web domain."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from nextstate.core.errors import brief
from nextstate.real.screens import ActionError

if TYPE_CHECKING:
    from playwright.async_api import CDPSession, Locator, Page

Node = dict[str, Any]

_SKIPPED = {"InlineTextBox", "LineBreak", "ListMarker"}
_WRAPPERS = {"generic", "none", "paragraph", "LabelText", "MenuListPopup", "rowgroup"}
_FIELDS = {"textbox", "searchbox", "spinbutton", "Date", "DateTime", "InputTime"}
_FLAGS = ("selected", "disabled", "readonly", "focused")
_MARK = "data-nextstate-target"


class PageTree:
    """Reads one tab. An element keeps its id for as long as its document lasts."""

    def __init__(self, page: Page, session: CDPSession):
        self.page = page
        self.session = session
        self._document: object = None
        self._ids: dict[int, str] = {}
        self._shown: dict[str, int] = {}
        self._marks = 0

    async def read(self) -> str:
        root = await self._fetch({})
        if root.get("backendDOMNodeId") != self._document:
            self._document, self._ids = root.get("backendDOMNodeId"), {}
        self._shown = {}
        lines = (line for child in root["children"] for line in self._lines(child, 1, ""))
        return "\n".join([f"RootWebArea {_text(root, 'name')!r}", *lines])

    async def locate(self, bid: str | int) -> Locator:
        if str(bid) in self._shown:
            self._marks += 1
            found = await self.session.send(
                "DOM.resolveNode", {"backendNodeId": self._shown[str(bid)]}
            )
            mark = f"function () {{ this.setAttribute('{_MARK}', '{self._marks}') }}"
            await self.session.send(
                "Runtime.callFunctionOn",
                {"objectId": found["object"]["objectId"], "functionDeclaration": mark},
            )
            for frame in self.page.frames:
                element = frame.locator(f"[{_MARK}='{self._marks}']")
                if await element.count():
                    return element.first
        raise ActionError(f"Error: no element has the id {brief(str(bid))}.")

    async def _fetch(self, frame: dict[str, str]) -> Node:
        from playwright.async_api import Error

        nodes = (await self.session.send("Accessibility.getFullAXTree", frame))["nodes"]
        by_id = {node["nodeId"]: node for node in nodes}
        for node in nodes:
            node["children"] = [by_id[key] for key in node.get("childIds", ()) if key in by_id]
            with suppress(Error, KeyError):  # it has gone, or is another site's frame
                await self._look_inside(node)
        root: Node = nodes[0]
        return root

    async def _look_inside(self, node: Node) -> None:
        """Add a frame's content, and the class of an icon that nothing else tells apart."""
        role = _text(node, "role")
        if role == "Iframe" or (role == "image" and not _text(node, "name")):
            owner = {"backendNodeId": node["backendDOMNodeId"]}
            element = (await self.session.send("DOM.describeNode", owner))["node"]
            if role == "Iframe":
                node["children"] = (await self._fetch({"frameId": element["frameId"]}))["children"]
            else:
                flat = element["attributes"]
                node["class"] = dict(zip(flat[::2], flat[1::2], strict=True))["class"][:40]

    def _lines(self, node: Node, depth: int, said: str) -> Iterator[str]:
        """`said` is the name of the element above, which its text need not repeat."""
        role, name = _text(node, "role"), _text(node, "name").strip()
        if role in _SKIPPED:
            return
        if role == "StaticText":
            if name not in said:
                yield "\t" * depth + f"StaticText {name!r}"
            return
        children = [] if role in _FIELDS else node["children"]
        only_text = all(_text(child, "role") == "StaticText" for child in children)
        if only_text and not name:
            name = " ".join("".join(_text(child, "name") for child in children).split())
        wrapper = role in _WRAPPERS and not name and not only_text and not _states(node)
        if not (node["ignored"] or wrapper or "backendDOMNodeId" not in node):
            bid = self._ids.setdefault(node["backendDOMNodeId"], str(len(self._ids) + 1))
            self._shown[bid] = node["backendDOMNodeId"]
            yield "\t" * depth + " ".join([f"[{bid}] {role} {name!r}", *_states(node)])
            depth, said = depth + 1, name
        for child in children:
            yield from self._lines(child, depth, said)


def _text(node: Node, key: str) -> str:
    return str(node.get(key, {}).get("value", ""))


def _states(node: Node) -> list[str]:
    known = {item["name"]: item["value"].get("value") for item in node.get("properties", ())}
    states = [f"class={node['class']!r}"] if node.get("class") else []
    if _text(node, "value") or _text(node, "role") in _FIELDS:
        states.append(f"value={_text(node, 'value')!r}")
    for key in ("checked", "pressed", "expanded"):
        if key in known:
            states.append(f"{key}={str(known[key]).capitalize()}")
    return states + [flag for flag in _FLAGS if known.get(flag)]
