"""Edits to a file that leave every other byte as it is, and are proved by reading them back."""

import json
import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from webhook.errors import InputError
from webhook.manifests.nodes import outline
from webhook.manifests.reader import Document, decode, read_documents
from webhook.manifests.splices import Splicer
from webhook.text import FieldPath, dotted


class Edit(NamedTuple):
    """Set a field, making the mappings above it; or, with a value of None, remove it."""

    path: FieldPath
    value: str | None


def edit_file(data: bytes, edits: Sequence[tuple[Document, Sequence[Edit]]]) -> bytes:
    """The file with the edits made to its documents, which must come in order."""
    text = decode(data)
    pieces, done = [], 0
    for document, its_edits in edits:
        pieces += [text[done : document.start], _edit_document(document, its_edits)]
        done = document.start + len(document.text)
    # Python's UTF-16 writes the machine's byte order, which need not be the file's.
    for mark, encoding in (("", json.detect_encoding(data)), ("\ufeff", "utf-16-be")):
        if (mark + text).encode(encoding) == data:
            return "".join([mark, *pieces, text[done:]]).encode(encoding)
    raise InputError("not fixed: some bytes are not valid text; save it as UTF-8", edits[0][0].name)


def write_file(path: str, data: bytes) -> None:
    """Replace a file in one step, keeping its mode and owner. A symbolic link stays one."""
    target = Path(path).resolve()
    try:
        status = target.stat()
        if not target.is_file() or not status.st_mode & 0o222:
            raise InputError("not fixed: it is not a writable file", path)
        with tempfile.TemporaryDirectory(prefix=".plimsoll-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            with suppress(PermissionError, AttributeError):  # Not ours to give; or Windows.
                os.chown(draft, status.st_uid, status.st_gid)
            shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"not fixed: cannot be written: {error.strerror}", path) from error


def _edit_document(document: Document, edits: Sequence[Edit]) -> str:
    wanted = _applied(document.value, edits)
    with suppress(InputError):
        root = outline(document.text)
        for unshare in (False, True):
            text = Splicer(document.text, unshare=unshare).rewritten(root, document.value, wanted)
            if text.count("#") == document.text.count("#") and _holds(text, wanted):
                return text
    shared = "&" in document.text and "*" in document.text
    why = "without changing what shares its YAML anchor" if shared else "as it is written"
    path = edits[0].path
    cause = f"not fixed: {dotted(path)} cannot be edited safely {why}; mend it by hand"
    raise InputError(cause, document.name, document.line(path))


def _applied(value: Any, edits: Sequence[Edit]) -> Any:
    """A copy with the edits made, in which whatever is unchanged is still the same object."""
    if not edits[-1].path:
        return edits[-1].value
    below: dict[Any, list[Edit]] = {}
    for path, new in edits:
        below.setdefault(path[0], []).append(Edit(path[1:], new))
    copy: Any = list(value) if isinstance(value, list) else dict(value or {})
    for step, its_edits in below.items():
        copy[step] = _applied(copy[step] if isinstance(step, int) else copy.get(step), its_edits)
        if copy[step] is None:
            del copy[step]
    return copy


def _holds(text: str, wanted: Any) -> bool:
    with suppress(InputError):
        return [each.value for each in read_documents(text.encode(), "")] == [wanted]
    return False
