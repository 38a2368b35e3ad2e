"""An edit to one field of an object. JSON patches and edits to files are both made from these."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from msgspec import Struct

from webhook.text import FieldPath


class Edit(Struct, gc=False):
    """Set the field at `path`, or remove it if `value` is None."""

    path: FieldPath
    value: Any

    def under(self, prefix: FieldPath) -> "Edit":
        """The same edit, as seen from an enclosing object."""
        return Edit((*prefix, *self.path), self.value)


def json_patch(edits: Iterable[Edit], prefix: FieldPath = ()) -> list[dict[str, Any]]:
    """RFC 6902 operations, for edits whose parents exist. `prefix` goes before each path."""
    operations: list[dict[str, Any]] = []
    for edit in edits:
        pointer = json_pointer(prefix + edit.path)
        if edit.value is None:
            operations.append({"op": "remove", "path": pointer})
        else:
            operations.append({"op": "add", "path": pointer, "value": edit.value})
    return operations


@lru_cache(maxsize=512)
def json_pointer(path: FieldPath) -> str:
    return "".join([f"/{str(key).replace('~', '~0').replace('/', '~1')}" for key in path])
