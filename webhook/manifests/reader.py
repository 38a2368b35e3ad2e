"""Files into documents: the bytes, their encoding, and where one document ends."""

import json
import re
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from io import FileIO
from typing import Any, Literal
from weakref import WeakKeyDictionary

from webhook.errors import InputError, TooLargeError
from webhook.manifests import limits
from webhook.text import FieldPath, quoted

STDIN = "<stdin>"

Way = Literal["full", "unique-keys", "quick"]
"""`quick` tries the short cut first. It redirects standard error, so it is not for threads."""

_SEPARATOR = re.compile(r"\n---(.*)")
_CONTENT = re.compile(r"(?<![^\n\r\x85\u2028\u2029])[ \t]*[^#\s]")
_NOT_SPACE = re.compile(r"\S")
JSON_START = re.compile(r'\s*\{\s*"')
_ESCAPE = re.compile(r"\\(?:\\|u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F]..))")
_JSON = json.JSONDecoder(
    parse_int=lambda digits: int(digits) if len(digits) < 1000 else digits, parse_constant=str
)


class Document:
    """One YAML document or JSON value. Positions cost time, so they are found when asked for."""

    __slots__ = ("__weakref__", "first_line", "name", "quick", "start", "text", "value")

    def __init__(self, name: str, text: str, start: int, first_line: int) -> None:
        self.name = name
        self.text = text
        self.start = start
        """Where `text` begins in the file, in characters."""
        self.first_line = first_line
        self.value: Any = None
        """Plain data. Parts that come from one YAML anchor are one object, so do not change it."""
        self.quick = False
        """Whether rapidyaml can be trusted with its lines."""

    def line(self, path: FieldPath) -> int:
        """The line of a field, or else of its nearest ancestor that is written in place."""
        locate = _LOCATED.get(self)
        if locate is None:
            _LOCATED.clear()
            locate = _LOCATED[self] = _locator(self)
        return self.first_line + locate(path) - 1


_LOCATED: WeakKeyDictionary[Document, Callable[[FieldPath], int]] = WeakKeyDictionary()
"""Positions are large and are asked for in order, so only the latest document keeps its own."""


def read_file(path: str, *, most: int = limits.MOST_BYTES) -> bytes:
    """The bytes of a file, or of standard input for `-`."""
    data = bytearray()
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else FileIO(path) as file:
            while len(data) <= most and (piece := file.read(1 << 16)):
                data += piece
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", display_name(path)) from error
    if len(data) > most:
        raise TooLargeError(f"larger than the limit of {most >> 20} MiB", display_name(path))
    return bytes(data)


def display_name(path: str) -> str:
    return STDIN if path == "-" else path


def decode(data: bytes) -> str:
    """As in kubectl, a byte order mark names the encoding and stray bytes are replaced."""
    return data.decode(json.detect_encoding(data), "replace")


def read_documents(data: bytes, name: str, *, unique_keys: bool = False) -> list[Document]:
    """Every document that is not empty. With `unique_keys`, a repeated key is an error."""
    way: Way = "unique-keys" if unique_keys else way_for(len(data))
    documents = []
    for each in scan(data, name, way):
        if isinstance(each, InputError):
            raise each
        documents.append(each)
    return documents


def way_for(size: int) -> Way:
    """Below this many bytes in all, loading rapidyaml takes longer than it saves."""
    return "quick" if size > 32 << 10 else "full"


def scan(data: bytes, name: str, way: Way = "full") -> Iterator[Document | InputError]:
    """The documents one at a time, with an error in place of each that cannot be read."""
    text = decode(data)
    if not JSON_START.match(text):
        return _yaml_documents(text, name, way)
    try:
        return iter(list(_json_documents(text, name, way)))
    except InputError as error:
        return iter([error])
    except json.JSONDecodeError as error:
        # YAML in flow style may begin the same way.
        found = list(_yaml_documents(text, name, way))
        if _SEPARATOR.search(text) or not any(isinstance(each, InputError) for each in found):
            return iter(found)
        return iter([InputError(f"invalid JSON: {error.msg}", name, error.lineno)])


def _yaml_documents(text: str, name: str, way: Way) -> Iterator[Document | InputError]:
    """kubectl cuts at lines of `---` before it parses, so an anchor ends with its document."""
    start, line = 0, 1
    for end, after, rest in _separators(text):
        document = Document(name, text[start:end], start, line)
        if _CONTENT.search(document.text) and (read := _read_yaml(document, way)):
            yield read
        line += document.text.count("\n")
        if rest and not rest.startswith("#"):
            yield InputError(f"only a comment may follow ---, not {quoted(rest)}", name, line)
        start, line = after, line + 1


def _separators(text: str) -> Iterator[tuple[int, int, str]]:
    """Where each line of `---` starts and ends, and what else is on it. The end counts as one."""
    if first := _SEPARATOR.match("\n" + text[: text.find("\n") + 1 or None]):
        yield 0, first.end(), first[1].strip()
    for found in _SEPARATOR.finditer(text):
        yield found.start() + 1, found.end() + 1, found[1].strip()
    yield len(text), len(text), ""


def _read_yaml(document: Document, way: Way) -> Document | InputError | None:
    if way == "quick":
        from webhook.manifests import quick

        document.value = quick.read(document.text)
        document.quick = document.value is not None
    if not document.quick:
        from webhook.manifests import nodes

        try:
            document.value = nodes.read(document.text, unique_keys=way == "unique-keys")
        except InputError as error:
            # Made anew and not raised, since a traceback would keep the parser alive.
            line = document.first_line + (error.line or 1) - 1
            return type(error)(error.cause, document.name, line)
    return None if document.value is None else document


def _json_documents(text: str, name: str, way: Way) -> Iterator[Document]:
    """One value after another, as jq prints them."""
    # As in kubectl, half of a surrogate pair becomes U+FFFD, which can be printed.
    whole = _ESCAPE.sub(lambda found: r"\ufffd" if found[1] else found[0], text)
    start = end = 0
    line = 1
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = _JSON.raw_decode(whole, start)
        except RecursionError:
            raise TooLargeError(limits.TOO_DEEP, name, line) from None
        if _depth(value) > limits.MOST_DEPTH:
            raise TooLargeError(limits.TOO_DEEP, name, line)
        document = Document(name, text[start:end], start, line)
        if way == "unique-keys" and isinstance(read := _read_yaml(document, way), InputError):
            raise read
        document.value, document.quick = value, way == "quick"
        if value is not None:
            yield document


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if type(each) in (dict, list)]:
        depth += 1
        level = [v for each in level for v in (each.values() if type(each) is dict else each)]
    return depth


def _locator(document: Document) -> Callable[[FieldPath], int]:
    if "\n" not in document.text:
        return lambda _: 1
    if document.quick:
        from webhook.manifests import quick

        if lines := quick.lines(document.text):
            return lines.line
    from webhook.manifests.nodes import outline

    try:
        root = outline(document.text)
    except InputError:  # JSON that YAML cannot express, such as a key of over 1,024 characters.
        return lambda _: 1
    breaks = [found.start() for found in re.finditer("\n", document.text)]
    return lambda path: bisect_left(breaks, root.nearest(path).entry_start) + 1
