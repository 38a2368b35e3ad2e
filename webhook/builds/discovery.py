"""Chooses the builds that some paths stand for, and finds those that an edit would reach."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from webhook.builds.build import Build, NeedsSetupError, Rendering
from webhook.builds.catalog import Catalog, charts_above
from webhook.builds.deployments import Deployments, identity
from webhook.builds.fields import leaves, mapping_at, resources_in, text_at
from webhook.builds.helm.chart import Chart, is_beside_chart
from webhook.builds.helm.values import Release
from webhook.builds.programs import in_parallel
from webhook.builds.repository import Repository
from webhook.builds.sources import (
    SourceFiles,
    folders_above,
    in_real_folder,
    is_kustomization,
    is_within,
    looks_like_manifest,
    sets_resources,
)
from webhook.errors import InputError
from webhook.manifests.objects import Object
from webhook.manifests.parser import ParseCache
from webhook.text import printable

_FETCHED = (".tgz", ".lock")
"""What `helm dependency build` writes, in CI too."""


class Discovery:
    def __init__(
        self, files_by_path: Mapping[str, Sequence[str]], repository: Repository, release: Release
    ) -> None:
        """`files_by_path` has each path that the user gave, with the files found in it."""
        self.sources = SourceFiles(relative_names=not all(map(os.path.isabs, files_by_path)))
        self.notes: list[str] = []
        self.unchecked: list[InputError] = []
        self._release = release
        self._repository = repository
        self._catalog = catalog = Catalog(repository, self.sources, release)
        files = {file: os.path.realpath(file) for each in files_by_path.values() for file in each}
        self._files = set(files.values())

        with_values = self._charts_with_values() if release.values_files else []
        self.uses_values = bool(with_values)
        self._deployments = Deployments(catalog, [*catalog.builds, *with_values])
        undeployed = [each for each in catalog.builds if not self._deployments.is_deployed(each)]
        # A values file that was found, and is given with --values too, is no second deployment.
        given = {b for b in undeployed for own in with_values if b.is_optional and own.replaces(b)}
        undeployed = [each for each in undeployed if each not in given]
        known = [*undeployed, *self._deployments.builds]
        self._everything = list({each: None for b in known + with_values for each in b.chain})
        self._partly_asked_for: set[Build] = set()
        self.builds = self._select(known, with_values)
        self._read = {file for each in self.builds for file in each.real_files}
        self.claimed = {
            file
            for file, real in files.items()
            if real in self._read or self._is_no_manifest(in_real_folder(file))
        }
        """The files that belong to a build, and so must not be checked as plain manifests."""

    def render(self, progress: Callable[[], None]) -> Iterator[Rendering | InputError]:
        """A build that fails is an error, unless it was only found, and may well be sound."""
        cache = ParseCache()  # Overlays repeat much of their base, such as large CRDs.
        for _ in in_parallel(Build.try_render, self.builds):
            progress()
        # A chart need not render with each values file that was found, if it does with another.
        sound = {b.folder for b in self.builds if isinstance(b.try_render(), Rendering)}
        for build in self.builds:
            if build.unknown:
                self.unchecked.append(InputError(build.unknown, build.name))
            for file in sorted(self._repository.uncommitted & build.real_files):
                if not (file in self._repository.paths or file.endswith(_FETCHED)):
                    cause = f"{build.name} reads it, but it is not in the commit; `git add` it"
                    yield InputError(cause, self.sources.name(file))
            if isinstance(rendering := build.try_render(), Rendering):
                rendering.cache = cache
                yield rendering
            elif not self._is_named(build) and (
                isinstance(rendering, NeedsSetupError)
                or build.unknown
                or (any(each.is_optional for each in build.chain) and build.folder in sound)
                or self._catalog.unfollowed_deployer(build.folder)
            ):
                self.unchecked.append(rendering)
            else:
                yield rendering

    def is_followed(self, found: Object) -> bool:
        return identity(found) in self._deployments.followed

    def is_asked_for(self, rendering: Rendering, found: Object) -> bool:
        """False if the object has a file to itself in a deployed folder, outside the paths."""
        if rendering.build not in self._partly_asked_for:
            return True
        file = os.path.realpath(rendering.locate(found.place, ()).file)
        is_loose = file in rendering.build.entry_files and not self._catalog.users_of(file)
        return file in self._files or not is_loose

    def is_in_paths(self, name: str) -> bool:
        """Whether a file is within the paths given. Naming a kustomization gives its folder."""
        path = os.path.realpath(name)
        return any(
            is_within(path, os.path.dirname(each) if is_kustomization(each) else each)
            for each in self._repository.paths
        )

    def why_not_edited(self, name: str) -> str | None:
        path = os.path.realpath(name)
        folders = {build.folder for build in self._everything if path in build.real_files}
        for folder in sorted(folders) or [os.path.dirname(path)]:
            lookalike = self._deployments.lookalike(folder)
            if other := lookalike or self._catalog.unfollowed_deployer(folder):
                return f"{self.sources.name(other)} may deploy it too, in a way that is not checked"
        given = self._release.values_files
        return self._repository.why_not_edited(name, self.sources.read(name), given)

    def builds_reading(self, name: str) -> list[Build]:
        """Every build that an edit to a file would reach, in this run or elsewhere."""
        path = os.path.realpath(name)
        builds = [b for b in self._everything if any(path in each.real_files for each in b.chain)]
        for build in builds:
            build.is_optional |= self._catalog.is_excluded(build)
        # Nothing says which chart a stray values file is for, so any that has its keys counts.
        for folder in (each for each in charts_above(path) if not is_beside_chart(path, each)):
            values = self._catalog.chart(folder, None).values.merged
            for file in self._stray_values:
                blocks = resources_in(self.sources.first_document(file).value)
                if any(at[0] in values or len(at) == 1 for at, _ in blocks):
                    builds.append(self._catalog.chart(folder, file))
        return builds

    @cached_property
    def _stray_values(self) -> list[str]:
        read = {file for build in self._everything for file in build.real_files}
        texts = {file: self.sources.read(file) for file in self._catalog.files if file not in read}
        return [
            f for f, data in texts.items() if sets_resources(data) and not looks_like_manifest(data)
        ]

    def _charts_with_values(self) -> list[Build]:
        """With --values, a chart in the paths is checked with those, and any that are named."""
        given = self._release.values_files
        more = self._repository.paths - set(map(os.path.realpath, given))
        builds: list[Build] = []
        for folder in self._catalog.chart_folders:
            if not self._files.isdisjoint(self._catalog.chart(folder, None).real_files):
                builds.append(self._catalog.new_chart(folder, self._release))
            for file in sorted(more.intersection(self._catalog.values_files(folder))):
                builds.append(self._catalog.new_chart(folder, Release((*given, file))))
                builds[-1].name = self._catalog.chart(folder, file).name
        return builds

    def _select(self, known: list[Build], with_values: list[Build]) -> list[Build]:
        """The builds in the paths, those that read any other file there, and all they deploy."""
        replaced = {each.folder for each in with_values}
        known = [
            build
            for build in known
            if not (isinstance(build, Chart) and build.folder in replaced)
            and not self._is_left_out(build)
        ]
        paths = self._repository.paths
        inside = {
            b for b in (*known, *self._everything) if any(is_within(b.folder, p) for p in paths)
        }
        files = self._files - {f for build in inside.intersection(known) for f in build.real_files}
        files |= self._files & paths
        whole, builds = inside.union(with_values), {each.name: each for each in with_values}
        for build in known:
            if self._is_deployed_from_paths(build, whole):
                whole.add(build)
            elif build not in inside:
                if files.isdisjoint(build.real_files):
                    continue
                (whole if isinstance(build, Chart) else self._partly_asked_for).add(build)
            if build.name in builds:
                build.name += f" in {build.chain[-1].name}"
            if build.name in builds:
                build.name += f" ({sum(name.startswith(build.name) for name in builds) + 1})"
            builds[build.name] = build
        return list(builds.values())

    def _is_deployed_from_paths(self, build: Build, whole: set[Build]) -> bool:
        if not build.deployer:
            return False
        emitter, found = build.deployer.emitter, build.deployer.found
        files = (emitter.locate(found.place, at).file for at, _ in leaves(found.value))
        return emitter.build in whole or not (
            self._files.isdisjoint(emitter.build.real_files)
            or self._files.isdisjoint(map(os.path.realpath, files))
        )

    def _is_left_out(self, build: Build) -> bool:
        """An excluded folder is checked after all if the user names it."""
        if build.entry_files & self._repository.uncommitted - self._repository.paths:
            return True
        named = filter(self._repository.is_excluded, self._repository.paths)
        is_named = self._is_named(build) or any(is_within(build.folder, each) for each in named)
        return self._catalog.is_excluded(build) and not is_named

    def _is_named(self, build: Build) -> bool:
        """Naming a chart's folder does not name the values files that were only found in it."""
        paths = self._repository.paths
        return not paths.isdisjoint(
            build.entry_files if build.is_optional else {build.folder, *build.real_files}
        )

    def _is_no_manifest(self, path: str) -> bool:
        """For a file that no build in the run reads: whether it is meant to be part of one."""
        name, charts = self.sources.name(path), charts_above(path)
        if not os.path.isfile(path):
            return False
        users = self._catalog.users_of(os.path.realpath(path))
        if not all(self._repository.is_excluded(each.file) for each in users):
            if is_kustomization(path) or path in self._repository.paths:
                self.unchecked.append(InputError("no kustomization uses this component", name))
            return True
        if charts and self._catalog.is_library(charts[0]):
            cause = "nothing to check: a library chart deploys nothing by itself"
            self.notes.append(f"{printable(self.sources.name(charts[0]))}: {cause}")
            return True
        if charts:
            return not is_beside_chart(path, charts[0])
        above = next(filter(None, map(self._catalog.kustomizations.get, folders_above(path))), None)
        if above and above.fields and self._looks_like_patch(path):
            cause = "it looks like a patch, but no kustomization uses it"
            self.unchecked.append(InputError(cause, name))
            return True
        # If the kustomization is unreadable, any file below it may be one of its patches.
        return bool(above and not above.fields and above.file in self._read)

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
