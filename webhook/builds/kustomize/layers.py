"""The things that make up a built object, its base and its patches."""

from typing import Any

from msgspec import Struct

from webhook.builds.fields import field_at, list_at, mapping_at, same_field_in, text_at
from webhook.builds.snippets import Snippet
from webhook.text import FieldPath


class LayerField(Struct):
    """Where a layer has a field, or would have it."""

    path: FieldPath
    """In the layer's snippet."""
    value: Any
    overrides: bool
    """Whether it sets or removes the field, so that earlier layers no longer count."""


class KustomizeLayer(Struct, eq=False):
    """An object, a strategic merge patch, or one operation of a JSON patch."""

    snippet: Snippet
    path: FieldPath = ()
    """Where its content is in the snippet: an item of a List, or an operation's value."""
    pointer: FieldPath | None = None
    """The `path` of a JSON patch operation. None for any other layer."""

    def find_field(self, built: Any, field: FieldPath) -> LayerField | None:
        """Where it has a field of `built`. None if it does not name that container or volume."""
        start = self._start_in(built)
        if field[: len(start)] != start:
            return None
        content = field_at(self.snippet.value, self.path)
        path = same_field_in(content, field_at(built, start), field[len(start) :])
        if path is None:
            return None
        is_written = not path or path[-1] in mapping_at(content, *path[:-1])
        overrides = is_written or self.pointer is not None
        return LayerField((*self.path, *path), field_at(content, path), overrides)

    def _start_in(self, built: Any) -> FieldPath:
        """The field of the built object that the layer's content stands for."""
        if not self.pointer:
            return ()
        # An operation that adds a container may not say at which index it will end up.
        name = text_at(self.snippet.value, *self.path, "name")
        names = [text_at(item, "name") for item in list_at(built, *self.pointer[:-1])]
        return (*self.pointer[:-1], names.index(name)) if name and name in names else self.pointer


def layers_of_patch(snippet: Snippet) -> list[KustomizeLayer]:
    if not isinstance(snippet.value, list):
        return [KustomizeLayer(snippet)]
    return [
        KustomizeLayer(snippet, (index, "value"), _parse_pointer(text_at(operation, "path")))
        for index, operation in enumerate(snippet.value)
        if text_at(operation, "op") != "test"
    ]


def _parse_pointer(pointer: str) -> FieldPath:
    keys = [key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:]]
    return tuple(int(key) if key.isdecimal() else key for key in keys)
