"""A short cut for ordinary documents, about ten times as fast as nodes.py: rapidyaml, then JSON.

It declines whatever it might read differently, and leaves every error to nodes.py. A property
test holds the two to the same values and lines. It does pass a few malformed texts, like `a: }`.
"""

import ctypes
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
import ryml

from webhook.manifests import limits
from webhook.manifests.scalars import resolve
from webhook.text import FieldPath

_UNUSUAL_CHARACTER = re.compile("[\x00-\t\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_ORDINARY = bytes(set(range(32, 127)) - set(b"!&*?@`<%|>")) + b"\n"
# Tags, anchors, aliases, merges and reserved signs, where a value could begin; and a comment
# after | or >, in which rapidyaml looks for the chomping sign.
_SIGN = re.compile(
    r"[!&*?@`<%|>](?:(?<=[|>])[-+0-9]* +#|(?<![|>])(?:(?<=[-:,\[{ \n] .)|(?<=[\[{,:\n].)))"
)
# rapidyaml folds a blank line wrongly after a backslash, and before the end of a flow mapping.
_BLANK_LINE = re.compile(r"\n(?:(?<=\\\n) *+\n| *+\n *+\})")
# Text in the JSON that may have been an unquoted number, boolean or null in the YAML.
# rapidyaml leaves ordinary numbers unquoted, so those in quotes are text.
_MAYBE_NOT_TEXT = (
    r"([yYnNoOTF~][a-zA-Z]{0,4}+|-?\.inf|\.nan"
    r"|(?!(?:0|[1-9][0-9]{0,17}+)(?:\.[0-9]++)?+[^-+.\w])[-+.0-9][-+.0-9_a-fA-FoOxX]{0,1000}+)"
)
_QUOTED = re.compile(f'"{_MAYBE_NOT_TEXT}"'.encode())
_UNQUOTED = re.compile(rf"[ \n\[{{,:]{_MAYBE_NOT_TEXT}(?= *+[\n,\]}}:#])")
_RESPELT = (".inf", "-.inf", ".nan")
"""What rapidyaml turns `inf`, `infinity` and `nan` into."""
_PARSE_ERRORS = (ryml.ExceptionBasic, ryml.ExceptionParse, ryml.ExceptionVisit)


def read(text: str) -> dict[str, Any] | None:
    """The mapping in `text`, or None to decline."""
    text = "\n" + text.replace("\r\n", "\n").removesuffix("\n") + "\n"
    source = text.encode()
    # Far quicker than a search of the whole text, which it often saves.
    rare = source.translate(None, _ORDINARY).decode()
    if _UNUSUAL_CHARACTER.search(rare) or (rare and _SIGN.search(text)):
        return None
    if _BLANK_LINE.search(text) or _is_costly(text):
        return None
    try:
        # Into a buffer of ours, since `emit_json` never frees its own.
        with _silenced():
            emitted = ryml.emit_json_in_place(
                ryml.parse_in_arena(source), bytearray(3 * len(source) + 256)
            )
        value = msgspec.json.decode(emitted)
    except (*_PARSE_ERRORS, ValueError, IndexError):
        return None
    doubtful = set(filter(_is_doubtful, map(bytes.decode, set(_QUOTED.findall(emitted)))))
    if doubtful and doubtful & {*_RESPELT, *_UNQUOTED.findall(text)}:
        return None
    return value if isinstance(value, dict) else None


def lines(text: str) -> "Lines | None":
    """For JSON, or for YAML that `read` accepted."""
    with suppress(*_PARSE_ERRORS), _silenced():
        return None if _is_costly(text) else Lines(text)
    return None


def _is_doubtful(text: str) -> bool:
    return text in _RESPELT or (text != "null" and resolve(text) != text)


def _is_costly(text: str) -> bool:
    """rapidyaml cannot be stopped. It is quadratic in a run of spaces, and a value is 150 bytes."""
    if " " * 256 in text:
        return True
    if len(text) < 100_000:
        return False
    values = sum(map(text.count, ("\n", ",", "- ", "[", "{")))
    return values > min(len(text) // 5, limits.MOST_VALUES // 2)


@contextmanager
def _silenced() -> Iterator[None]:
    """rapidyaml prints each error to the C standard error before raising it."""
    saved, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(null)


class Lines:
    """Finds the lines of fields."""

    def __init__(self, text: str) -> None:
        self._source = text.replace("\r\n", "\n").encode()
        self._buffer = bytearray(self._source)
        self._tree = ryml.parse_in_place(self._buffer)
        self._base = _address(self._buffer)
        self._nodes: dict[FieldPath, int] = {(): self._tree.root_id()}
        self._unseen: dict[int, int] = {}
        self._offset, self._line = 0, 1

    def line(self, path: FieldPath) -> int:
        node = self._node(path)
        offset = None if node is None else self._start(node)
        if offset is None:
            return self.line(path[:-1]) if path else 1
        # Counted from the last answer, which is near, since a List can be very long.
        self._line += self._source.count(b"\n", self._offset, offset)
        self._line -= self._source.count(b"\n", offset, self._offset)
        self._offset = offset
        return self._line

    def _start(self, node: int) -> int | None:
        tree = self._tree
        if tree.has_key(node):
            written = tree.key(node)
        elif tree.has_children(node):
            return self._start(tree.first_child(node))
        else:
            written = tree.has_val(node) and tree.val(node)
        offset = _address(written) - self._base if written else -1
        return offset if 0 <= offset < len(self._source) else None

    def _node(self, path: FieldPath) -> int | None:
        if path not in self._nodes and (parent := self._node(path[:-1])) is not None:
            self._search(parent, path)
        return self._nodes.get(path)

    def _search(self, parent: int, path: FieldPath) -> None:
        """Note the children as far as the one wanted, so that none is looked at twice."""
        tree, nodes, above = self._tree, self._nodes, path[:-1]
        child = self._unseen.get(parent)
        if child is None and tree.is_seq(parent):
            nodes.update({(*above, n): c for n, c in enumerate(ryml.children(tree, parent))})
            child = ryml.NONE
        # From the end, because the last of two equal keys is the one that counts.
        child = tree.last_child(parent) if child is None else child
        while child != ryml.NONE and path not in nodes:
            nodes.setdefault((*above, str(tree.key(child) or b"", errors="replace")), child)
            child = tree.prev_sibling(child)
        self._unseen[parent] = child


def _address(view: Any) -> int:
    """Where a buffer starts. rapidyaml gives Python no positions, but its keys view the source."""
    buffer = (ctypes.c_size_t * 16)()  # Room for a Py_buffer, whose first field is the address.
    ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(view), buffer, 0)
    address: int = buffer[0]
    ctypes.pythonapi.PyBuffer_Release(buffer)
    return address
