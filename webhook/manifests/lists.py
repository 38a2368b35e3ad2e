"""Where each item of a List is written, so that a large List can be read one item at a time."""

from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from typing import Any

from webhook.errors import InputError
from webhook.manifests.outline import Node, Outline, Style
from webhook.manifests.parser import parse


def implied_type(list_object: dict[str, Any]) -> dict[str, Any]:
    """The items of a typed list, as the API server sends it, do not say what they are."""
    kind = list_object["kind"].removesuffix("List")
    return {"apiVersion": list_object.get("apiVersion"), "kind": kind}


def find_items(source: memoryview) -> tuple[dict[str, Any], list[Node]] | None:
    """The items' implied type and places, if this is a valid List and each can be read alone."""

    def keep_position(item: Any, outline: Outline) -> Node | None:
        node = outline.latest()
        styles = (outline.node(row).style for row in range(node.first_row, node.row + 1))
        stands_alone = isinstance(item, dict) and Style.ALIAS not in styles
        outline.collapse_latest()
        return node if stands_alone else None

    try:
        value, _ = parse(source, pack_item=keep_position)
    except InputError:
        return None
    if not isinstance(value, dict) or not isinstance(value.get("kind"), str):
        return None
    nodes = value.get("items")
    if nodes and isinstance(nodes, list) and all(isinstance(each, Node) for each in nodes):
        return implied_type(value), nodes
    return None


def item_texts(source: memoryview, nodes: list[Node]) -> Iterator[tuple[int, int, str]]:
    """Each item's offset, the number of lines above it, and its text.

    An item in block style takes whole lines, with a space in place of its dash.
    """
    stream = TextIOWrapper(BytesIO(source), "utf-8", "replace", newline="\n")
    offset = lines = 0
    for node in nodes:
        before, text = stream.read(node.start - offset), stream.read(node.end - node.start)
        column = 0
        if node.style == Style.BLOCK:
            column = len(before.rpartition("\n")[2])
            text += "" if text.endswith("\n") else stream.readline()
        lines += before.count("\n")
        yield node.start - column, lines, " " * column + text
        offset, lines = node.start + len(text), lines + text.count("\n")
