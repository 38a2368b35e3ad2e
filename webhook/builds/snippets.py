"""An object, a patch or values as they are written: in a file, or inside another object."""

from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

from webhook.builds.fields import text_at
from webhook.builds.sources import SourceFiles, readable_documents
from webhook.kube.decoding import value_at
from webhook.manifests.objects import Locator, Position, SourceLocation, locate_in_place
from webhook.manifests.reader import Document
from webhook.text import FieldPath


class Snippet(Struct, eq=False):
    place: SourceLocation
    """Where it is in its file. For an inline snippet, where its string is."""
    value: Any
    inline: Document | None = None
    """The parsed string, if it is a `|` block, whose lines match those of the file."""
    is_editable: bool = True
    locate: Locator = locate_in_place
    """For a part of a rendered object, it leads on to the source of that."""

    @classmethod
    def of(cls, document: Document) -> Self:
        return cls(SourceLocation(document), document.value)

    def at(self, *path: str | int) -> Self:
        place = SourceLocation(self.place.document, (*self.place.path, *path))
        return replace(self, place=place, value=value_at(self.value, path))

    def position(self, path: FieldPath, precedence: int) -> Position:
        at = self.locate(self.place, () if self.inline else path)
        line = at.line
        if self.inline:
            # YAML also breaks lines at a lone CR, which the file's line numbers do not count.
            last_line = at.document.first_line + at.document.text.count("\n")
            line = min(line + self.inline.line(path), last_line)
        return Position(at.document, line, precedence)


def snippets_in_file(sources: SourceFiles, path: str) -> list[Snippet]:
    return [Snippet.of(document) for document in sources.documents(path)]


def snippets_in_string(holder: Snippet, path: FieldPath) -> list[Snippet]:
    text, outer = text_at(holder.value, *path), holder.place.document
    documents = readable_documents(text.encode())
    if not documents:
        return []
    place = SourceLocation(outer, (*holder.place.path, *path))
    is_literal = (
        not holder.inline
        and bool(outer.outline.steps)
        and outer.text.startswith("|", outer.outline.nearest(place.path).start)
    )
    is_editable = is_literal and len(documents) == 1 and "\n" in text
    return [
        Snippet(place, each.value, each if is_literal else None, is_editable, holder.locate)
        for each in documents
    ]
