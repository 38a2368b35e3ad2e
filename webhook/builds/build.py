"""What an overlay and a chart have in common."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Protocol

from webhook.builds.position import Position
from webhook.errors import InputError
from webhook.manifests.cache import ParseCache
from webhook.manifests.objects import Object, SourceLocation, objects_in
from webhook.manifests.reader import Document, scan
from webhook.text import FieldPath

Relocate = Callable[[str], str]
"""Turns the path of a source file into that of its copy."""


class Origins(Protocol):
    """Traces the fields of one rendering back to its source files."""

    def locate(self, found: Object, field: FieldPath) -> Position:
        """The line that set a field, or else the nearest one to where it would be set."""

    def prepare(self) -> None:
        """Run any program that `locate` needs, so that several builds can do so in parallel."""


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

    @abstractmethod
    def origins(self, rendering: "Rendering") -> Origins: ...

    def try_render(self, relocate: Relocate = str) -> "Rendering | InputError":
        try:
            return self.render(relocate)
        except InputError as error:
            return type(error)(error.cause, self.name)


class Rendering:
    """What a build's program printed."""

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

    @cached_property
    def origins(self) -> Origins:
        return self.build.origins(self)

    def locate(self, place: SourceLocation, field: FieldPath) -> Position:
        return self.origins.locate(self.objects[place], field)
