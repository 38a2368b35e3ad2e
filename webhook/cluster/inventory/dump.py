"""The objects in the saved output of `kubectl get`, each as JSON.

For a large cluster that is one List of hundreds of megabytes. As Python values it would take many
times that, so each item is kept as JSON, with only its type and name decoded.
"""

import mmap
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import msgspec
from msgspec import Raw, Struct

from webhook.errors import InputError, TooLargeError
from webhook.kube.decoding import DECODE_ERRORS
from webhook.kube.workloads import BUILT_IN
from webhook.manifests.objects import SourceLocation, objects_in, type_typos
from webhook.manifests.outline import Outline
from webhook.manifests.reader import (
    JSON_START,
    Document,
    as_utf8,
    display_name,
    read_file,
    scan,
)

MAX_BYTES = 4000 << 20
"""An outline's offsets have 32 bits."""

_CUT_SHORT = "this list is cut short; save it again"
_KNOWN_KINDS = {("", "Namespace"), ("", "LimitRange"), *((w.group, w.kind) for w in BUILT_IN)}


class _Name(TypedDict):
    """Not ObjectMeta, whose labels and annotations would be held for every item."""

    name: str
    namespace: NotRequired[str | None]


class _Header(TypedDict):
    metadata: _Name
    apiVersion: NotRequired[str]
    kind: NotRequired[str]
    items: NotRequired[Any]


class Saved(Struct, gc=False):
    file: str
    group: str
    kind: str
    namespace: str | None
    name: str
    raw: Raw


_decode_header = msgspec.json.Decoder(_Header).decode


def read_dump(path: str, progress: Callable[[], None]) -> Iterator[Saved]:
    name, source = display_name(path), as_utf8(_contents(path))

    def pack_item(item: Any, outline: Outline) -> Any:
        progress()
        if packed := _packed(Raw(msgspec.json.encode(item))):
            outline.collapse_latest()
        return packed or item

    documents: Iterable[Document | InputError]
    documents = _json_list(source, name) or scan(source, name, pack_item=pack_item)
    for document in documents:
        if isinstance(document, InputError):
            raise document
        yield from _saved_objects(document)
        progress()


def _contents(path: str) -> bytes | memoryview:
    if path != "-" and Path(path).is_file():
        # On failure the file is empty, or `read_file` will say what is wrong with it.
        with suppress(OSError, ValueError), Path(path).open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            if len(mapped) > MAX_BYTES:
                raise TooLargeError(f"larger than the limit of {MAX_BYTES >> 20} MiB", path)
            return memoryview(mapped)
    return read_file(path, MAX_BYTES)


def _packed(raw: Raw) -> dict[str, Any] | None:
    """An object's header with its JSON. None for a nested List, or for an item with a fault."""
    with suppress(*DECODE_ERRORS):
        if "items" not in (header := _decode_header(raw)):
            return {**header, "raw": raw}
    return None


def _json_list(source: memoryview, name: str) -> list[Document] | None:
    """The file with its items packed, if it is one List in valid JSON."""
    try:
        fields = msgspec.json.decode(source, type=dict[str, Raw])
        items = msgspec.json.decode(fields.pop("items"), type=list[Raw])
        document = Document(name, source)
        document.value = {key: msgspec.json.decode(raw) for key, raw in fields.items()}
        document.value["items"] = [_packed(raw) or msgspec.json.decode(raw) for raw in items]
    except (KeyError, *DECODE_ERRORS) as error:
        if "truncated" in str(error) and JSON_START.match(source):
            raise InputError(_CUT_SHORT, name) from error
        return None
    return [document]


def _saved_objects(document: Document) -> Iterator[Saved]:
    place, value = SourceLocation(document), document.value
    # kubectl writes `kind` after the items.
    if isinstance(value, dict) and "items" in value and not _is_complete(value):
        raise place.error((), _CUT_SHORT)
    for found in objects_in(place, value):
        if isinstance(found, InputError):
            raise found
        if (found.group, found.kind) not in _KNOWN_KINDS:
            for path, cause in type_typos(found):
                raise found.place.error(path, cause)
        if found.kind.endswith("List") and not found.value.get("items"):
            continue
        try:
            metadata = msgspec.convert(found.value, _Header)["metadata"]
        except msgspec.ValidationError as error:
            raise found.place.error((), f"this {found.kind} cannot be read: {error}") from error
        if not isinstance(raw := found.value.get("raw"), Raw):
            raw = Raw(msgspec.json.encode(found.value))
        namespace, name = metadata.get("namespace"), metadata["name"]
        yield Saved(document.name, found.group, found.kind, namespace, name, raw)


def _is_complete(value: dict[str, Any]) -> bool:
    metadata = value.get("metadata")
    return bool(value.get("kind")) and not (isinstance(metadata, dict) and metadata.get("continue"))
