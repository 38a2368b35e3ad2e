"""Renders a chart with the user's own helm, and finds the line that set a rendered field."""

import os
import re
import shutil
from collections.abc import Collection, Sequence
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from webhook.builds import programs
from webhook.builds.build import Build, NeedsSetupError, Relocate, Rendering
from webhook.builds.fields import is_request_or_limit
from webhook.builds.helm import templates
from webhook.builds.helm.edits import plan_chart_edits
from webhook.builds.helm.markers import ChartKeys, RenderedField, find_keys
from webhook.builds.helm.values import VALUES_FILE, ChartValues, Release, local_dependencies
from webhook.builds.repository import CONFIG_FILE
from webhook.builds.sources import (
    CHART_FILE,
    SourceFiles,
    files_under,
    for_os,
    is_source,
    is_within,
    kustomization_in,
    names_in,
    path_in,
)
from webhook.errors import InputError
from webhook.kube.decoding import value_at
from webhook.manifests.objects import Object, Position, SourceLocation
from webhook.manifests.reader import Document, as_utf8
from webhook.text import FieldPath

_READ_BY_HELM = (
    *("templates", "charts", "crds", "files"),
    *(CHART_FILE, VALUES_FILE, "requirements.yaml", "values.schema.json"),
)
_LACKS_VALUES = r"<\$?\.Values\.\S+>: nil pointer|execution error at"
"""What helm says of a key that is not there, and of `required` and `fail`."""


class Chart(Build):
    plan = staticmethod(plan_chart_edits)

    def __init__(self, folder: str, release: Release, sources: SourceFiles) -> None:
        super().__init__(folder, sources, [os.path.join(folder, CHART_FILE), *release.values_files])
        if kustomization_in(folder):  # The overlay there already has the folder's name.
            self.name = os.path.join(self.name, CHART_FILE)
        self.release = release
        self.namespace = release.namespace
        self.may_lack_values = False
        """True if it is rendered with its defaults only because no other values are known."""

    @cached_property
    def files(self) -> set[str]:
        folders = [self.folder, *(each for _, each in self._dependencies)]
        return set(self.release.values_files).union(*map(files_under, folders))

    @cached_property
    def real_files(self) -> set[str]:
        unused = {file for file in self.files if is_beside_chart(file, self.folder)}
        return set(map(self.sources.real, self.files - unused)) | self.entry_files

    @cached_property
    def values(self) -> ChartValues:
        return ChartValues(self.folder, self.release, self.sources)

    @cached_property
    def _dependencies(self) -> list[tuple[str, str]]:
        """Each `file://` dependency at any depth: its place among the subcharts, and its folder."""
        found = [("", self.folder)]
        for place, folder in found:
            for name, other in local_dependencies(folder, self.sources).items():
                if for_os(name) not in place.split(os.sep)[1::2]:  # Or else it is a cycle.
                    found.append((path_in(place, f"charts/{name}"), other))
        return found[1:]

    def render(self, relocate: Relocate = str) -> Rendering:
        if not shutil.which("helm"):
            raise InputError("helm is not on PATH; install it to render this chart")
        try:
            return self.template(relocate)
        except InputError as error:
            if error.file:  # It is about a folder, and not from helm.
                raise InputError(str(error)) from error
            if "missing in charts/" in error.cause:
                cause = "the chart's dependencies are missing; run `helm dependency build` on it"
                raise NeedsSetupError(cause) from error
            remedy = "correct the chart, or give the values that it needs with --values"
            lacks_values = self.may_lack_values and re.search(_LACKS_VALUES, error.cause)
            kind = NeedsSetupError if lacks_values else type(error)
            raise kind(f"{error.cause}; {remedy} or in {CONFIG_FILE}") from error

    def template(
        self, relocate: Relocate, flags: Sequence[str] = (), stdin: bytes = b""
    ) -> Rendering:
        with TemporaryDirectory(prefix="plimsoll-") as scratch:
            files = [relocate(file) for file in self.release.values_files]
            for index, values in enumerate(self.release.inline_values):
                files.append(os.path.join(scratch, f"{index}.json"))
                Path(files[-1]).write_bytes(msgspec.json.encode(values.value or {}))
            # helm reads --values as CSV, so the quotes keep a comma in a path from splitting it.
            quoted = ['"{}"'.format(file.replace('"', '""')) for file in files]
            command = [
                *("helm", "template", for_os(f"--namespace={self.release.namespace}")),
                *(f"--values={file}" for file in quoted),
                *map(for_os, self.release.flags),
                *flags,
                *("--", for_os(self.release.name), self._assembled(relocate, scratch)),
            ]
            return RenderedChart(self, programs.run(command, stdin))

    def _assembled(self, relocate: Relocate, scratch: str) -> str:
        """The chart with its `file://` dependencies as they are now, not as last packaged."""
        if self.release.uses_defaults and not self._dependencies:
            return relocate(self.folder)
        for place, folder in [("", self.folder), *self._dependencies]:
            target = Path(scratch, "chart", place)
            for stale in [target, *target.parent.glob(f"{target.name}-[0-9v]*.tgz")]:
                stale.unlink(missing_ok=True)
            (target / "charts").mkdir(parents=True)
            source = Path(relocate(folder))
            for entry in [
                *(source / name for name in names_in(str(source))),
                *source.glob("charts/*"),
            ]:
                if entry != source / "charts":
                    (target / entry.relative_to(source)).symlink_to(entry)
        if not self.release.uses_defaults:
            Path(scratch, "chart", VALUES_FILE).unlink(missing_ok=True)
        return os.path.join(scratch, "chart")


def is_beside_chart(path: str, folder: str) -> bool:
    """Whether it is a YAML file in the chart's folder that helm does not read by itself."""
    first = path.removeprefix(folder + os.sep).split(os.sep)[0]
    return is_within(path, folder) and first not in _READ_BY_HELM and is_source(path)


class RenderedChart(Rendering):
    def __init__(self, chart: Chart, output: bytes) -> None:
        super().__init__(chart, {chart.name: output})
        self._chart = chart
        self._keys: ChartKeys | None = None

    @property
    def values(self) -> ChartValues:
        return self._chart.values

    def prepare(self) -> None:
        if self._keys is None:
            self._keys = find_keys(self, self.values, partial(self._chart.template, str))

    @property
    def keys(self) -> ChartKeys:
        self.prepare()
        return self._keys or ChartKeys()

    def locate(self, place: SourceLocation, field: FieldPath) -> Position:
        found = self.objects[place]
        in_values = self._in_values(found, field) if field else None
        return in_values or self.in_template(found, field)

    def in_template(self, found: Object, field: FieldPath) -> Position:
        name = templates.template_of(found.place.document) or ""
        rest = name.partition("/templates/")[2]
        chart = self.values.charts.get(templates.subchart_of(found.place.document))
        sources = self.build.sources
        if rest and chart and chart.folder:
            path = path_in(chart.folder, f"templates/{rest}")
            template = Document(sources.name(path), as_utf8(sources.read(path)))
            return templates.locate_in_template(template, found.place, field)
        path = path_in(self.build.folder, name.partition("/")[2])
        return templates.locate_in_output(sources.name(path), found.place, field)

    def may_depend_on(
        self, subcharts: Collection[tuple[str | None, str]], place: SourceLocation, field: FieldPath
    ) -> bool:
        """Whether any of these may have chosen an amount. Each is its parent's folder and its name.

        It cannot if the object is another chart's, or if another chart's values set the amount.
        """
        charts, own = self.values.charts, templates.subchart_of(place.document)
        suspects = [
            key
            for key, chart in charts.items()
            if key and (charts[key[:-1]].folder, chart.metadata.get("name")) in subcharts
        ]
        if not any(
            own[: len(k)] == k or charts[k].metadata.get("type") == "library" for k in suspects
        ):
            return False
        key = self.keys.now.get(RenderedField(place, field))
        return not (key and self.values.position(key.path, without=suspects))

    def _in_values(self, found: Object, field: FieldPath) -> Position | None:
        key = self.keys.now.get(RenderedField(found.place, field))
        if key and (position := self.values.position(key.path)):
            return position
        end = field.index("resources") + 1 if "resources" in field else 0
        block = self._blocks.get(RenderedField(found.place, field[:end]))
        is_set = is_request_or_limit(field) and value_at(found.value, field) is not None
        if block is None or (is_set and not key):
            return None
        # In Bitnami's charts, a preset stands in for resources that are empty.
        preset = (*block[:-1], f"{block[-1]}Preset")
        if is_set and value_at(self.values.merged, key.path if key else ()) is None:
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
