"""The values that a chart is rendered with, and the file that each is written in."""

import os
import posixpath
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from typing import Any, NamedTuple

from msgspec import Struct

from webhook.builds.fields import list_at, mapping_at, text_at
from webhook.builds.sources import CHART_FILE, SourceFiles, is_chart
from webhook.errors import InputError
from webhook.kube.edit import Edit
from webhook.manifests.objects import Position
from webhook.manifests.parser import MAX_BYTES
from webhook.manifests.reader import Document, first_document
from webhook.text import FieldPath

VALUES_FILE = "values.yaml"


class ChartFiles(Struct):
    """A chart or one of its subcharts."""

    metadata: dict[str, Any]
    defaults: Document
    folder: str | None
    """None if it is packaged."""
    subcharts: list["ChartFiles"]

    def subcharts_by_key(self) -> Iterator[tuple[str, "ChartFiles"]]:
        """Each subchart with the key of its values: its name, or else each of its aliases."""
        dependencies = list_at(self.metadata, "dependencies")
        for subchart in self.subcharts:
            name = text_at(subchart.metadata, "name")
            aliases = [text_at(d, "alias") for d in dependencies if text_at(d, "name") == name]
            yield from ((alias or name, subchart) for alias in aliases or [name])


class _ValuesFile(NamedTuple):
    prefix: FieldPath
    """The key that its values are merged under. Only a subchart's defaults have one."""
    document: Document
    is_on_disk: bool


class ChartValues:
    def __init__(self, folder: str, values_files: Sequence[str], sources: SourceFiles) -> None:
        self.sources = sources
        self.charts = dict(_with_subcharts(_read_folder(folder, sources), ()))
        """By the key that their values are under. A subchart comes before its parent."""
        self._files = [
            _ValuesFile(key, chart.defaults, is_on_disk=bool(chart.folder))
            for key, chart in self.charts.items()
        ]
        self._files += [
            _ValuesFile((), sources.first_document(file), is_on_disk=True) for file in values_files
        ]
        self.target = self._files[-1].document
        """The file that overrides all others, which is the one to edit."""

    @cached_property
    def merged(self) -> dict[str, Any]:
        return _merge(self._files)

    @cached_property
    def inherited(self) -> dict[str, Any]:
        """What the values would be without `target`."""
        return _merge(self._files[:-1])

    def position(self, key: FieldPath) -> Position | None:
        """Where the key is written, in the last file on disk that has it."""
        for precedence, (prefix, document, is_on_disk) in reversed(list(enumerate(self._files))):
            path = key[len(prefix) :]
            if path and key[: len(prefix)] == prefix:
                is_written = path[-1] in mapping_at(document.value, *path[:-1])
                if is_written and is_on_disk:
                    return Position(document, document.line(path), precedence + 1)
        return None


def _merge(files: Sequence[_ValuesFile]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for file in files:
        values = mapping_at(file.document.value)
        for key in reversed(file.prefix):
            values = {str(key): values}
        merged = _overridden(merged, values)
    return merged


def overrides(old: Any, new: Any, path: FieldPath = ()) -> Iterator[Edit]:
    """What a values file must say to turn `old` into `new`. Helm replaces a list as a whole."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from overrides(old.get(key), new.get(key), (*path, key))
    elif old != new:
        yield Edit(path, new)


def _overridden(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _overridden(old.get(key), value) for key, value in new.items()}
    return new


def _with_subcharts(chart: ChartFiles, key: FieldPath) -> Iterator[tuple[FieldPath, ChartFiles]]:
    for name, subchart in chart.subcharts_by_key():
        yield from _with_subcharts(subchart, (*key, name))
    yield key, chart


def _read_folder(folder: str, sources: SourceFiles) -> ChartFiles:
    subcharts, parent = [], os.path.join(folder, "charts")
    for name in sorted(os.listdir(parent)) if os.path.isdir(parent) else ():
        path = os.path.join(parent, name)
        if is_chart(path):
            subcharts.append(_read_folder(path, sources))
        elif name.endswith(".tgz"):
            subcharts += _read_package(sources.read(path))
    # A chart with `apiVersion: v1` lists its dependencies in requirements.yaml.
    requirements, metadata, defaults = (
        sources.first_document(os.path.join(folder, name))
        for name in ("requirements.yaml", CHART_FILE, VALUES_FILE)
    )
    described = mapping_at(requirements.value) | mapping_at(metadata.value)
    return ChartFiles(described, defaults, folder, subcharts)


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
            defaults = first_document(files.get(f"{folder}/{VALUES_FILE}", b""), path)
            subcharts = _packaged_charts(files, f"{folder}/charts")
            charts.append(ChartFiles(metadata, defaults, None, subcharts))
    return charts
