"""Which characters of a document to replace so that it holds a new value, in its author's style.

This aims at the right text and promises nothing: editor.py reads the result back.
"""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from webhook.manifests.nodes import ALIAS, BLOCK, FLOW, Node
from webhook.manifests.reader import JSON_START
from webhook.manifests.scalars import resolve

_PLAIN = re.compile(r"[A-Za-z0-9][A-Za-z0-9./_+-]*")
_ANCHOR = re.compile(r"&\S+\s*")
_REST_OF_FLOW_LINE = re.compile(r"[ \t]*(,?)[ \t]*(?:#[^\r\n]*)?(?=\r?\n)")
_COMMENT_LINE = re.compile(r"( *)#.*\n")


class Splice(NamedTuple):
    start: int
    end: int
    text: str


def spliced(text: str, splices: Iterable[Splice]) -> str:
    pieces, done = [], 0
    for start, end, replacement in splices:
        pieces += [text[done:start], replacement]
        done = end
    return "".join(pieces) + text[done:]


class Splicer:
    """With `unshare`, a value that comes through an alias or a merge is written out to be changed.

    Without it such a value is skipped, in the hope that its anchor is getting the same change.
    """

    def __init__(self, text: str, *, unshare: bool) -> None:
        self._newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
        self._added = "" if text.endswith("\n") else self._newline
        self._text = text + self._added
        self._unshare = unshare
        self._step = 2
        self._splices: list[Splice] = []

    def splices(self, root: Node, old: Any, new: Any) -> list[Splice]:
        self._value(root, root, old, new)
        # The sort is stable, so at one place the deeper lines, which were added first, stay first.
        splices = sorted(self._splices, key=lambda splice: splice[:2])
        if self._added and splices and splices[-1].end == len(self._text):
            # Take back the line break that was lent to the last line.
            text = spliced(self._text, splices).removesuffix(self._added)
            return [Splice(0, len(self._text) - len(self._added), text)]
        return splices

    def _collection(self, node: Node, old: Any, new: Any) -> None:
        for key, child in node.children.items():
            if (isinstance(key, int) or key in new) and new[key] is not old[key]:
                self._value(node, child, old[key], new[key])
        if isinstance(new, dict):
            gone = [child for key, child in node.children.items() if key not in new]
            added = {key: value for key, value in new.items() if key not in old}
            if self._unshare:
                merged = [key for key in new if key in old and key not in node.children]
                added |= {k: new[k] for k in merged if new[k] is not old[k] and _is_small(new[k])}
            if node.style == FLOW:
                self._flow_entries(node, gone, added)
            else:
                self._block_entries(node, gone, added)

    def _value(self, parent: Node, node: Node, old: Any, new: Any) -> None:
        if node.style == ALIAS:
            if self._unshare and _is_small(new):
                self._replace(parent, node, new)
        elif node.last and type(old) is type(new) and not _all_new(node, old, new):
            if node.key and node.last.key and self._starts_line(node.last.key.start):
                self._step = max(self._indent(node.last) - self._indent(node), 1)
            self._collection(node, old, new)
        else:
            self._replace(parent, node, new)

    def _replace(self, parent: Node, node: Node, new: Any) -> None:
        anchor = _ANCHOR.match(self._text, node.start, node.end)
        start = anchor.end() if anchor else node.start
        end = start + len(self._text[start : node.end].rstrip())
        if isinstance(new, dict) and new and node.key and parent.style == BLOCK:
            self._splices.append(Splice(self._before_spaces(start), end, ""))
            self._insert_block(self._next_line(end), new, self._indent(node) + self._step)
            return
        quote = node.style
        if isinstance(new, str) and quote in ("'", '"') and _PLAIN.fullmatch(new):
            text = f"{quote}{new}{quote}"
        else:
            text = self._flow(new, beside=node)
        space = " " if start == end else ""
        self._splices.append(Splice(start, end, space + text))

    def _block_entries(self, node: Node, gone: list[Node], added: dict[str, Any]) -> None:
        assert node.last is not None
        for child in gone:
            start, end = child.entry_start, self._next_line(child.end)
            if self._starts_line(start) and "#" not in self._text[child.end : end]:
                self._splices.append(Splice(self._line_start(start), end, ""))
            else:
                spaces = len(rest := self._text[child.end : end]) - len(rest.lstrip(" \t"))
                self._splices.append(Splice(start, child.end + spaces, ""))
        indent = self._indent(node.last)
        if added:
            at = self._next_line(node.end)
            while (comment := _COMMENT_LINE.match(self._text, at)) and len(comment[1]) >= indent:
                at = comment.end()
            self._insert_block(at, added, indent)
        elif node.key and len(gone) == len(node.value):
            at = self._text.index(":", node.key.end) + 1
            self._splices.append(Splice(at, at, " {}"))

    def _flow_entries(self, node: Node, gone: list[Node], added: dict[str, Any]) -> None:
        assert node.last is not None
        entries = sorted(node.children.values(), key=lambda child: child.start)
        kept = [child for child in entries if child not in gone]
        for index, child in enumerate(entries):
            if child in gone and kept and child.start < kept[-1].start:
                self._splices.append(Splice(child.entry_start, entries[index + 1].entry_start, ""))
            elif child in gone and index:
                self._splices.append(Splice(entries[index - 1].end, child.end, ""))
        if not added:
            return
        last = node.last
        pairs = [f"{self._flow(k, last)}: {self._flow(v, last)}" for k, v in added.items()]
        rest = _REST_OF_FLOW_LINE.match(self._text, last.end)
        if rest and self._starts_line(last.entry_start):
            margin = self._newline + self._margin(last)
            self._splices.append(Splice(last.end, last.end, "" if rest[1] else ","))
            text = ",".join(margin + pair for pair in pairs) + rest[1]
            self._splices.append(Splice(rest.end(), rest.end(), text))
        else:
            self._splices.append(Splice(last.end, last.end, "".join(f", {p}" for p in pairs)))

    def _insert_block(self, at: int, value: dict[str, Any], indent: int) -> None:
        lines = self._block(value, indent)
        self._splices.append(Splice(at, at, "".join(line + self._newline for line in lines)))

    def _block(self, mapping: dict[str, Any], indent: int) -> list[str]:
        lines = []
        for key, value in mapping.items():
            head = f"{' ' * indent}{_inline(key)}:"
            if isinstance(value, dict) and value:
                lines += [head, *self._block(value, indent + self._step)]
            else:
                lines.append(f"{head} {_inline(value)}")
        return lines

    def _flow(self, value: Any, beside: Node) -> str:
        """A value in flow style; as JSON, laid out alike, if the entry beside it is."""
        if not JSON_START.match(self._text) and not self._text.startswith('"', beside.entry_start):
            return _inline(value)
        if not self._starts_line(beside.entry_start):
            return json.dumps(value)
        margin = self._margin(beside)
        unit = (margin[:1] or " ") * self._step
        return json.dumps(value, indent=unit).replace("\n", self._newline + margin)

    def _line_start(self, at: int) -> int:
        return self._text.rfind("\n", 0, at) + 1

    def _next_line(self, at: int) -> int:
        return self._text.index("\n", at - 1) + 1

    def _before_spaces(self, at: int) -> int:
        while at and self._text[at - 1] in " \t":
            at -= 1
        return at

    def _starts_line(self, at: int) -> bool:
        at = self._before_spaces(at)
        return at == 0 or self._text[at - 1] == "\n"

    def _indent(self, entry: Node) -> int:
        return (entry.key or entry).column

    def _margin(self, entry: Node) -> str:
        return self._text[self._before_spaces(entry.entry_start) : entry.entry_start]


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(k)}: {_inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, str) and _PLAIN.fullmatch(value) and resolve(value) == value:
        return value
    return json.dumps(value)


def _is_small(value: Any) -> bool:
    """Whether a copy is a fair edit: of some resources, yes; of a list of containers, no."""
    if isinstance(value, dict):
        return all(map(_is_small, value.values()))
    return not isinstance(value, list)


def _all_new(node: Node, old: Any, new: Any) -> bool:
    return node.style == FLOW and isinstance(old, dict) and not old.keys() & new.keys()
