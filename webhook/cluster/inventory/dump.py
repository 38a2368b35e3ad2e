"""The objects in a saved `kubectl get`, each as JSON.

That of a large cluster is one List of hundreds of megabytes, which must never become one value.
"""

import json
import mmap
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from webhook.errors import InputError, TooLargeError
from webhook.kube.decoding import DECODE_ERRORS
from webhook.kube.workloads import BUILT_IN, group_of
from webhook.manifests import limits
from webhook.manifests.objects import SourceLocation, objects_in, type_typos
from webhook.manifests.reader import JSON_START, Way, decode, display_name, read_file, scan, way_for

MOST_BYTES = 4 << 30
"""From a pipe. A file is mapped, not read, and has no limit."""
_SMALL = 1 << 20
"""Up to this size a file is read as any manifest is, which says at which line a fault is."""

_ITEMS = re.compile(rb"\nitems:\r?(?=\n- )")
_ITEM = re.compile(rb"\n- ")
_AFTER_ITEMS = re.compile(rb"\n(?![\s#]|- )")
_AS_LIST = b"items:%s\napiVersion: v1\nkind: List\n"
_CUT_SHORT = "this list is cut short; save it again"
_SPELT_RIGHT = {("", "Namespace"), ("", "LimitRange"), *((w.group, w.kind) for w in BUILT_IN)}

_Contents = bytes | mmap.mmap


class _Name(Struct, gc=False):
    name: str
    namespace: str | None = None


class _Head(Struct, rename="camel", gc=False):
    metadata: _Name
    api_version: str = ""
    kind: str = ""


class _List(Struct, rename="camel"):
    api_version: str
    kind: str
    items: list[Raw]
    metadata: dict[str, Any] | None = None


class Saved(Struct, gc=False):
    file: str
    group: str
    kind: str
    namespace: str | None
    name: str
    raw: Raw


_read_head = msgspec.json.Decoder(_Head).decode


def read_dump(path: str, progress: Callable[[], None]) -> Iterator[Saved]:
    name, data = display_name(path), _contents(path)
    if json.detect_encoding(data[:4]) != "utf-8":
        data = decode(data[:]).encode()
    if len(data) <= _SMALL:
        objects = _in_documents(data[:], name, way_for(len(data)))
    elif JSON_START.match(data[:1024].decode(errors="replace")):
        objects = _in_large_json(data, name)
    else:
        objects = _in_large_yaml(data, name)
    for each in objects:
        yield each
        progress()


def _contents(path: str) -> _Contents:
    if path != "-" and Path(path).is_file():
        try:
            with Path(path).open("rb") as file:
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, ValueError):
            pass  # It is empty, or `read_file` will say what is wrong with it.
    return read_file(path, most=MOST_BYTES)


def _in_documents(data: bytes, name: str, way: Way, first_line: int = 1) -> Iterator[Saved]:
    """`first_line` is for a piece of a large file."""
    if len(data) > limits.MOST_BYTES:
        raise TooLargeError(f"above {limits.MOST_BYTES >> 20} MiB, it must be one List", name)
    try:
        for document in scan(data, name, way):
            if isinstance(document, InputError):
                raise document
            yield from _in_value(SourceLocation(document), document.value)
    except InputError as error:
        raise type(error)(error.cause, name, error.line and error.line + first_line - 1) from None


def _in_value(place: SourceLocation, value: Any) -> Iterator[Saved]:
    # kubectl writes `kind` after the items.
    if isinstance(value, dict) and "items" in value and not _is_whole(value):
        raise place.error((), _CUT_SHORT)
    for found in objects_in(place, value):
        if isinstance(found, InputError):
            raise found
        if (found.group, found.kind) not in _SPELT_RIGHT:
            for path, cause in type_typos(found):
                raise found.place.error(path, cause)
        if found.kind.endswith("List") and not found.value.get("items"):
            continue
        try:
            meta = msgspec.convert(found.value, _Head).metadata
            raw = Raw(msgspec.json.encode(found.value))
        except (ValueError, TypeError) as error:
            raise found.place.error((), f"this {found.kind} cannot be read: {error}") from error
        yield Saved(place.document.name, found.group, found.kind, meta.namespace, meta.name, raw)


def _is_whole(value: dict[str, Any]) -> bool:
    metadata = value.get("metadata")
    return bool(value.get("kind")) and not (isinstance(metadata, dict) and metadata.get("continue"))


def _in_large_json(data: _Contents, name: str) -> Iterator[Saved]:
    try:
        whole = msgspec.json.decode(data, type=_List)
    except DECODE_ERRORS as error:
        if "truncated" in str(error):
            raise InputError(_CUT_SHORT, name) from error
        if isinstance(error, msgspec.ValidationError) or "trailing characters" in str(error):
            return (yield from _in_documents(data[:], name, "quick"))
        raise InputError(str(error), name) from error
    if not _is_whole({"kind": whole.kind, "metadata": whole.metadata}):
        raise InputError(_CUT_SHORT, name)
    for index, raw in enumerate(whole.items):
        try:
            head = _read_head(raw)
        except DECODE_ERRORS as error:
            raise InputError(f"items[{index}] cannot be read: {error}", name) from error
        kind = head.kind or whole.kind.removesuffix("List")
        if not kind:
            raise InputError(f"items[{index}] has no kind", name)
        group, meta = group_of(head.api_version or whole.api_version), head.metadata
        yield Saved(name, group, kind, meta.namespace, meta.name, raw)


def _in_large_yaml(data: _Contents, name: str) -> Iterator[Saved]:
    """Each item of a List that is laid out as kubectl does it is read as a List of its own."""
    rest, position, line = [], 0, 1
    while found := _ITEMS.search(data, position):
        after = _AFTER_ITEMS.search(data, found.end())
        end = after.start() if after else len(data)
        rest.append(data[position : found.end()])
        line += rest[-1].count(b"\n")
        starts = [item.start() for item in _ITEM.finditer(data, found.end(), end)]
        for start, stop in pairwise([*starts, end]):
            item = data[start:stop]
            yield from _in_documents(_AS_LIST % item, name, "quick", line)
            line += item.count(b"\n")
            rest.append(b"\n" * item.count(b"\n"))
        position = end
    yield from _in_documents(b"".join([*rest, data[position:]]), name, "quick")
