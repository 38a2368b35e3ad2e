"""Follows each object that deploys a part of the repository, and those that it deploys in turn."""

import os
import re
from collections.abc import Sequence

from webhook.builds.build import Build, PlainFiles, Rendering
from webhook.builds.catalog import RESIZES, Catalog, charts_above
from webhook.builds.deployers import DeployerReader
from webhook.builds.fields import leaves, mapping_at, text_at
from webhook.builds.programs import in_parallel
from webhook.builds.sources import CHART_FILE, DEPLOYERS, mentions_deployer, path_in
from webhook.manifests.objects import Object

_MAX_DEPTH = 10


class Deployments:
    def __init__(self, catalog: Catalog, builds: Sequence[Build]) -> None:
        """Starts from the loose files, and from those of `builds` that nothing else deploys."""
        self.builds: list[Build] = []
        self.followed: set[object] = set()
        """The `identity` of each object whose sources are all in the repository."""
        self.lookalikes: dict[str, str] = {}
        """Folders that an unfollowed object names and resizes, as in a fork, with its file."""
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
                    top = self._catalog.top_of(build.folder)
                    file = rendering.locate(found.place, ()).file
                    paths = (text_at(each).strip("./") for each in _sources(found))
                    self.lookalikes |= {path_in(top, path): file for path in paths if path}
        return deployed

    def _mentions_deployer(self, file: str) -> bool:
        return mentions_deployer(self._catalog.sources.read(file), self._kinds)


def identity(found: Object) -> object:
    """Equal for a deployer before and after it is patched, unless its source changes."""
    return found.kind, text_at(found.value, "metadata", "name"), _sources(found)


def _sources(found: Object) -> frozenset[object]:
    """Values may have such keys too, as for a volume."""
    fields = leaves(mapping_at(found.value, "spec"))
    own = ((at, value) for at, value in fields if {"values", "valuesObject"}.isdisjoint(at))
    return frozenset(value for at, value in own if at[-1] in ("path", "chart", "repoURL"))
