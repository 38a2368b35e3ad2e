"""Sorts the files under some paths into those that feed a build and those that stand alone."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from webhook.builds.build import Build, Rendering
from webhook.builds.fields import leaves, mapping_at, text_at
from webhook.builds.helm.chart import Chart, Release
from webhook.builds.helm.values import VALUES_FILE
from webhook.builds.kustomize.kustomization import (
    Kustomization,
    Kustomizations,
    Repository,
    outermost,
)
from webhook.builds.kustomize.overlay import Overlay
from webhook.builds.programs import in_parallel
from webhook.builds.sources import (
    CHART_FILE,
    KUSTOMIZATION_FILES,
    SourceFiles,
    folders_above,
    in_real_folder,
    is_chart,
    is_within,
    kustomization_in,
)
from webhook.errors import InputError
from webhook.manifests.parser import ParseCache
from webhook.text import printable

_CHART_FOLDERS = ("templates", "charts", "crds", "files")


class Discovery:
    def __init__(self, files_by_path: Mapping[str, Sequence[str]], release: Release) -> None:
        """`files_by_path` has each path that the user gave, with the files found in it."""
        self.sources = SourceFiles(relative_names=not all(map(os.path.isabs, files_by_path)))
        self.notes: list[str] = []
        self.claimed: set[str] = set()
        """The files that belong to a build, and so must not be checked as plain manifests."""
        self._release = release
        self._paths = {os.path.realpath(path) for path in files_by_path}
        self._kustomizations = Kustomizations(self.sources)
        self._repository = Repository(sorted(self._paths), self._kustomizations)
        self._builds: dict[object, Build] = {}
        self._charts: list[Build] = []

        self._selected = self._kustomizations_in_folders(files_by_path)
        used = {file for each in self._selected for file in each.real_files}
        for file in (file for files in files_by_path.values() for file in files):
            if os.path.realpath(file) in used or self._claim(in_real_folder(file)):
                self.claimed.add(file)
        overlays = [self._overlay(each) for each in outermost(self._selected)]
        self.builds = [*overlays, *dict.fromkeys(self._charts)]
        self.has_charts = bool(self._charts)

    def render(self, progress: Callable[[], None]) -> Iterator[Rendering | InputError]:
        cache = ParseCache()  # Overlays repeat much of their base, such as large CRDs.
        for rendering in in_parallel(Build.try_render, self.builds):
            if isinstance(rendering, Rendering):
                rendering.cache = cache
            yield rendering
            progress()

    def may_edit(self, name: str) -> bool:
        """Whether a file is within the paths given. Naming a kustomization gives its folder."""
        path = os.path.realpath(name)
        return any(
            is_within(path, os.path.dirname(each) if _is_kustomization(each) else each)
            for each in self._paths
        )

    def builds_reading(self, name: str) -> list[Build]:
        """Every build that an edit to a file would reach, in this run or elsewhere."""
        path = os.path.realpath(name)
        builds = [self._overlay(each) for each in self._repository.overlays_using(path)]
        builds += [build for build in self.builds if path in build.real_files]
        # An overlay that another builds on may be deployed too, as prod is under prod-eu.
        guessed = [
            self._overlay(each)
            for each in self._repository.users_of(path)
            if each.has_patches and not each.is_component and path not in each.own_real_files
        ]
        if os.path.basename(path) == VALUES_FILE and is_chart(folder := os.path.dirname(path)):
            builds += [self._chart(each) for each in _charts_above(path)[1:]]
            beside = sorted(os.path.join(folder, each) for each in os.listdir(folder))
            guessed += [self._chart(folder, each) for each in beside if self._is_other_values(each)]
        for build in guessed:
            build.is_optional = build not in builds
        return list(dict.fromkeys(builds + guessed))

    def _kustomizations_in_folders(
        self, files_by_path: Mapping[str, Sequence[str]]
    ) -> list[Kustomization]:
        files = [file for path, files in files_by_path.items() for file in files if file != path]
        folders = [os.path.dirname(file) or "." for file in files if _is_kustomization(file)]
        # In a chart's templates, a file of that name is most likely a Flux Kustomization.
        folders = [each for each in folders if not _is_template(os.path.realpath(each))]
        found = map(self._kustomizations.get, folders)
        return [each for each in found if each and not each.is_component]

    def _claim(self, path: str) -> bool:
        """Adds the builds that a file feeds. False if it should be checked as it is."""
        if not os.path.isfile(path):
            return False
        real = os.path.realpath(path)
        if not _is_template(path) and self._repository.users_of(real):
            overlays = self._repository.overlays_using(real)
            self._selected += overlays
            if not overlays and (real in self._paths or _is_kustomization(path)):
                self._note(path, "no kustomization uses this component")
            return True
        if self._claim_for_chart(path):
            return True
        above = next(filter(None, map(self._kustomizations.get, folders_above(path))), None)
        # If the kustomization is unreadable, any file below it may be one of its patches.
        if above and not above.fields:
            self._selected.append(above)
            return True
        if above and self._looks_like_patch(path):
            self._note(path, "it looks like a patch, but no kustomization uses it")
            return True
        return False

    def _claim_for_chart(self, path: str) -> bool:
        """As `_claim`, for a file that may be in a chart's folder."""
        charts = _charts_above(path)
        if not charts:
            return False
        # A subchart is rendered as part of its parent, unless it alone was asked for.
        asked = [each for each in charts if each in self._paths]
        folder = (asked or charts)[-1]
        in_chart_folder = os.path.relpath(path, folder).split(os.sep)[0] in _CHART_FOLDERS
        if not in_chart_folder and self._is_manifest(path):
            return False
        is_named = os.path.realpath(path) in self._paths
        metadata = self.sources.first_document(os.path.join(folder, CHART_FILE))
        if text_at(metadata.value, "type") == "library":
            self._note(folder, "a library chart deploys nothing by itself")
        elif is_named and not in_chart_folder and self._is_other_values(path):
            self._charts.append(self._chart(folder, path))
        else:
            self._charts.append(self._chart(folder))
        return True

    def _is_other_values(self, path: str) -> bool:
        """Such as values-prod.yaml or values/prod.yaml, if --values does not name it already."""
        folder, name = os.path.split(path)
        if is_chart(folder):
            is_named_like_values = "values" in name and name != VALUES_FILE
        else:
            is_named_like_values = "values" in name or "values" in os.path.basename(folder)
        return (
            is_named_like_values
            and name.endswith((".yaml", ".yml"))
            and path not in map(os.path.realpath, self._release.values_files)
        )

    def _is_manifest(self, path: str) -> bool:
        if os.path.basename(path) in (CHART_FILE, VALUES_FILE):
            return False
        if b"apiVersion" not in (data := self.sources.read(path)) or b"{{" in data:
            return False
        fields = mapping_at(self.sources.first_document(path).value)
        return fields.keys() >= {"apiVersion", "kind", "metadata"}

    def _looks_like_patch(self, path: str) -> bool:
        """Whether it has a workload with no containers, or with a container that has no image."""
        for document in self.sources.documents(path):
            paths = [each for each, _ in leaves(mapping_at(document.value, "spec"))]
            containers = {p[: p.index("containers") + 2] for p in paths if "containers" in p}
            has_images = bool(containers) and all((*each, "image") in paths for each in containers)
            is_workload = text_at(document.value, "apiVersion").startswith(("apps/", "batch/"))
            if is_workload and not has_images:
                return True
        return False

    def _overlay(self, kustomization: Kustomization) -> Build:
        name = self.sources.name(kustomization.folder)
        return self._builds.setdefault(kustomization, Overlay(kustomization, name))

    def _chart(self, folder: str, more_values: str | None = None) -> Build:
        name, release = self.sources.name(folder), self._release
        if kustomization_in(folder):  # The overlay there already has the folder's name.
            name = os.path.join(name, CHART_FILE)
        if more_values:
            name = f"{name} with {os.path.relpath(more_values, folder)}"
            release = replace(release, values_files=(*release.values_files, more_values))
        chart = Chart(folder, name, release, self.sources)
        return self._builds.setdefault((folder, more_values), chart)

    def _note(self, path: str, cause: str) -> None:
        note = f"{printable(self.sources.name(path))}: not checked: {cause}"
        if note not in self.notes:
            self.notes.append(note)


def _is_kustomization(path: str) -> bool:
    return os.path.basename(path) in KUSTOMIZATION_FILES


def _is_template(path: str) -> bool:
    return any(is_within(path, os.path.join(each, "templates")) for each in _charts_above(path))


def _charts_above(path: str) -> list[str]:
    """The chart that holds a file, then its parent chart, and so on outwards."""
    charts: list[str] = []
    for folder in filter(is_chart, folders_above(path)):
        if not charts or os.path.dirname(charts[-1]) == os.path.join(folder, "charts"):
            charts.append(folder)
    return charts
