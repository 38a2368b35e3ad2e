"""Every overlay and chart in the repository, whether or not it is in the paths given."""

import os
import re
from collections.abc import Iterator
from functools import cache, cached_property
from glob import glob
from itertools import chain
from typing import Any

from msgspec.structs import replace

from webhook.builds.build import Build
from webhook.builds.fields import text_at
from webhook.builds.helm.chart import Chart, is_beside_chart
from webhook.builds.helm.values import VALUES_FILE, Release, metadata_of
from webhook.builds.kustomize.kustomization import Kustomization, Kustomizations, standalone
from webhook.builds.kustomize.overlay import Overlay
from webhook.builds.nearby import project_of, sources_near
from webhook.builds.repository import CONFIG_FILE, BuildEntry, Repository
from webhook.builds.snippets import Snippet
from webhook.builds.sources import (
    CHART_FILE,
    KUSTOMIZATION_FILES,
    SourceFiles,
    folders_above,
    for_os,
    is_build,
    is_chart,
    is_helmfile,
    is_kustomization,
    is_source,
    is_within,
    kustomization_in,
    looks_like_manifest,
    mentions_deployer,
    names_in,
    sets_resources,
)
from webhook.errors import InputError
from webhook.text import quoted

RESIZES = rb"\b(requests|limits)\b"
_UNFOLLOWED_KINDS = rb"(?m)^kind: (Application|Resource)Set|sourceRef:\s+kind: ExternalArtifact"


class Catalog:
    def __init__(self, repository: Repository, sources: SourceFiles, release: Release) -> None:
        """`release` has the name and the namespace for charts that are given no other."""
        self.repository = repository
        self.sources = sources
        self.kustomizations = Kustomizations(sources)
        self.values_files = cache(self._values_files)
        self.unfollowed_deployer = cache(self._unfollowed_deployer)
        self.chart = cache(self._guessed_chart)
        self.only_object = cache(self._only_object)
        self._release = release
        tops = {repository.top_of(path) or project_of(path) for path in repository.paths}
        self._tops = [top for top in tops if not any(is_within(top, t) for t in tops - {top})]
        # A path that is named is searched even if Git ignores it.
        given = {next(filter(is_build, (p, *folders_above(p))), p) for p in repository.paths}
        starts = sorted({*self._tops, *filter(repository.is_within_ignored, given)})
        found = [file for start in starts for file in repository.files_in(start)]
        loose = (f for f in given | tops if kustomization_in(f) and not repository.top_of(f))
        self._nearby = sorted({file for each in loose for file in sources_near(each)} - {*found})
        found += filter(self._builds_on_paths, self._nearby)
        self.files = [file for file in found if is_source(file) and os.path.isfile(file)]

    def top_of(self, folder: str) -> str:
        nearby = (top for top in self._tops if is_within(folder, top))
        return self.repository.top_of(folder) or next(nearby, folder)

    @cached_property
    def builds(self) -> list[Build]:
        """Those in `.plimsoll.yaml`, and the rest as they are with no deployer."""
        paths, is_excluded = self.repository.paths, self.repository.is_excluded
        every = self._all_kustomizations
        named = {*self.configured_overlays, *(each for each in every if each.folder in paths)}
        # A base that only an excluded overlay includes is still to be checked.
        kept = standalone([each for each in every if not is_excluded(each.file)], named)
        overlays = map(self._overlay, dict.fromkeys(kept + standalone(every, named)))
        configured = list(self._configured_charts())
        charts = (
            self.chart(folder, values)
            for folder in self.chart_folders
            for values in (None, *self.values_files(folder))
        )
        found = (chart for chart in charts if not any(c.replaces(chart) for c in configured))
        return [*overlays, *configured, *found]

    @cached_property
    def chart_folders(self) -> list[str]:
        """A subchart is rendered as part of its parent, unless it alone is named."""
        folders = [os.path.dirname(f) for f in self.files if os.path.basename(f) == CHART_FILE]
        return [
            folder
            for folder in folders
            if (charts_above(f"{folder}/")[-1] == folder or folder in self.repository.paths)
            and not self.is_library(folder)
        ]

    def _configured_charts(self) -> Iterator[Build]:
        for entry in (each for each in self.repository.config.builds if each.chart):
            folder, *files = (self.repository.in_config(p) for p in (entry.chart, *entry.values))
            if not is_chart(folder) and self.repository.is_current:
                raise InputError(f"there is no chart at {quoted(entry.chart)}", CONFIG_FILE)
            release = Release(tuple(files), entry.release, entry.namespace)
            chart = self.new_chart(os.path.realpath(folder), release)
            chart.name += f" with {', '.join(entry.values)}" if files else ""
            yield chart

    @cached_property
    def configured_overlays(self) -> dict[Kustomization, BuildEntry]:
        entries: dict[Kustomization, BuildEntry] = {}
        for entry in (each for each in self.repository.config.builds if each.overlay):
            top = self.repository.config_folder
            folders = glob(for_os(entry.overlay), root_dir=top, recursive=True)
            paths = (os.path.join(top, folder) for folder in folders)
            found = list(filter(None, map(self.kustomizations.get, paths)))
            if not found and self.repository.is_current:
                raise InputError(f"there is no overlay at {quoted(entry.overlay)}", CONFIG_FILE)
            entries |= dict.fromkeys(found, entry)
        return entries

    def users_of(self, real_file: str) -> list[Kustomization]:
        """Every kustomization that reads a file, including bases and components."""
        return self._users.get(real_file, [])

    def is_excluded(self, build: Build) -> bool:
        paths = (path for each in build.chain for path in (each.folder, *each.entry_files))
        return any(map(self.repository.is_excluded, paths))

    def is_library(self, folder: str) -> bool:
        return metadata_of(folder, self.sources).get("type") == "library"

    def charts_named(self, name: str) -> Iterator[str]:
        for folder in self.chart_folders:
            own = text_at(metadata_of(folder, self.sources), "name")
            if name == own or for_os(name) == os.path.basename(folder):
                yield folder

    def _values_files(self, folder: str) -> list[str]:
        """Such as values-prod.yaml, values/prod.yaml, or any other that sets resources."""
        return [
            file
            for file in self.files
            if is_beside_chart(file, folder)
            and not looks_like_manifest(data := self.sources.read(file))
            and ("values" in os.path.relpath(file, folder) or sets_resources(data))
            and charts_above(file)[0] == folder
            and not (self.users_of(file) or is_helmfile(file, data))
        ]

    def entries(self, folder: str, *, is_recursive: bool, with_overlays: bool = False) -> list[str]:
        """The manifests in a folder. `with_overlays`, a kustomization stands for its folder."""
        found: list[str] = []
        for name in names_in(folder):
            path = os.path.join(folder, name)
            is_left_out = self.repository.is_ignored(path) or self.repository.is_excluded(path)
            if is_left_out or name.startswith("."):
                continue
            is_folder = os.path.isdir(path) and not os.path.islink(path)
            is_data = name.endswith((".yaml", ".yml", ".json"))
            if with_overlays and kustomization_in(path):
                found.append(path)
            elif is_recursive and is_folder and not is_chart(path):
                found += self.entries(path, is_recursive=True, with_overlays=with_overlays)
            elif is_data and looks_like_manifest(self.sources.read(path)):
                found.append(path)
        return found

    def deployed_overlay(self, folder: str, deployer: Snippet, added: dict[str, Any]) -> Overlay:
        file = kustomization_in(folder) or os.path.join(folder, KUSTOMIZATION_FILES[0])
        return self._overlay(Kustomization(file, self.kustomizations, deployer, added))

    def new_chart(self, folder: str, release: Release) -> Chart:
        files = release.values_files
        if files[:1] == (os.path.join(folder, VALUES_FILE),):
            files = files[1:]  # It is read anyway.
        release = replace(
            release,
            values_files=tuple(map(os.path.abspath, files)),
            name=release.name or self._release.name,
            namespace=release.namespace or self._release.namespace,
            uses_defaults=release.uses_defaults or not files,
        )
        return Chart(folder, release, self.sources)

    def _guessed_chart(self, folder: str, more_values: str | None) -> Chart:
        chart = self.new_chart(folder, Release((more_values,) if more_values else ()))
        if more_values:
            chart.name += f" with {os.path.relpath(more_values, folder)}"
        chart.is_optional = bool(more_values or self.values_files(folder))
        chart.may_lack_values = not chart.is_optional
        return chart

    def _overlay(self, kustomization: Kustomization) -> Overlay:
        overlay = Overlay(kustomization, self.sources)
        own = self.kustomizations.get(kustomization.folder)
        if own and (entry := self.configured_overlays.get(own)):
            overlay.namespace = entry.namespace
            overlay.flags = ["--enable-helm"] if entry.helm_charts else []
            if entry.load_restrictor:
                overlay.flags.append(f"--load-restrictor={entry.load_restrictor}")
        return overlay

    def _unfollowed_deployer(self, folder: str) -> str | None:
        """A file that seems to deploy the folder, with resources that we cannot work out."""
        names = ["", *folder.split(os.sep)][-3:]
        above, parent, own = (re.escape(os.fsencode(name)) for name in names)
        mention = rb"""/%s(?![\w.-])|\b%s/[*{<$]|(\b%s/|["'])\*/\*(?!\.)""" % (own, parent, above)
        found = (file for file in self._unfollowed if re.search(mention, self.sources.read(file)))
        return next(chain(found, (f for f in self._nearby if self._resizes(f, folder))), None)

    def _resizes(self, file: str, folder: str) -> bool:
        """For a file that may be unrelated, and so must give a whole path that leads there."""
        data = self.sources.read(file)
        if not (is_helmfile(file, data) or (mentions_deployer(data) and re.search(RESIZES, data))):
            return False
        path = os.fsencode(os.path.relpath(folder, os.path.commonpath([file, folder])))
        return bool(re.search(rb"(?<![\w.-])%s(?![\w.-])" % re.escape(path), data))

    @cached_property
    def _unfollowed(self) -> list[str]:
        return [
            file
            for file in self.files
            if is_helmfile(file, data := self.sources.read(file))
            or (re.search(_UNFOLLOWED_KINDS, data) and re.search(RESIZES, data))
        ]

    def _only_object(self, kind: str, name: str) -> Any:
        """None if the repository has no such object, or several that differ."""
        values = [
            document.value
            for file in self.files
            if kind.encode() in (data := self.sources.read(file)) and name.encode() in data
            for document in self.sources.documents(file)
            if text_at(document.value, "kind") == kind
            and text_at(document.value, "metadata", "name") == name
        ]
        return values[0] if values and all(each == values[0] for each in values) else None

    @cached_property
    def _all_kustomizations(self) -> list[Kustomization]:
        folders = map(os.path.dirname, filter(is_kustomization, self.files))
        # In a chart's templates, a file of that name is most likely a Flux Kustomization.
        found = (self.kustomizations.get(each) for each in folders if not _is_template(each))
        return list(filter(None, found))

    @cached_property
    def _users(self) -> dict[str, list[Kustomization]]:
        users: dict[str, list[Kustomization]] = {}
        for each in self._all_kustomizations:
            for file in set(map(self.sources.real, each.files)):
                users.setdefault(file, []).append(each)
        return users

    def _builds_on_paths(self, file: str) -> bool:
        own = is_kustomization(file) and self.kustomizations.get(os.path.dirname(file))
        read = map(self.sources.real, own.files if own else ())
        return any(is_within(each, top) for each in read for top in self._tops)


def _is_template(path: str) -> bool:
    return any(is_within(path, os.path.join(each, "templates")) for each in charts_above(path))


def charts_above(path: str) -> list[str]:
    """The chart that holds a file, then its parent chart, and so on outwards."""
    charts: list[str] = []
    for folder in filter(is_chart, folders_above(path)):
        if not charts or os.path.dirname(charts[-1]) == os.path.join(folder, "charts"):
            charts.append(folder)
    return charts
