"""The values that a chart is rendered with, and the file that each is written in."""

import os
import posixpath
import re
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from io import BytesIO
from typing import Any, NamedTuple

from msgspec import Struct

from webhook.builds.fields import list_at, mapping_at, text_at
from webhook.builds.snippets import Snippet
from webhook.builds.sources import CHART_FILE, SourceFiles, is_chart, names_in, path_in
from webhook.errors import InputError
from webhook.kube.decoding import value_at
from webhook.kube.edit import Edit
from webhook.manifests.objects import Position
from webhook.manifests.parser import MAX_BYTES
from webhook.manifests.reader import Document, first_document, read_documents
from webhook.text import FieldPath

VALUES_FILE = "values.yaml"
DEPENDENCY_FILES = (CHART_FILE, "requirements.yaml")


class Release(Struct, frozen=True):
    """What `helm install` would be told, besides the chart."""

    values_files: tuple[str, ...]
    name: str = ""
    namespace: str = ""
    inline_values: tuple[Snippet, ...] = ()
    flags: tuple[str, ...] = ()
    uses_defaults: bool = True


class ChartFiles(Struct):
    """A chart or one of its subcharts."""

    metadata: dict[str, Any]
    defaults: list[Document]
    folder: str | None
    """None if it is packaged."""
    subcharts: list["ChartFiles"]

    def by_key(self, key: FieldPath = ()) -> Iterator[tuple[FieldPath, "ChartFiles"]]:
        """Its subcharts, then itself. Values are under a subchart's name, or else each alias."""
        listed = list_at(self.metadata, "dependencies")
        for subchart in self.subcharts:
            name = text_at(subchart.metadata, "name")
            aliases = [text_at(d, "alias") for d in listed if text_at(d, "name") == name]
            for alias in aliases or [name]:
                yield from subchart.by_key((*key, alias or name))
        yield key, self


class _ValuesFile(NamedTuple):
    prefix: FieldPath
    """The key that its values are merged under. Only a subchart's defaults have one."""
    snippet: Snippet
    is_on_disk: bool = True
    is_default: bool = False


class ChartValues:
    def __init__(self, folder: str, release: Release, sources: SourceFiles) -> None:
        self.charts = dict(_read_folder(folder, sources).by_key())
        """By the key that their values are under. A subchart comes before its parent."""
        self._files = [
            _ValuesFile(key, Snippet.of(document), bool(chart.folder), is_default=True)
            for key, chart in self.charts.items()
            for document in chart.defaults
            if key or release.uses_defaults
        ]
        documents = [each for file in release.values_files for each in _documents(file, sources)]
        given = *map(Snippet.of, documents), *release.inline_values
        self._files += [_ValuesFile((), each) for each in given]
        self.target = self._files[-1].snippet
        """The values that override all others, which are the ones to edit."""
        self.has_only_defaults = self._files[-1].is_default

    @cached_property
    def merged(self) -> dict[str, Any]:
        return _merge(self._files)

    @cached_property
    def inherited(self) -> dict[str, Any]:
        """What the values would be without `target`."""
        return _merge(self._files[:-1])

    @cached_property
    def given(self) -> dict[str, Any]:
        """What the values would be without those of the charts."""
        return _merge([file for file in self._files if not file.is_default])

    def position(self, key: FieldPath, without: Sequence[FieldPath] = ()) -> Position | None:
        """Where the key is last written on disk, leaving out the values of some subcharts."""
        for precedence, file in reversed(list(enumerate(self._files, 1))):
            if any(file.prefix[: len(each)] == each for each in without):
                continue
            path = key[len(file.prefix) :]
            if path and key[: len(file.prefix)] == file.prefix and file.is_on_disk:
                holder = mapping_at(file.snippet.value, *path[:-1])
                is_ignored = file.is_default and holder.get(str(path[-1])) is None
                if path[-1] in holder and not (is_ignored and value_at(self.merged, key)):
                    return file.snippet.position(path, precedence)
        return None


def _documents(path: str, sources: SourceFiles) -> list[Document]:
    """Helm 4 merges all the documents of a file, in order."""
    return sources.documents(path) or [sources.first_document(path)]


def _merge(files: Sequence[_ValuesFile]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for file in files:
        values = mapping_at(file.snippet.value)
        for key in reversed(file.prefix):
            values = {str(key): values}
        subcharts = {each.prefix[0] for each in files if each.prefix} if file.is_default else ()
        # In Helm 4, a null in a chart's own values leaves a subchart's value as it is.
        merged |= {
            key: _overridden(merged.get(key), value, ignores_null=key in subcharts)
            for key, value in values.items()
        }
    return merged


def metadata_of(folder: str, sources: SourceFiles) -> dict[str, Any]:
    written = mapping_at(sources.first_document(os.path.join(folder, CHART_FILE)).value)
    return written | {"dependencies": dependencies(folder, sources)}


def dependencies(folder: str, sources: SourceFiles, *, locked: bool = False) -> list[Any]:
    """A chart with `apiVersion: v1` lists them in requirements.yaml."""
    names = ("Chart.lock", "requirements.lock") if locked else DEPENDENCY_FILES
    documents = (sources.first_document(os.path.join(folder, name)) for name in names)
    lists = (list_at(each.value, "dependencies") for each in documents)
    return [mapping_at(each) for each in next(filter(None, lists), [])]


def local_dependencies(folder: str, sources: SourceFiles) -> dict[str, str]:
    """The folder of each `file://` dependency, by its name."""
    found = {}
    for each in dependencies(folder, sources):
        name = text_at(each, "name")
        scheme, _, path = text_at(each, "repository").partition("://")
        other = os.path.realpath(path_in(folder, path))
        if scheme == "file" and is_chart(other) and re.fullmatch(r"\w[\w.-]*", name):
            found[name] = other
    return found


def overrides(old: Any, new: Any, path: FieldPath = ()) -> Iterator[Edit]:
    """What a values file must say to turn `old` into `new`. Helm replaces a list as a whole."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from overrides(old.get(key), new.get(key), (*path, key))
    elif old != new:
        yield Edit(path, new)


def _overridden(old: Any, new: Any, *, ignores_null: bool) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        merge = partial(_overridden, ignores_null=ignores_null)
        return old | {key: merge(old.get(key), value) for key, value in new.items()}
    return old if new is None and ignores_null else new


def _read_folder(folder: str, sources: SourceFiles, above: tuple[str, ...] = ()) -> ChartFiles:
    subcharts, parent, above = [], os.path.join(folder, "charts"), (*above, folder)
    for name in names_in(parent) if os.path.isdir(parent) else ():
        path = os.path.join(parent, name)
        if is_chart(path):
            subcharts.append(_read_folder(path, sources, above))
        elif name.endswith(".tgz"):
            subcharts += _read_package(sources.read(path))
    local = local_dependencies(folder, sources)
    subcharts = [each for each in subcharts if text_at(each.metadata, "name") not in local]
    subcharts += [
        _read_folder(each, sources, above) for each in local.values() if each not in above
    ]
    defaults = _documents(os.path.join(folder, VALUES_FILE), sources)
    return ChartFiles(metadata_of(folder, sources), defaults, folder, subcharts)


def _read_package(data: bytes) -> list[ChartFiles]:
    """The chart in an archive, if it can be read. Nothing is unpacked to disk."""
    files = {}
    with suppress(tarfile.TarError, OSError, EOFError, zlib.error, InputError):
        with tarfile.open(fileobj=BytesIO(data)) as archive:
            for member in archive:
                is_needed = member.name.endswith((CHART_FILE, VALUES_FILE, ".tgz"))
                if is_needed and member.isfile() and member.size <= MAX_BYTES:
                    file = archive.extractfile(member)
                    files[posixpath.normpath(member.name)] = file.read() if file else b""
        return _packaged_charts(files, "")
    return []


def _packaged_charts(files: dict[str, bytes], parent: str) -> list[ChartFiles]:
    charts = []
    for path, data in files.items():
        folder, name = posixpath.split(path)
        if folder == parent and name.endswith(".tgz"):
            charts += _read_package(data)
        elif folder and name == CHART_FILE and posixpath.dirname(folder) == parent:
            metadata = mapping_at(first_document(data, path).value)
            defaults = read_documents(files.get(f"{folder}/{VALUES_FILE}", b""), path)
            subcharts = _packaged_charts(files, f"{folder}/charts")
            charts.append(ChartFiles(metadata, defaults, None, subcharts))
    return charts
