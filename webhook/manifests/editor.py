"""Edits to a file that leave every other byte as it is, and are verified by reading them back."""

import codecs
import json
import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from webhook.errors import InputError
from webhook.kube.edit import Edit
from webhook.manifests.parser import ParseCache
from webhook.manifests.reader import Document, decode, first_document, scan
from webhook.manifests.splices import Splice, Splicer, spliced, spliced_pieces
from webhook.text import FieldPath, dotted

APPEND = "-"
"""As the last step of a path, adds an item to a list, as in a JSON patch."""

NULL = object()
"""As a value, writes null, where None would remove the field."""

_as_json = msgspec.json.Encoder(order="sorted").encode


def plan(
    document: Document, edits: Sequence[Edit], cache: ParseCache | None = None
) -> list[Splice]:
    """What to replace in the document's file, to make these edits and change nothing else.

    Missing mappings and lists are created. A path may continue into a multi-line string that
    holds YAML, such as an inline patch of a kustomization.
    """
    text, old = document.text, document.value
    if old is None:  # The caller may have dropped it, to save memory.
        old = first_document(text.encode(), document.name, cache).value
    with suppress(InputError):
        new = apply_edits(old, edits)
        for unshare in (False, True):
            splices = Splicer(document, unshare=unshare).splices(old, new)
            result = spliced(text, splices)
            if result.count("#") >= text.count("#") and _reads_as(result, new, cache):
                at = document.start
                return [Splice(at + start, at + end, added) for start, end, added in splices]
    shared = "&" in text and "*" in text
    why = "without changing what shares its YAML anchor" if shared else "as it is written"
    path = edits[0].path
    cause = f"{dotted(path)} cannot be edited safely {why}; fix it by hand"
    raise InputError(cause, document.name, document.line(path))


def apply_edits(value: Any, edits: Sequence[Edit]) -> Any:
    """A copy of plain data, with the edits made."""
    value = msgspec.to_builtins(value)  # A deep copy, in which aliases share nothing.
    for edit in edits:
        value = _apply(value, edit.path, edit.value)
    return value


def edited(data: bytes, name: str, splices: Sequence[Splice]) -> bytes:
    """The file with its splices made, in the encoding that it has."""
    text = decode(data)
    # Python's UTF-16 writes the machine's byte order, which need not be the file's.
    for mark, encoding in (("", json.detect_encoding(data)), ("\ufeff", "utf-16-be")):
        if (mark + text).encode(encoding) == data:
            pieces = chain([mark], spliced_pieces(text, splices))
            return b"".join(codecs.iterencode(pieces, encoding))
    raise InputError("some bytes are not valid text; save it as UTF-8", name)


def write_file(path: str, data: bytes, *, was: bytes) -> None:
    """Replace a file in one step, keeping its mode and owner. A symbolic link stays one."""
    target = Path(path).resolve()
    try:
        status = target.stat()
        if not target.is_file() or not status.st_mode & 0o222:
            raise InputError("it is not a writable file", path)
        if status.st_nlink > 1:
            cause = "it has other hard links, which would keep the old content; make it a copy"
            raise InputError(cause, path)
        descriptor, draft = tempfile.mkstemp(prefix=".plimsoll-", dir=target.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            with suppress(PermissionError, AttributeError):  # Needs root; Windows lacks it.
                os.chown(draft, status.st_uid, status.st_gid)
            shutil.copymode(target, draft)
            if target.read_bytes() != was:
                raise InputError("it changed while it was being checked; try again", path)
            Path(draft).replace(target)
        except BaseException:
            Path(draft).unlink(missing_ok=True)
            raise
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", path) from error


def _apply(value: Any, path: FieldPath, new: Any) -> Any:
    """`value` with `new` at `path`. Its mappings and lists are changed in place."""
    if not path:
        return None if new is NULL else msgspec.to_builtins(new)
    if isinstance(value, str) and "\n" in value:
        return spliced(value, plan(first_document(value.encode(), ""), [Edit(path, new)]))
    step: Any = path[0]
    if new is None and (value is None or (isinstance(value, dict) and step not in value)):
        return value
    if value is None:
        value = [] if step == APPEND else {}
    if isinstance(value, dict):
        value.setdefault(step, None)
    elif isinstance(value, list) and step in (APPEND, len(value)):
        step = len(value)
        value.append(None)
    elif not isinstance(value, list) or step not in range(len(value)):
        raise InputError("there is no such field")
    value[step] = _apply(value[step], path[1:], new)
    if len(path) == 1 and new is None:
        del value[step]
    return value


def _reads_as(text: str, value: Any, cache: ParseCache | None) -> bool:
    """Compares JSON, because in Python 1 equals True."""
    documents = scan(text.encode(), "", cache=cache)
    found = [str(each) if isinstance(each, InputError) else each.value for each in documents]
    return _as_json(found) == _as_json([] if value is None else [value])
