"""Which characters of a document to replace so that it holds a new value, in its author's style.

The result can be wrong for unusual layouts, so editor.py reads it back before using it.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from webhook.manifests.dialect import resolve
from webhook.manifests.outline import Node, Style
from webhook.manifests.reader import Document

_PLAIN = re.compile(r"[A-Za-z0-9/][A-Za-z0-9./_+-]*")
_LITERAL = re.compile(r"[!-~][ -~]*\n(?:[ -~\n]*[!-~]\n?)?")
_JSON_START = re.compile(r'[\s\[]*\{\s*"')
_ANCHOR = re.compile(r"&\S+\s*")
_REST_OF_FLOW_LINE = re.compile(r"[ \t]*(,?)[ \t]*(?:#[^\r\n]*)?(?=\r?\n)")
_COMMENT_LINE = re.compile(r"( *)#.*\n")


class Splice(NamedTuple):
    start: int
    end: int
    text: str


def spliced(text: str, splices: Iterable[Splice]) -> str:
    return "".join(spliced_pieces(text, splices))


def spliced_pieces(text: str, splices: Iterable[Splice]) -> Iterator[str]:
    done = 0
    for start, end, replacement in splices:
        yield from (text[done:start], replacement)
        done = end
    yield text[done:]


class Splicer:
    """With `unshare`, a value that comes through an alias or a merge is written out to be changed.

    Without it such a value is skipped, which is right if its anchor gets the same change.
    """

    def __init__(self, document: Document, *, unshare: bool) -> None:
        text = document.text
        self._newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
        self._added = self._newline if text and not text.endswith("\n") else ""
        self._text = text + self._added
        self._outline = document.outline
        self._is_json = bool(_JSON_START.match(text))
        self._unshare = unshare
        self._step = 2
        self._splices: list[Splice] = []

    def splices(self, old: Any, new: Any) -> list[Splice]:
        if old == new:
            return []
        if self._outline.steps:
            self._value(self._outline.latest(), old, new, in_block=False)
        elif isinstance(new, dict | list):
            self._insert_block(len(self._text), new, 0)
        # The sort is stable, so at one place the deeper lines, which were added first, stay first.
        splices = sorted(self._splices, key=lambda splice: splice[:2])
        if self._added and splices and splices[-1].end == len(self._text):
            # The last line had no line break, so the new last line gets none.
            text = spliced(self._text, splices).removesuffix(self._added)
            end = len(self._text) - len(self._added)
            start = min(splices[0].start, end, len(text))
            return [Splice(start, end, text[start:])]
        return splices

    def _value(self, node: Node, old: Any, new: Any, *, in_block: bool) -> None:
        if node.style == Style.ALIAS:
            if self._unshare and _is_small(new):
                self._replace(node, new, in_block=in_block)
        elif _can_edit_entries(node, old, new):
            self._entries(node, old, new)
        elif self._text.startswith("|", node.start) and _fits_same_header(old, new):
            self._replace_literal(node, old, new)
        else:
            self._replace(node, new, in_block=in_block)

    def _entries(self, node: Node, old: Any, new: Any) -> None:
        node_at = self._outline.node
        rows, last = self._outline.child_rows(node.first_row, node.row), node_at(node.row - 1)
        rows.pop(None, None)
        if node.has_key and last.has_key and self._starts_line(last.entry_start):
            self._step = max(self._indent(last) - self._indent(node), 1)
        removed = []
        for step, row in reversed(rows.items()):
            if isinstance(new, dict) and step not in new:
                removed.append(node_at(row))
            elif new[step] != old[step]:
                self._value(node_at(row), old[step], new[step], in_block=node.style == Style.BLOCK)
        if isinstance(new, list):
            added: Any = new[len(old) :]
        else:
            added = {key: value for key, value in new.items() if key not in old}
            if self._unshare:
                merged = [key for key in new if key in old and key not in rows]
                added |= {k: new[k] for k in merged if new[k] != old[k] and _is_small(new[k])}
        if node.style == Style.FLOW:
            self._remove_flow_entries([node_at(row) for row in sorted(rows.values())], removed)
            self._add_flow_entries(last, added)
            return
        self._remove_block_entries(removed)
        if added:
            self._add_block_entries(node, last, added)
        elif node.has_key and not new:
            at = self._text.index(":", node.entry_start) + 1
            self._splices.append(Splice(at, at, " {}"))

    def _replace(self, node: Node, new: Any, *, in_block: bool) -> None:
        anchor = _ANCHOR.match(self._text, node.start, node.end)
        start = anchor.end() if anchor else node.start
        end = start + len(self._text[start : node.end].rstrip())
        if _has_entries(new) and node.has_key and in_block:
            if self._starts_line(start):
                self._splices.append(Splice(self._line_start(start), self._next_line(end), ""))
            else:
                self._splices.append(Splice(self._before_spaces(start), end, ""))
            self._insert_block(self._next_line(end), new, self._indent(node) + self._step)
            return
        quote = self._text[start:end][:1]
        if isinstance(new, str) and quote in ("'", '"') and _PLAIN.fullmatch(new):
            text = f"{quote}{new}{quote}"
        else:
            text = self._flow(new, beside=node)
        space = " " if start == end else ""
        self._splices.append(Splice(start, end, space + text))

    def _replace_literal(self, node: Node, old: str, new: str) -> None:
        """Rewrite the lines of a `|` scalar, under the same header and at the same indentation."""
        start = self._next_line(node.start + 1)
        written = self._text[start : node.end].rstrip("\r\n")
        indent = _leading_spaces(written) - _leading_spaces(old)
        lines = _indented(new.rstrip("\n").split("\n"), indent)
        self._splices.append(Splice(start, start + len(written), self._newline.join(lines)))

    def _remove_block_entries(self, removed: list[Node]) -> None:
        for child in removed:
            start, end = child.entry_start, self._next_line(child.end)
            rest = self._text[child.end : end]
            if self._starts_line(start) and "#" not in rest:
                self._splices.append(Splice(self._line_start(start), end, ""))
            else:
                self._splices.append(Splice(start, end - len(rest.lstrip(" \t")), ""))

    def _add_block_entries(self, node: Node, last: Node, added: Any) -> None:
        start = last.entry_start if last.has_key else self._text.index("-", node.start)
        indent = start - self._line_start(start)
        # A list may be level with its key, so a comment level with it may be about the next key.
        min_indent = indent if last.has_key else indent + 1
        at = self._next_line(node.end)
        while (comment := _COMMENT_LINE.match(self._text, at)) and len(comment[1]) >= min_indent:
            at = comment.end()
        self._insert_block(at, added, indent)

    def _remove_flow_entries(self, entries: list[Node], removed: list[Node]) -> None:
        kept = [child for child in entries if child not in removed]
        for index, child in enumerate(entries):
            if child in removed and kept and child.start < kept[-1].start:
                self._splices.append(Splice(child.entry_start, entries[index + 1].entry_start, ""))
            elif child in removed and index:
                self._splices.append(Splice(entries[index - 1].end, child.end, ""))

    def _add_flow_entries(self, last: Node, added: Any) -> None:
        if not added:
            return
        if isinstance(added, list):
            entries = [self._flow(item, last) for item in added]
        else:
            entries = [f"{self._flow(k, last)}: {self._flow(v, last)}" for k, v in added.items()]
        rest = _REST_OF_FLOW_LINE.match(self._text, last.end)
        if rest and self._starts_line(last.entry_start):
            margin = self._newline + self._margin(last)
            self._splices.append(Splice(last.end, last.end, "" if rest[1] else ","))
            text = ",".join(margin + entry for entry in entries) + rest[1]
            self._splices.append(Splice(rest.end(), rest.end(), text))
        else:
            self._splices.append(Splice(last.end, last.end, "".join(f", {e}" for e in entries)))

    def _insert_block(self, at: int, value: Any, indent: int) -> None:
        lines = _indented(_block(value, self._step), indent)
        self._splices.append(Splice(at, at, "".join(line + self._newline for line in lines)))

    def _flow(self, value: Any, beside: Node) -> str:
        """A value in flow style; as JSON, laid out alike, if the entry beside it is."""
        if not self._is_json and not self._text.startswith('"', beside.entry_start):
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
        return entry.entry_start - self._line_start(entry.entry_start)

    def _margin(self, entry: Node) -> str:
        return self._text[self._before_spaces(entry.entry_start) : entry.entry_start]


def _block(collection: Any, step: int) -> list[str]:
    """The lines of a mapping or a list in block style, indenting each level by `step`."""
    lines = []
    if isinstance(collection, list):
        for item in collection:
            first, *rest = _block(item, step) if _has_entries(item) else [_inline(item)]
            lines += [f"- {first}", *_indented(rest, 2)]
        return lines
    for key, value in collection.items():
        if _has_entries(value):
            lines += [f"{_inline(key)}:", *_indented(_block(value, step), step)]
        elif isinstance(value, str) and _LITERAL.fullmatch(value):
            header = "|" if value.endswith("\n") else "|-"
            lines += [f"{_inline(key)}: {header}", *_indented(value.splitlines(), step)]
        else:
            lines.append(f"{_inline(key)}: {_inline(value)}")
    return lines


def _indented(lines: list[str], spaces: int) -> list[str]:
    return [" " * spaces + line if line else "" for line in lines]


def _fits_same_header(old: str, new: Any) -> bool:
    """The header of a `|` scalar says whether its text ends with a line break."""
    return isinstance(new, str) and "\n" in new and new.endswith("\n") == old.endswith("\n")


def _leading_spaces(text: str) -> int:
    """Of the first line that is not blank."""
    return len(text[: len(text) - len(text.lstrip(" \r\n"))].rpartition("\n")[2])


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(k)}: {_inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    if isinstance(value, str) and _PLAIN.fullmatch(value) and resolve(value) == value:
        return value
    return json.dumps(value, ensure_ascii=False)


def _has_entries(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)


def _is_small(value: Any) -> bool:
    """Whether it may be copied out of an anchor: resources may, a list of containers may not."""
    if isinstance(value, dict):
        return all(map(_is_small, value.values()))
    return not isinstance(value, list)


def _can_edit_entries(node: Node, old: Any, new: Any) -> bool:
    """Whether to change a collection entry by entry, instead of replacing it."""
    if node.first_row == node.row or type(old) is not type(new):
        return False
    if isinstance(old, list):
        return len(new) >= len(old)
    return node.style == Style.BLOCK or bool(old.keys() & new.keys())
