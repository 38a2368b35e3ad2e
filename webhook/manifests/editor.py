"""Edits to a file that leave every other byte as it is, and are proved by reading them back."""

import json
import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from webhook.errors import InputError
from webhook.kube.edit import Edit
from webhook.manifests.nodes import outline
from webhook.manifests.reader import Document, Way, decode, scan
from webhook.manifests.splices import Splice, Splicer, spliced
from webhook.text import dotted


def plan(document: Document, edits: Sequence[Edit]) -> list[Splice]:
    """What to replace in the document's file, to make these edits and change nothing else."""
    way: Way = "quick" if document.quick else "full"
    [value] = _values(document.text, way)
    wanted = _applied(value, edits)
    with suppress(InputError):
        root = outline(document.text)
        for unshare in (False, True):
            splices = Splicer(document.text, unshare=unshare).splices(root, value, wanted)
            text = spliced(document.text, splices)
            if text.count("#") == document.text.count("#") and _values(text, way) == [wanted]:
                at = document.start
                return [Splice(at + start, at + end, new) for start, end, new in splices]
    shared = "&" in document.text and "*" in document.text
    why = "without changing what shares its YAML anchor" if shared else "as it is written"
    path = edits[0].path
    cause = f"{dotted(path)} cannot be edited safely {why}; mend it by hand"
    raise InputError(cause, document.name, document.line(path))


def edited(data: bytes, name: str, splices: Sequence[Splice]) -> bytes:
    """The file with its splices made, in the encoding that it has."""
    text = decode(data)
    # Python's UTF-16 writes the machine's byte order, which need not be the file's.
    for mark, encoding in (("", json.detect_encoding(data)), ("\ufeff", "utf-16-be")):
        if (mark + text).encode(encoding) == data:
            return (mark + spliced(text, splices)).encode(encoding)
    raise InputError("some bytes are not valid text; save it as UTF-8", name)


def write_file(path: str, data: bytes, *, was: bytes) -> None:
    """Replace a file in one step, keeping its mode and owner. A symbolic link stays one."""
    target = Path(path).resolve()
    try:
        status = target.stat()
        if not target.is_file() or not status.st_mode & 0o222:
            raise InputError("it is not a writable file", path)
        with tempfile.TemporaryDirectory(prefix=".plimsoll-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            with suppress(PermissionError, AttributeError):  # Not ours to give; or Windows.
                os.chown(draft, status.st_uid, status.st_gid)
            shutil.copymode(target, draft)
            if target.read_bytes() != was:
                raise InputError("it changed while it was being checked; try again", path)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", path) from error


def _applied(value: Any, edits: Sequence[Edit]) -> Any:
    """A copy with the edits made, in which whatever is unchanged is still the same object."""
    if not edits[-1].path:
        return edits[-1].value
    below: dict[Any, list[Edit]] = {}
    for edit in edits:
        below.setdefault(edit.path[0], []).append(Edit(edit.path[1:], edit.value))
    copy: Any = list(value) if isinstance(value, list) else dict(value or {})
    for step, its_edits in below.items():
        copy[step] = _applied(copy[step] if isinstance(step, int) else copy.get(step), its_edits)
        if copy[step] is None:
            del copy[step]
    return copy


def _values(text: str, way: Way) -> list[Any]:
    found = scan(text.encode(), "", way)
    return [each if isinstance(each, InputError) else each.value for each in found]
