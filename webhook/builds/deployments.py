"""Follows each object that deploys a part of the repository, and those that it deploys in turn."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from glob import escape

from webhook.builds.build import Build, PlainFiles, Rendering
from webhook.builds.catalog import RESIZES, Catalog, charts_above
from webhook.builds.deployers import DeployerReader
from webhook.builds.fields import leaves, mapping_at, text_at
from webhook.builds.programs import in_parallel
from webhook.builds.sources import CHART_FILE, DEPLOYERS, mentions_deployer, path_in
from webhook.manifests.objects import Object

_MAX_DEPTH = 10
_SOURCE_FIELDS = (("path",), ("chart",), ("repoURL",), ("sourceRef", "name"), ("chartRef", "name"))


class Deployments:
    def __init__(self, catalog: Catalog, builds: Sequence[Build]) -> None:
        """Starts from the loose files, and from those of `builds` that nothing else deploys."""
        self.builds: list[Build] = []
        self.followed: set[object] = set()
        """The `identity` of each object whose sources are all in the repository."""
        self._lookalikes: dict[str, str] = {}
        """By a pattern of folders, the file of an unfollowed object that names and resizes them."""
        self._catalog = catalog
        has_charts = any(os.path.basename(file) == CHART_FILE for file in catalog.files)
        self._kinds = [each for each in DEPLOYERS if has_charts or each[1] != "HelmRelease"]
        loose = [
            PlainFiles(file, catalog.sources, [file])
            for file in catalog.files
            if self._mentions_deployer(file) and not (catalog.users_of(file) or charts_above(file))
        ]
        first = self._emitted({build: frozenset() for build in (*builds, *loose)})

        def is_deployed_by_another(root: Build) -> bool:
            return any(each.replaces(root) for each in first if each.chain[-1] is not root)

        for root in sorted({each.chain[-1]: None for each in first}, key=is_deployed_by_another):
            if self.is_deployed(root):
                continue
            level = {build: seen for build, seen in first.items() if build.chain[-1] is root}
            while level:
                self.builds += level
                level = self._emitted(level)

    def is_deployed(self, build: Build) -> bool:
        """Whether a build that is not excluded says how this one is really deployed."""
        return any(
            each.replaces(build) and not self._catalog.is_excluded(each) for each in self.builds
        )

    def lookalike(self, folder: str) -> str | None:
        """A file that seems to resize what a folder holds, from a fork or through a variable."""
        found = (
            file for top, file in self._lookalikes.items() if fnmatch(f"{folder}/", f"{top}/*")
        )
        return next(found, None)

    def _emitted(self, builds: dict[Build, frozenset[object]]) -> dict[Build, frozenset[object]]:
        """What these builds deploy. Each comes with the deployers above it, to end a cycle."""
        emitters = [
            build
            for build in builds
            if len(build.chain) < _MAX_DEPTH and any(map(self._mentions_deployer, build.real_files))
        ]
        deployed: dict[Build, frozenset[object]] = {}
        for build, rendering in zip(emitters, in_parallel(Build.try_render, emitters), strict=True):
            if not isinstance(rendering, Rendering):
                continue
            objects = [o for o in rendering.objects.values() if (o.group, o.kind) in DEPLOYERS]
            seen = builds[build].union(map(identity, objects))
            for found in (each for each in objects if identity(each) not in builds[build]):
                own = DeployerReader(self._catalog, rendering, found).builds()
                deployed |= {each: seen for each in own if each}
                if all(own):
                    self.followed.add(identity(found))
                elif re.search(RESIZES, str(found.value).encode()):
                    file = rendering.locate(found.place, ()).file
                    for folder in self._folders_named(found, build):
                        self._lookalikes[re.sub(r"\$\{.*?\}", "*", escape(folder))] = file
        return deployed

    def _folders_named(self, found: Object, emitter: Build) -> Iterator[str]:
        """A chart goes by its name, since it may be published from here to a registry."""
        for key, value in _sources(found):
            if key == "path" and (path := value.strip("./")):
                yield path_in(self._catalog.top_of(emitter.folder), path)
            elif key in ("chart", "chartRef"):
                charts = self._catalog.charts_named(value.rstrip("/").rpartition("/")[2])
                yield from (folder for folder in charts if folder != emitter.folder)

    def _mentions_deployer(self, file: str) -> bool:
        return mentions_deployer(self._catalog.sources.read(file), self._kinds)


def identity(found: Object) -> object:
    """Equal for a deployer before and after it is patched, unless its source changes."""
    return found.kind, text_at(found.value, "metadata", "name"), _sources(found)


def _sources(found: Object) -> frozenset[tuple[str, str]]:
    """Each key that says what it deploys, with its text. Values may have such keys too."""
    fields = leaves(mapping_at(found.value, "spec"))
    own = ((at, value) for at, value in fields if {"values", "valuesObject"}.isdisjoint(at))
    return frozenset(
        (end[0], text_at(value))
        for at, value in own
        for end in _SOURCE_FIELDS
        if at[-len(end) :] == end
    )
