"""Where a report points."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from webhook.manifests.objects import SourceLocation
from webhook.manifests.reader import Document
from webhook.text import FieldPath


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
