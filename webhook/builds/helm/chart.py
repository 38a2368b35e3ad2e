"""Renders a chart with the user's own helm, and finds the line that set a rendered field."""

import os
import shutil
from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct

from webhook.builds import programs
from webhook.builds.build import Build, Relocate, Rendering
from webhook.builds.fields import field_at, is_request_or_limit
from webhook.builds.helm import templates
from webhook.builds.helm.markers import ChartKeys, RenderedField, find_keys
from webhook.builds.helm.values import ChartValues
from webhook.builds.sources import SourceFiles
from webhook.errors import InputError
from webhook.manifests.objects import Object, Position, SourceLocation
from webhook.manifests.reader import Document, as_utf8
from webhook.text import FieldPath


class Release(Struct, frozen=True):
    """What `helm install` would be told, besides the chart."""

    values_files: tuple[str, ...]
    name: str
    namespace: str


class Chart(Build):
    def __init__(self, folder: str, name: str, release: Release, sources: SourceFiles) -> None:
        self.folder = folder
        self.name = name
        self.release = release
        self.sources = sources
        self._values_files = [os.path.abspath(file) for file in release.values_files]

    @cached_property
    def files(self) -> set[str]:
        found, seen = set(self._values_files), set()
        for folder, subfolders, names in os.walk(self.folder, followlinks=True):
            found.update(filter(os.path.isfile, (os.path.join(folder, name) for name in names)))
            real = os.path.realpath(folder)
            subfolders[:] = [] if real in seen else [name for name in subfolders if name != ".git"]
            seen.add(real)
        return found

    @cached_property
    def values(self) -> ChartValues:
        return ChartValues(self.folder, self._values_files, self.sources)

    def render(self, relocate: Relocate = str) -> Rendering:
        if not shutil.which("helm"):
            raise InputError("helm is not on PATH; install it to render this chart")
        try:
            return self.template(relocate)
        except InputError as error:
            if "missing in charts/" in error.cause:
                remedy = f"run `helm dependency build {self.sources.name(self.folder)}`"
            else:
                remedy = "correct the chart, or give the values that it needs with --values"
            raise type(error)(f"{error.cause}; {remedy}") from error

    def template(
        self, relocate: Relocate, flags: Sequence[str] = (), stdin: bytes = b""
    ) -> Rendering:
        # helm reads --values as CSV, so the quotes keep a comma in a path from splitting it.
        quoted = ['"{}"'.format(relocate(file).replace('"', '""')) for file in self._values_files]
        command = [
            *("helm", "template", f"--namespace={self.release.namespace}"),
            *(f"--values={file}" for file in quoted),
            *flags,
            *("--", self.release.name, relocate(self.folder)),
        ]
        return RenderedChart(self, programs.run(command, stdin))


class RenderedChart(Rendering):
    def __init__(self, chart: Chart, output: bytes) -> None:
        super().__init__(chart, output)
        self._chart = chart
        self._keys: ChartKeys | None = None
        self.failure: InputError | None = None
        """Why no key is known, if the chart could not be rendered with marker values."""

    @property
    def values(self) -> ChartValues:
        return self._chart.values

    def _render_with(self, values: bytes, flags: Sequence[str]) -> Rendering:
        """Render with one more values file, given as text, which overrides all others."""
        return self._chart.template(str, [*flags, "--values=-"], values)

    def prepare(self) -> None:
        if self._keys is None:
            try:
                self._keys = find_keys(self, self.values, self._render_with)
            except InputError as error:
                self._keys, self.failure = ChartKeys(), error

    @property
    def keys(self) -> ChartKeys:
        self.prepare()
        return self._keys or ChartKeys()

    def locate(self, place: SourceLocation, field: FieldPath) -> Position:
        found = self.objects[place]
        in_values = self._in_values(found, field) if field else None
        return in_values or self.in_template(found, field)

    def in_template(self, found: Object, field: FieldPath) -> Position:
        # Such as shop/charts/cache/templates/main.yaml, where cache may be an alias.
        name = templates.template_of(found.place.document) or ""
        charts, _, rest = name.partition("/templates/")
        subchart_names = tuple(charts.split("/")[2::2])
        chart = self.values.charts.get(subchart_names)
        sources = self.values.sources
        if rest and chart and chart.folder:
            path = os.path.join(chart.folder, "templates", rest)
            template = Document(sources.name(path), as_utf8(sources.read(path)))
            return templates.locate_in_template(template, found.place, field)
        path = os.path.join(self.values.charts[()].folder or "", name.partition("/")[2])
        return templates.locate_in_output(sources.name(path), found.place, field)

    def _in_values(self, found: Object, field: FieldPath) -> Position | None:
        key = self.keys.now.get(RenderedField(found.place, field))
        if key and (position := self.values.position(key.path)):
            return position
        end = field.index("resources") + 1 if "resources" in field else 0
        block = self._blocks.get(RenderedField(found.place, field[:end]))
        is_set = is_request_or_limit(field) and field_at(found.value, field) is not None
        if block is None or (is_set and not key):
            return None
        # In Bitnami's charts, a preset stands in for resources that are empty.
        preset = (*block[:-1], f"{block[-1]}Preset")
        if is_set and field_at(self.values.merged, key.path if key else ()) is None:
            return self.values.position(preset)
        return self.values.position((*block, *field[end:])) or self.values.position(block)

    @cached_property
    def _blocks(self) -> dict[RenderedField, FieldPath]:
        """For each container's `resources`, the key that it comes from as a whole."""
        return {
            RenderedField(place, field[:-2]): key.path[:-2]
            for (place, field), key in self.keys.now.items()
            if is_request_or_limit(field) and key.path[-2:] == field[-2:] and key.path[:-2]
        }
