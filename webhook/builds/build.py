"""What an overlay and a chart have in common: rendering, and the changes that a fix plans."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct

from webhook.builds.fields import differences, field_at, text_at
from webhook.errors import InputError
from webhook.kube.edit import Edit
from webhook.manifests.editor import apply_edits
from webhook.manifests.objects import Object, Position, SourceEdits, SourceLocation, objects_in
from webhook.manifests.parser import ParseCache
from webhook.manifests.reader import Document, scan
from webhook.text import FieldPath, dotted, quoted

Relocate = Callable[[str], str]
"""Turns the path of a source file into that of its copy."""


class Build(ABC):
    """A folder that a program turns into manifests."""

    name: str
    is_optional = False
    """True if we only guess that it is deployed. A proof skips it if it does not render today."""

    @property
    @abstractmethod
    def files(self) -> set[str]:
        """The absolute path of each file that it reads, with symbolic links left unresolved."""

    @cached_property
    def real_files(self) -> set[str]:
        """The same files, with symbolic links resolved."""
        return set(map(os.path.realpath, self.files))

    @abstractmethod
    def render(self, relocate: Relocate = str) -> "Rendering":
        """Raises InputError, with the program's message and a remedy."""

    def try_render(self, relocate: Relocate = str) -> "Rendering | InputError":
        try:
            return self.render(relocate)
        except InputError as error:
            return type(error)(error.cause, self.name)


class Rendering(ABC):
    """What a build's program printed, with the source of each field."""

    def __init__(self, build: Build, output: bytes) -> None:
        self.build = build
        self.output = output
        self.cache: ParseCache | None = None

    @cached_property
    def contents(self) -> list[Object | InputError]:
        found: list[Object | InputError] = []
        for document in scan(self.output, self.build.name, cache=self.cache):
            if isinstance(document, Document):
                found += objects_in(SourceLocation(document), document.value)
            else:
                found.append(document)
        return found

    @cached_property
    def objects(self) -> dict[SourceLocation, Object]:
        return {each.place: each for each in self.contents if isinstance(each, Object)}

    @abstractmethod
    def locate(self, place: SourceLocation, field: FieldPath) -> Position:
        """The line that set a field, or else the nearest one to where it would be set."""

    def prepare(self) -> None:  # noqa: B027
        """Run any program that `locate` needs, so that several builds can do so in parallel."""


class FieldChange(Struct, eq=False):
    """One amount in one rendered object. A `value` of None removes it."""

    rendering: Rendering
    found: Object
    field: FieldPath
    value: Any


class SourcePlan(Struct):
    """The edits to make to source files, and the reasons for the changes that were given up."""

    edits: list[SourceEdits] = []
    changes: list[FieldChange] = []
    """What `edits` should do to the rendered objects."""
    unfixed: list[InputError] = []


def changes_in(
    rendering: Rendering, place: SourceLocation, edits: Sequence[Edit]
) -> list[FieldChange]:
    """The fields of one rendered object that these edits would change."""
    found = rendering.objects[place]
    new = apply_edits(found.value, edits)
    fields = differences(found.value, new)
    return [FieldChange(rendering, found, field, field_at(new, field)) for field in fields]


def describe(found: Object, field: FieldPath = ()) -> str:
    """Such as `resources.limits.cpu of "app" in Deployment api`."""
    subject = f"{found.kind} {text_at(found.value, 'metadata', 'name')}".rstrip()
    for depth, step in enumerate(field, 1):
        name = text_at(found.value, *field[:depth], "name")
        if isinstance(step, int) and name and field[depth:]:
            return f"{dotted(field[depth:])} of {quoted(name)} in {subject}"
    return f"{dotted(field)} of {subject}" if field else subject
