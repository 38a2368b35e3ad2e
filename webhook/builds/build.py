"""What all builds have in common: rendering, and the changes that a fix plans."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct

from webhook.builds.fields import substituted, text_at
from webhook.builds.snippets import Snippet
from webhook.builds.sources import SourceFiles
from webhook.errors import InputError
from webhook.kube.decoding import value_at
from webhook.kube.edit import Edit
from webhook.manifests.objects import (
    Object,
    Position,
    SourceEdits,
    SourceLocation,
    locate_in_place,
    objects_in,
)
from webhook.manifests.parser import ParseCache
from webhook.manifests.reader import Document, read_file, scan
from webhook.text import FieldPath, dotted, quoted

Relocate = Callable[[str], str]
"""Turns the path of a source file into that of its copy."""


class NeedsSetupError(InputError):
    """A build may be sound, but needs its dependencies or an option before it can be rendered."""


class Deployer(Struct):
    """The object of Flux or Argo CD that a build is made for."""

    emitter: "Rendering"
    found: Object
    build_in: Callable[[Relocate], "Build"]
    """The build that the object describes in an edited copy."""


class Build(ABC):
    """A folder that a program turns into manifests."""

    def __init__(self, folder: str, sources: SourceFiles, entry_files: Iterable[str]) -> None:
        self.folder = folder
        self.sources = sources
        self.name = sources.name(folder)
        self.entry_files = set(map(sources.real, entry_files))
        """The real paths of the files that its program is pointed at."""
        self.deployer: Deployer | None = None
        self.namespace = ""
        """For the objects that name none."""
        self.variables: dict[str, Any] | None = None
        self.unknown: str | None = None
        """What else goes into it when it is really deployed."""
        self.is_optional = False
        """True if we only guess that it is deployed, so that it need not render."""
        self._renderings: dict[Relocate, Rendering | InputError] = {}

    @property
    @abstractmethod
    def files(self) -> set[str]:
        """The absolute path of each file that it may read, with symbolic links unresolved."""

    @cached_property
    def real_files(self) -> set[str]:
        """The files that feed it, with symbolic links resolved."""
        return set(map(self.sources.real, self.files))

    @property
    def chain(self) -> list["Build"]:
        """Itself, the build that its deployer comes from, and so on."""
        return [self, *self.deployer.emitter.build.chain] if self.deployer else [self]

    def replaces(self, other: "Build") -> bool:
        return other.entry_files <= self.entry_files

    @abstractmethod
    def render(self, relocate: Relocate = str) -> "Rendering":
        """Raises InputError, with the program's message and a remedy."""

    @staticmethod
    @abstractmethod
    def plan(plan: "Planning", changes: Sequence["FieldChange"]) -> None:
        """Adds the edits that would make these changes, which are to all builds of this kind."""

    def try_render(self, relocate: Relocate = str) -> "Rendering | InputError":
        """Renders only once for each copy."""
        if relocate not in self._renderings:
            try:
                is_copy = relocate is not str
                build = self.deployer.build_in(relocate) if self.deployer and is_copy else self
                rendering: Rendering | InputError = build.render(relocate)
            except InputError as error:
                rendering = type(error)(error.cause, self.name)
            self._renderings.setdefault(relocate, rendering)
        return self._renderings[relocate]


class Rendering:
    """What a build's program printed, or the files that are deployed as they are."""

    def __init__(self, build: Build, texts: Mapping[str, bytes]) -> None:
        """`texts` are by the name that reports give them."""
        self.build = build
        self._texts = texts
        self.cache: ParseCache | None = None

    @cached_property
    def contents(self) -> list[Object | InputError]:
        found: list[Object | InputError] = []
        for name, data in self._texts.items():
            for document in scan(data, name, cache=self.cache):
                if isinstance(document, Document):
                    value, text = document.value, bytes(document.source)
                    if b"${" in text and b"fluxcd.io/substitute: disabled" not in text:
                        value = substituted(value, self.build.variables)
                    found += objects_in(SourceLocation(document), value)
                else:
                    found.append(document)
        return found

    @cached_property
    def objects(self) -> dict[SourceLocation, Object]:
        return {each.place: each for each in self.contents if isinstance(each, Object)}

    def locate(self, place: SourceLocation, field: FieldPath) -> Position:
        """The line that set a field, or else the nearest one to where it would be set."""
        return locate_in_place(place, field)

    def snippet(self, found: Object) -> Snippet:
        def locate(place: SourceLocation, field: FieldPath) -> Position:
            return self.locate(found.place, (*place.path, *field)[len(found.place.path) :])

        return Snippet(found.place, found.value, locate=locate)

    def prepare(self) -> None:
        """Run any program that `locate` needs, so that several builds can do so in parallel."""


class FieldChange(Struct, eq=False):
    """One amount in one rendered object. A `value` of None removes it."""

    rendering: Rendering
    found: Object
    field: FieldPath
    value: Any


class Planning(Struct):
    """The edits to make to sources, and the reasons for the changes that were given up.

    The source of a patch or a value may be a deployer, and so itself a rendered object.
    """

    renderings: Sequence[Rendering]
    """Of every build in the run."""
    why_not_edited: Callable[[Document], str | None]
    failed: Mapping[Build, InputError]
    """The builds that must leave shared files alone, since that failed the proof."""
    edits: list[SourceEdits] = []
    changes: list[FieldChange] = []
    """What `edits` should do to the rendered objects."""
    unfixed: list[InputError] = []


class PlainFiles(Build):
    """Manifests that are deployed as they are written, which need no program to render them."""

    @property
    def files(self) -> set[str]:
        return self.entry_files

    def render(self, relocate: Relocate = str) -> Rendering:
        texts = {self.sources.name(file): read_file(relocate(file)) for file in sorted(self.files)}
        return Rendering(self, texts)

    @staticmethod
    def plan(plan: Planning, changes: Sequence[FieldChange]) -> None:
        for change in changes:
            place, sources = change.found.place, change.rendering.build.sources
            written = {each.start: each for each in sources.documents(place.document.name)}
            place = SourceLocation(written[place.document.start], place.path)
            plan.edits.append((place, [Edit(change.field, change.value)]))
        plan.changes += changes


def before_substitution(found: Object) -> Any:
    return value_at(found.place.document.value, found.place.path)


def describe(found: Object, field: FieldPath = ()) -> str:
    """Such as `resources.limits.cpu of "app" in Deployment api`."""
    subject = f"{found.kind} {text_at(found.value, 'metadata', 'name')}".rstrip()
    for depth, step in enumerate(field, 1):
        name = text_at(found.value, *field[:depth], "name")
        if isinstance(step, int) and name and field[depth:]:
            return f"{dotted(field[depth:])} of {quoted(name)} in {subject}"
    return f"{dotted(field)} of {subject}" if field else subject
