"""An object or a patch as it is written: in a file of its own, or inline in a string."""

from typing import Any, Self

from msgspec import Struct

from webhook.builds.fields import text_at
from webhook.builds.source_files import SourceFiles
from webhook.manifests.objects import SourceLocation
from webhook.manifests.reader import Document, scan
from webhook.text import FieldPath


class Snippet(Struct, eq=False):
    place: SourceLocation
    """Where it is in its file. For an inline snippet, where its string is."""
    value: Any
    inline: Document | None = None
    """The parsed string, if it is a `|` block, whose lines match those of the file."""
    is_editable: bool = True

    @classmethod
    def of(cls, document: Document) -> Self:
        return cls(SourceLocation(document), document.value)

    def line(self, path: FieldPath) -> int:
        if not self.inline:
            return self.place.line(path)
        # YAML also breaks lines at a lone CR, which the file's line numbers do not count.
        outer = self.place.document
        last_line = outer.first_line + outer.text.count("\n")
        return min(self.place.line() + self.inline.line(path), last_line)


def snippets_in_file(sources: SourceFiles, path: str) -> list[Snippet]:
    return [Snippet.of(document) for document in sources.documents(path)]


def snippets_in_string(holder: Snippet, path: FieldPath) -> list[Snippet]:
    text, outer = text_at(holder.value, *path), holder.place.document
    documents = [each for each in scan(text.encode(), "") if isinstance(each, Document)]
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
        Snippet(place, each.value, each if is_literal else None, is_editable) for each in documents
    ]
