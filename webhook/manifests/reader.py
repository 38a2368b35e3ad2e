"""Files into documents: the bytes, their encoding, and where one document ends."""

import json
import re
import sys
from array import array
from bisect import bisect_right
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from functools import cached_property, partial
from io import FileIO, StringIO
from itertools import accumulate, chain
from typing import Any

import msgspec

from webhook.errors import InputError, TooLargeError
from webhook.manifests import lists
from webhook.manifests.dialect import decoded_pieces, with_line_feeds
from webhook.manifests.outline import Outline
from webhook.manifests.parser import (
    MAX_BYTES,
    MAX_DEPTH,
    TOO_DEEP,
    PackItem,
    ParseCache,
    measure,
    parse,
)
from webhook.text import FieldPath, quoted

STDIN = "<stdin>"
Bytes = bytes | memoryview
Parse = Callable[[memoryview], tuple[Any, Outline]]
Part = Iterable["Document | InputError"]

_SPLIT_ABOVE_BYTES = 256 << 10
_SEPARATOR = re.compile(rb"\n---(.*)")
_FIRST_SEPARATOR = re.compile(rb"---(.*)")
JSON_START = re.compile(rb'\s*\{\s*"')
_NOT_SPACE = re.compile(r"\S")
_ESCAPE = re.compile(r"\\(?:\\|u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F]..))")
# What JSON allows in a string and YAML does not.
_JSON_ONLY = re.compile(r"\\(?:[\\/]|u[dD][89a-fA-F])|[\x7f-\x9f\u2028\u2029\ufffe\uffff]")
_JSON = json.JSONDecoder(
    parse_int=lambda digits: int(digits) if len(digits) < 1000 else digits, parse_constant=str
)


class Document:
    """One YAML document or JSON value."""

    def __init__(self, name: str, source: memoryview, start: int = 0, first_line: int = 1) -> None:
        self.name = name
        self.source = source
        """Its text, in UTF-8."""
        self.start = start
        """Where it begins in the file, in characters."""
        self.first_line = first_line
        self.value: Any = None
        """Plain data. Parts that come from one YAML anchor are one object, so do not change it."""

    @property
    def text(self) -> str:
        return str(self.source, "utf-8", "replace")

    @cached_property
    def outline(self) -> Outline:
        """Reading YAML sets this. The JSON decoder gives no positions, so they are found here."""
        with suppress(InputError):  # YAML cannot express all JSON, such as a very long key.
            return parse(_json_as_yaml(self.text), pack_item=lambda *_: None)[1]
        return Outline()

    def line(self, path: FieldPath) -> int:
        """The line of a field, or else of its nearest ancestor that is written in place."""
        if len(self._line_ends) <= 1 or not self.outline.steps:
            return self.first_line
        offset = self.outline.nearest(path).entry_start
        return self.first_line + bisect_right(self._line_ends, offset, hi=len(self._line_ends) - 1)

    @cached_property
    def _line_ends(self) -> "array[int]":
        pieces = decoded_pieces(self.source)
        first = with_line_feeds(next(pieces, ""))  # It has no LF only if it is the whole text.
        lines = chain.from_iterable(map(StringIO, chain([first], pieces)))
        return array("I", accumulate(map(len, lines)))


def read_file(path: str, most: int = MAX_BYTES) -> bytes:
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


def as_utf8(data: Bytes) -> memoryview:
    """Without a byte order mark, and not copied if it is UTF-8 already."""
    encoding = json.detect_encoding(bytes(data[:4]))
    if encoding.startswith("utf-8"):
        return memoryview(data)[len(BOM_UTF8) if encoding == "utf-8-sig" else 0 :]
    return memoryview(str(data, encoding, "replace").encode())


def read_documents(
    data: bytes, name: str, *, unique_keys: bool = False, cache: ParseCache | None = None
) -> list[Document]:
    """Every document that is not empty. With `unique_keys`, a repeated key is an error."""
    documents = []
    for each in scan(data, name, unique_keys=unique_keys, cache=cache):
        if isinstance(each, InputError):
            raise each
        documents.append(each)
    return documents


def first_document(data: bytes, name: str, cache: ParseCache | None = None) -> Document:
    """For a file such as Helm values. If it holds nothing, an empty document that can be edited."""
    if documents := read_documents(data, name, cache=cache):
        return documents[0]
    document = Document(name, as_utf8(data))
    document.outline = Outline()
    return document


def scan(
    data: Bytes,
    name: str,
    *,
    unique_keys: bool = False,
    pack_item: PackItem | None = None,
    cache: ParseCache | None = None,
) -> Iterator[Document | InputError]:
    """The documents one at a time, with an error in place of each that cannot be read.

    A `cache` is not used with `unique_keys` or `pack_item`.
    """
    parse_one: Parse = cache.parse if cache else parse
    if unique_keys or pack_item:
        parse_one = partial(parse, strict=unique_keys, pack_item=pack_item)
    return chain.from_iterable(parts(data, name, parse_one, unique_keys=unique_keys))


def parts(
    data: Bytes,
    name: str,
    parse_one: Parse = parse,
    *,
    unique_keys: bool = False,
    split_lists: bool = False,
) -> Iterator[Part]:
    """What `scan` yields, in parts that are each parsed only once they are iterated over.

    With `split_lists`, each item of a large List comes as a document of its own. That takes twice
    the time to read, and a fraction of the memory to read and to edit.
    """
    source = as_utf8(data)
    as_yaml = _yaml_parts(source, name, parse_one, split_lists)
    if not JSON_START.match(source) or _SEPARATOR.search(source):  # No JSON has such a line.
        yield from as_yaml
    else:
        yield _json_part(source, name, chain.from_iterable(as_yaml), unique_keys, split_lists)


def _json_part(
    source: memoryview, name: str, as_yaml: Part, unique_keys: bool, split_lists: bool
) -> Part:
    is_one_value = split_lists and _is_json(source)
    if is_one_value and (items := _split_list(Document(name, source), is_json=True)):
        yield from items
        return
    documents = partial(_json_documents, source, name, unique_keys)
    try:
        if split_lists:
            for _ in documents():
                pass  # Only to find any error, without holding every value.
        yield from documents() if split_lists else list(documents())
    except InputError as error:
        yield error
    except json.JSONDecodeError as error:
        # YAML in flow style may begin the same way.
        found = list(as_yaml)
        if any(isinstance(each, InputError) for each in found):
            found = [InputError(f"invalid JSON: {error.msg}", name, error.lineno)]
        yield from found


def _yaml_parts(
    source: memoryview, name: str, parse_one: Parse, split_lists: bool
) -> Iterator[Part]:
    """kubectl cuts at lines of `---` before it parses, so an anchor ends with its document."""
    begin, characters, line = 0, 0, 1
    separator = _FIRST_SEPARATOR.match(source) or _SEPARATOR.search(source)
    while True:
        if bytes(source[begin : begin + 3]) == BOM_UTF8:  # Files were concatenated.
            begin, characters = begin + len(BOM_UTF8), characters + 1
        end = separator.start(1) - len("---") if separator else len(source)
        document = Document(name, source[begin:end], characters, line)
        items = _split_list(document, is_json=False) if split_lists else None
        yield items or _parsed(document, parse_one)
        if not separator:
            return
        for piece in decoded_pieces(source[begin : separator.end()]):
            characters += len(piece)
            line += piece.count("\n")
        if (rest := separator[1].decode(errors="replace").strip()) and not rest.startswith("#"):
            yield [InputError(f"only a comment may follow ---, not {quoted(rest)}", name, line)]
        begin, characters, line = separator.end() + 1, characters + 1, line + 1
        separator = _SEPARATOR.search(source, separator.end())


def _parsed(document: Document, parse_one: Parse = parse) -> Part:
    try:
        document.value, document.outline = parse_one(document.source)
    except InputError as error:
        yield _in_file(error, document)
    if document.value is not None:
        yield document


def _split_list(document: Document, *, is_json: bool) -> Part | None:
    """Its items as documents, if it is a large List that can be split."""
    if len(document.source) <= _SPLIT_ABOVE_BYTES:
        return None
    name, source = document.name, document.source
    pieces = map(_json_as_yaml, decoded_pieces(source))
    found = lists.find_items(memoryview(b"".join(pieces)) if is_json else source)
    if found is None:
        return None
    implied, nodes = found
    items = [
        Document(name, memoryview(text.encode()), document.start + at, document.first_line + lines)
        for at, lines, text in lists.item_texts(source, nodes)
    ]
    return _parsed_items(items, implied, is_json)


def _parsed_items(items: list[Document], implied: dict[str, Any], is_json: bool) -> Part:
    for item in items:
        if is_json:
            item.value = next(_json_documents(item.source, item.name, False)).value
        for each in [item] if is_json else _parsed(item):
            if isinstance(each, Document):
                each.value = implied | each.value
            yield each


def _is_json(source: memoryview) -> bool:
    """Whether it is one JSON value, without building that value."""
    try:
        msgspec.json.decode(source, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _in_file(error: InputError, document: Document) -> InputError:
    """A new error, since the traceback of the old one would keep the parser alive."""
    return type(error)(error.cause, document.name, document.first_line + (error.line or 1) - 1)


def _json_documents(source: memoryview, name: str, unique_keys: bool) -> Iterator[Document]:
    """One value after another, as jq prints them."""
    text = str(source, "utf-8", "replace")
    with_lines = with_line_feeds(text)
    # As in kubectl, half of a surrogate pair becomes U+FFFD, which can be printed.
    repaired = _ESCAPE.sub(lambda match: r"\ufffd" if match[1] else match[0], with_lines)
    start = end = 0
    line = 1
    while found := _NOT_SPACE.search(text, end):
        line += with_lines.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = _JSON.raw_decode(repaired, start)
        except RecursionError:
            raise TooLargeError(TOO_DEEP, name, line) from None
        if measure(value)[1] > MAX_DEPTH:
            raise TooLargeError(TOO_DEEP, name, line)
        document = Document(name, memoryview(text[start:end].encode()), start, line)
        document.value = value
        if unique_keys:
            try:
                parse(_json_as_yaml(document.text), strict=True)
            except InputError as error:
                raise _in_file(error, document) from None
        if value is not None:
            yield document


def _json_as_yaml(text: str) -> memoryview:
    """The same keys at the same offsets, though not always the same values."""
    return memoryview(_JSON_ONLY.sub(lambda match: "_" * len(match[0]), text).encode())
