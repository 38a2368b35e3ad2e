"""Manifests that are deployed as they are written, which need no program to render them."""

import os
from collections.abc import Iterator, Sequence

from webhook.builds.build import Build, FieldChange, Planning, Relocate, Rendering
from webhook.builds.sources import SourceFiles
from webhook.errors import InputError
from webhook.kube.edit import Edit
from webhook.manifests.objects import Position, SourceLocation, locate_in_place
from webhook.manifests.reader import Document, read_file, scan
from webhook.text import FieldPath


class PlainFiles(Build):
    def __init__(self, folder: str, files: Sequence[str], sources: SourceFiles) -> None:
        super().__init__(folder, sources, set(map(os.path.realpath, files)))

    @property
    def files(self) -> set[str]:
        return self.entry_files

    def render(self, relocate: Relocate = str) -> Rendering:
        return _ReadFiles(self, relocate)

    @staticmethod
    def plan(plan: Planning, changes: Sequence[FieldChange]) -> None:
        for change in changes:
            place, sources = change.found.place, change.rendering.build.sources
            written = {each.start: each for each in sources.documents(place.document.name)}
            place = SourceLocation(written[place.document.start], place.path)
            plan.edits.append((place, [Edit(change.field, change.value)]))
        plan.changes += changes


class _ReadFiles(Rendering):
    def __init__(self, build: Build, relocate: Relocate) -> None:
        super().__init__(build, b"")
        self._data = {file: read_file(relocate(file)) for file in sorted(build.files)}

    def documents(self) -> Iterator[Document | InputError]:
        for file, data in self._data.items():
            yield from scan(data, self.build.sources.name(file))

    def locate(self, place: SourceLocation, field: FieldPath) -> Position:
        return locate_in_place(place, field)
