"""The Kubernetes objects in a document, where each is written, and what is wrong with one."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from msgspec import Struct

from webhook.errors import InputError
from webhook.kube.edit import Edit
from webhook.kube.workloads import BUILT_IN, group_of
from webhook.manifests.lists import implied_type
from webhook.manifests.reader import Document
from webhook.text import FieldError, FieldPath, dotted, printable, quoted, typo_hint

_GROUPS = {
    "Namespace": "",
    "LimitRange": "",
    "ResourceQuota": "",
    "RuntimeClass": "node.k8s.io",
    **{each.kind: each.group for each in BUILT_IN},
}


class SourceLocation(Struct, frozen=True, gc=False):
    """Where an object stands: a document, and in a List the path to its item."""

    document: Document
    path: FieldPath = ()

    def line(self, path: FieldPath = ()) -> int:
        return self.document.line((*self.path, *path))

    def error(self, path: FieldPath, cause: str, kind: type[InputError] = InputError) -> InputError:
        field = f"{printable(dotted(path))[:200]}: " if path else ""
        return kind(field + cause, self.document.name, self.line(path))


SourceEdits = tuple[SourceLocation, list[Edit]]
"""Edits whose paths start at the object in that location."""


class Object(Struct, gc=False):
    place: SourceLocation
    group: str
    kind: str
    value: dict[str, Any]


def objects_in(place: SourceLocation, value: Any) -> Iterator[Object | InputError]:
    """Lists are opened. What is no Kubernetes object, such as Helm values, is skipped."""
    if isinstance(value, list) and any(isinstance(v, dict) and "apiVersion" in v for v in value):
        yield place.error((), "kubectl takes no bare list; put it under `items` of a `kind: List`")
    if not isinstance(value, dict):
        return
    kind, version = value.get("kind"), value.get("apiVersion")
    # kubectl opens whatever has items, whichever its kind.
    if isinstance(kind, str) and isinstance(value.get("items"), list):
        implied = implied_type(value)
        for index, item in enumerate(value["items"]):
            inner = SourceLocation(place.document, (*place.path, "items", index))
            yield from objects_in(inner, implied | item if isinstance(item, dict) else item)
    elif kind and version and isinstance(kind, str) and isinstance(version, str):
        yield Object(place, group_of(version), kind, value)
    elif (kind or version) and ("metadata" in value or "spec" in value):
        missing = "apiVersion" if kind and isinstance(kind, str) else "kind"
        typo = next((k for k in map(str, value) if k != missing and typo_hint(k, (missing,))), None)
        hint = f"; is {quoted(typo)} a typo of it?" if typo else ""
        yield place.error((), f"this object has no {missing}{hint}")


def type_typos(found: Object) -> Iterator[FieldError]:
    """A misspelt kind, or an apiVersion that is misspelt or that Kubernetes has removed."""
    group = _GROUPS.get(found.kind)
    if "." in found.group and found.group not in (group, f"{group}.k8s.io"):
        return  # A custom group.
    if group is not None:
        right, written = f"{group}/v1".removeprefix("/"), found.value["apiVersion"]
        if written != right:
            yield ("apiVersion",), f"is {quoted(written)}, but a {found.kind} needs {right}"
    elif hint := _kind_hint(found.kind[:80]):
        yield ("kind",), f"{quoted(found.kind)} is unknown{hint}"


@lru_cache(maxsize=256)
def _kind_hint(kind: str) -> str:
    return typo_hint(kind, tuple(_GROUPS))


class Position(Struct, frozen=True, gc=False):
    """A line of a file that the user keeps."""

    document: Document
    line: int
    precedence: int = 0
    """Higher for a file that overrides others, as a patch does its base."""

    @property
    def file(self) -> str:
        return self.document.name


def foremost(positions: Iterable[Position]) -> Position:
    """The position with the highest precedence. Among equals, the first."""
    return max(positions, key=lambda position: position.precedence)


Locator = Callable[[SourceLocation, FieldPath], Position]
"""Finds the source of one field of an object."""


def locate_in_place(place: SourceLocation, field: FieldPath) -> Position:
    """The Locator for a plain manifest, which no build has rendered."""
    return Position(place.document, place.line(field))
