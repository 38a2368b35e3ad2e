"""Points at the template that an object came from, which helm names in a `# Source:` comment."""

import os
import re
from contextlib import suppress
from functools import lru_cache

from webhook.builds.sources import for_os
from webhook.errors import InputError
from webhook.manifests.objects import Position, SourceLocation, locate_in_place
from webhook.manifests.reader import Document, as_utf8, read_file
from webhook.text import FieldPath

_SOURCE_COMMENT = re.compile(rb"# Source: ([^\r\n]*/templates/[^\r\n]+)")


def template_of(document: Document) -> str | None:
    """Such as `shop/charts/redis/templates/primary.yaml`, where `shop` is the chart's name."""
    found = _SOURCE_COMMENT.match(document.source)
    return found[1].decode(errors="replace") if found else None


def subchart_of(document: Document) -> FieldPath:
    """The key of the values of the chart that printed it, which has each name or alias."""
    return tuple((template_of(document) or "").partition("/templates/")[0].split("/")[2::2])


def locate_in_template(template: Document, place: SourceLocation, field: FieldPath) -> Position:
    """Searches the template's text for each key of the path in turn, and gives the last found."""
    lines = template.text.split("\n")
    rendered = place.document.text.split("\n")

    def rendered_line(path: FieldPath) -> str:
        return rendered[place.line(path) - place.document.first_line].strip()

    def find(start: int, text: str) -> int | None:
        """The first line from `start` on that is this text, or that begins with this key."""
        for index in range(start, len(lines)):
            line = lines[index].strip()
            if line == text or (text.endswith(":") and line.removeprefix("- ").startswith(text)):
                return index
        return None

    at = find(0, rendered_line(("kind",))) or 0
    for depth, step in enumerate(field, 1):
        text = rendered_line(field[:depth]) if isinstance(step, int) else f"{step}:"
        at = find(at, text) or at
    return Position(template, at + 1)


def locate_in_output(name: str, place: SourceLocation, field: FieldPath) -> Position:
    """For a template that is not on disk. Lines count from the start of what it printed."""
    shift = place.document.first_line
    return Position(Document(name, place.document.source, 0, 0), max(place.line(field) - shift, 1))


class PipedTemplates:
    """Locates the objects in what `helm template` printed to our standard input."""

    def __init__(self) -> None:
        self._read = lru_cache(maxsize=None)(_read_template)

    def locate(self, place: SourceLocation, field: FieldPath) -> Position:
        name = template_of(place.document)
        if name is None:
            return locate_in_place(place, field)
        if template := self._read(for_os(name)):
            return locate_in_template(template, place, field)
        return locate_in_output(name, place, field)


def _read_template(name: str) -> Document | None:
    """Looks where charts are usually kept, and never above the working directory."""
    if os.path.isabs(name) or ".." in name.split("/"):
        return None
    for path in (name, f"charts/{name}", name.partition("/")[2]):
        with suppress(InputError):
            if not os.path.isabs(path) and os.path.isfile(path):
                return Document(path, as_utf8(read_file(path)))
    return None
