"""Reads what a Flux Kustomization, a HelmRelease or an Argo CD Application deploys."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatch
from functools import partial
from typing import Any

from msgspec.structs import replace

from webhook.builds.build import Build, Deployer, PlainFiles, Relocate, Rendering
from webhook.builds.catalog import Catalog
from webhook.builds.fields import list_at, mapping_at, text_at
from webhook.builds.helm.chart import Chart
from webhook.builds.helm.values import VALUES_FILE, Release
from webhook.builds.repository import name_in_url
from webhook.builds.snippets import Snippet, snippets_in_string
from webhook.builds.sources import (
    for_os,
    is_chart,
    is_within,
    kustomization_in,
    path_in,
    readable_documents,
)
from webhook.errors import InputError
from webhook.manifests.objects import Object
from webhook.text import FieldPath, printable

_KUSTOMIZE_FIELDS = ("namePrefix", "nameSuffix", "components", "patches")
_MAY_RESIZE = rb"(?i)resources|requests|limits|values|valueFiles|components|patches"


class DeployerReader:
    """For one object that a build emits."""

    def __init__(self, catalog: Catalog, emitter: Rendering, found: Object) -> None:
        self._catalog = catalog
        self._emitter = emitter
        self._found = found
        self._top = catalog.top_of(emitter.build.folder)
        self._name = text_at(found.value, "metadata", "name")
        self._spec = mapping_at(found.value, "spec")

    def builds(self) -> list[Build | None]:
        """One for each of its sources. None for a source that is not in the repository."""
        builds: list[Build | None]
        if self._found.kind == "Kustomization":
            builds = [self._flux_kustomization()]
        elif self._found.kind == "HelmRelease":
            builds = [self._helm_release()]
        else:
            builds = [self._application(source) for source in self._argo_sources()] or [None]
            for each in filter(None, builds):
                for file in self._argo_overrides(each.folder):
                    if re.search(_MAY_RESIZE, self._catalog.sources.read(file)):
                        each.unknown = f"its {printable(os.path.basename(file))} may set resources"
        for index, build in enumerate(builds):
            if build:
                build.name += f" for {self._found.kind} {self._name}"
                build.deployer = Deployer(self._emitter, self._found, partial(self._again, index))
        return builds

    def _again(self, index: int, relocate: Relocate) -> Build:
        """The same build, as the object would describe it in an edited copy."""
        emitter = self._emitter.build.try_render(relocate)
        if isinstance(emitter, Rendering):
            objects = dict(zip(self._emitter.objects, emitter.objects.values(), strict=False))
            if found := objects.get(self._found.place):
                builds = DeployerReader(self._catalog, emitter, found).builds()
                if build := builds[index]:
                    return build
        raise InputError(f"{self._emitter.build.name} would no longer deploy it")

    def _flux_kustomization(self) -> Build | None:
        folder = self._flux_folder(self._spec, text_at(self._spec, "path"))
        if folder is None:
            return None
        added = {key: self._spec.get(key) for key in (*_KUSTOMIZE_FIELDS, "images")}
        added["namespace"] = self._spec.get("targetNamespace")
        if not kustomization_in(folder):
            entries = self._catalog.entries(folder, is_recursive=True, with_overlays=True)
            names = (os.fsencode(os.path.relpath(entry, folder)) for entry in entries)
            added["resources"] = [name.decode(errors="surrogateescape") for name in names]
            if not added["resources"]:
                return None
        build = self._catalog.deployed_overlay(folder, self._snippet("spec"), added)
        build.flags = ["--load-restrictor=LoadRestrictionsNone"]  # As in Flux.
        if post_build := mapping_at(self._spec, "postBuild"):
            build.variables = {}
            for reference in list_at(post_build, "substituteFrom"):
                build.variables |= mapping_at(self._referred(reference), "data")
            build.variables |= mapping_at(post_build, "substitute")
        if self._spec.keys() & {"patchesStrategicMerge", "patchesJson6902"}:
            build.unknown = "only `patches` are applied, not the older kinds of patch"
        return build

    def _helm_release(self) -> Build | None:
        spec, chart = self._spec, mapping_at(self._spec, "chart", "spec")
        if text_at(chart, "sourceRef", "kind") != "GitRepository":
            return None
        folder = self._flux_folder(chart, text_at(chart, "chart"))
        if not (folder and is_chart(folder)):
            return None
        inline, unknown = [], None
        for reference in list_at(spec, "valuesFrom"):
            key = text_at(reference, "valuesKey") or "values.yaml"
            text = text_at(self._referred(reference), "data", key)
            if text and not text_at(reference, "targetPath"):
                here = self._snippet("spec", "valuesFrom")
                inline += [replace(here, value=d.value) for d in readable_documents(text.encode())]
            else:
                unknown = "some of its valuesFrom are not known"
        if inline or spec.get("values"):
            inline.append(self._snippet("spec", "values"))
        if any(word in str(spec.get("postRenderers")) for word in ("resources", "ontainers")):
            unknown = "its postRenderers are not applied"
        target = text_at(spec, "targetNamespace")
        name = text_at(spec, "releaseName") or f"{target}-{self._name}".removeprefix("-")
        namespace = target or text_at(self._found.value, "metadata", "namespace")
        files = [path_in(self._top, text_at(each)) for each in list_at(chart, "valuesFiles")]
        # Flux's valuesFiles take the place of the chart's values.yaml.
        uses_defaults = os.path.join(folder, VALUES_FILE) in map(os.path.normpath, files)
        release = Release(tuple(files), name, namespace, tuple(inline), uses_defaults=uses_defaults)
        build = self._chart(folder, release)
        build.unknown = build.unknown or unknown
        return build

    def _argo_sources(self) -> Iterator[FieldPath]:
        sources = list_at(self._spec, "sources")
        if not sources:
            yield "spec", "source"
        for index, source in enumerate(sources):
            if text_at(source, "path") or not text_at(source, "ref"):
                yield "spec", "sources", index

    def _application(self, at: FieldPath) -> Build | None:
        source = mapping_at(self._found.value, *at)
        folder = self._folder(text_at(source, "repoURL"), text_at(source, "path"))
        if not (folder and source.get("path")) or source.get("chart") or "plugin" in source:
            return None
        namespace = text_at(self._spec, "destination", "namespace")
        build: Build
        if is_chart(folder) and not source.keys() & {"kustomize", "directory"}:
            return self._argo_chart(folder, self._snippet(*at, "helm"), namespace)
        if kustomization_in(folder) and "directory" not in source:
            options = mapping_at(source, "kustomize")
            added = {key: options.get(key) for key in (*_KUSTOMIZE_FIELDS, "namespace")}
            build = self._catalog.deployed_overlay(folder, self._snippet(*at, "kustomize"), added)
        else:
            options = mapping_at(source, "directory")
            files = [
                file
                for file in self._catalog.entries(folder, is_recursive=bool(options.get("recurse")))
                if _matches(os.path.relpath(file, folder), text_at(options, "include") or "*")
                and not _matches(os.path.relpath(file, folder), text_at(options, "exclude"))
            ]
            if not files:
                return None
            build = PlainFiles(folder, self._catalog.sources, files)
        build.namespace = namespace or build.namespace
        return build

    def _argo_overrides(self, folder: str) -> list[str]:
        """Most such files only set an image."""
        return [path_in(folder, f".argocd-source{end}.yaml") for end in ("", f"-{self._name}")]

    def _argo_chart(self, folder: str, options: Snippet, namespace: str) -> Build:
        helm, files = mapping_at(options.value), []
        for name in map(text_at, list_at(helm, "valueFiles")):
            # Both `/file` and `$values/file` start at the top of a repository.
            start, name = (
                (self._top, name.partition("/")[2]) if name[:1] in "$/" else (folder, name)
            )
            path = path_in(start, name)
            if os.path.exists(path) or not helm.get("ignoreMissingValueFiles"):
                files.append(path)
        inline = snippets_in_string(options, ("values",))
        if helm.get("valuesObject"):
            inline = [options.at("valuesObject")]
        parameters = list_at(helm, "parameters")
        for file in self._argo_overrides(folder):
            override = self._catalog.sources.first_document(file).value
            parameters = list_at(override, "helm", "parameters") or parameters
        flags = tuple(
            f"--set{'-string' if each.get('forceString') else ''}={each.get('name')}="
            + str(each.get("value", "")).replace(",", "\\,")
            for each in map(mapping_at, parameters)
        )
        name = text_at(helm, "releaseName") or self._name
        build = self._chart(folder, Release(tuple(files), name, namespace, tuple(inline), flags))
        if helm.get("fileParameters"):
            build.unknown = "its fileParameters are not applied"
        return build

    def _chart(self, folder: str, release: Release) -> Chart:
        paths = [os.path.realpath(file) for file in release.values_files]
        found = [path for path in paths if is_within(path, self._top) and os.path.isfile(path)]
        build = self._catalog.new_chart(folder, replace(release, values_files=tuple(found)))
        if found != paths:
            build.unknown = "some of its values files are not in the repository"
        return build

    def _flux_folder(self, holder: dict[str, Any], path: str) -> str | None:
        kind, name = (text_at(holder, "sourceRef", key) for key in ("kind", "name"))
        # An artifact may be made from this repository, but every source has a top folder.
        if kind != "GitRepository" and not path.strip("./"):
            return None
        source = self._referred(holder.get("sourceRef")) if name != "flux-system" else None
        return self._folder(text_at(source, "spec", "url") if kind == "GitRepository" else "", path)

    def _folder(self, url: str, path: str) -> str | None:
        """A source is taken for this repository if it has the folder, and no other name."""
        names = self._catalog.repository.names if url else ()
        if names and name_in_url(url) not in names:
            return None
        folder = os.path.realpath(path_in(self._top, path.lstrip("/")))
        return folder if is_within(folder, self._top) and os.path.isdir(folder) else None

    def _referred(self, reference: Any) -> Any:
        """An object beside this one, or else the only one of that name. Secrets are not read."""
        kind, name = text_at(reference, "kind"), text_at(reference, "name")
        if kind == "Secret":
            return None
        for found in self._emitter.objects.values():
            if (found.kind, text_at(found.value, "metadata", "name")) == (kind, name):
                return found.value
        return self._catalog.only_object(kind, name)

    def _snippet(self, *path: str | int) -> Snippet:
        return self._emitter.snippet(self._found).at(*path)


def _matches(name: str, pattern: str) -> bool:
    """Argo CD's patterns may list several, as in `{a.yaml,b/*}`."""
    return any(fnmatch(name, each.strip()) for each in for_os(pattern).strip("{}").split(","))
