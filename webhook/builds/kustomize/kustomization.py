"""Which files and folders a kustomization refers to. What they add up to is left to kustomize."""

import os
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from glob import escape, glob
from typing import Any

from msgspec import Struct

from webhook.builds.fields import leaves, list_at, mapping_at, text_at
from webhook.builds.snippets import Snippet, snippets_in_file, snippets_in_string
from webhook.builds.sources import SourceFiles, files_under, kustomization_in, path_in

_PLUGIN_LISTS = ("transformers", "generators", "validators")
_FOLDER_LISTS = ("resources", "bases", "components", *_PLUGIN_LISTS)


class Patch(Struct):
    snippet: Snippet
    target: dict[str, Any]
    """Empty if the patch itself names the object that it is for."""


class Kustomizations:
    """Reads each folder's kustomization once."""

    def __init__(self, sources: SourceFiles) -> None:
        self.sources = sources
        self._by_folder: dict[str, Kustomization | None] = {}

    def get(self, folder: str) -> "Kustomization | None":
        folder = self.sources.real(folder)
        if folder not in self._by_folder:
            file = kustomization_in(folder)
            self._by_folder[folder] = Kustomization(file, self) if file else None
        return self._by_folder[folder]


class Kustomization:
    def __init__(
        self,
        file: str,
        others: Kustomizations,
        deployer: Snippet | None = None,
        added: dict[str, Any] | None = None,
    ) -> None:
        """`added` has the fields that a deployer adds. With those, the file need not exist."""
        self.deployer = deployer
        self.added = {key: value for key, value in (added or {}).items() if value}
        self.file = file
        self.folder = os.path.dirname(file)
        self.document = others.sources.first_document(file)
        self.fields = with_fields(mapping_at(self.document.value), self.added)
        self.is_component = self.fields.get("kind") == "Component"
        self._others = others
        self._sources = others.sources

    def entries(self, *keys: str) -> Iterator["Kustomization | list[Snippet]"]:
        """For each item of these lists, its folder or the YAML in it. Remote ones are left out."""
        for key in keys:
            for index, item in enumerate(list_at(self.fields, key)):
                path = self._path(text_at(item))
                if included := os.path.isdir(path) and self._others.get(path):
                    yield included
                elif os.path.isfile(path):
                    yield snippets_in_file(self._sources, path)
                else:
                    yield snippets_in_string(Snippet.of(self.document), (key, index))

    @cached_property
    def with_included(self) -> list["Kustomization"]:
        """Itself, and all that it includes at any depth."""
        found = [self]
        for each in found:
            found += [other for other in each._included_by_path.values() if other not in found]
        return found

    @cached_property
    def files(self) -> set[str]:
        """Every file that it reads, also through what it includes."""
        return {path for each in self.with_included for path in each._own_files}

    @property
    def is_overlay(self) -> bool:
        """Whether it includes another kustomization, and does more than that."""
        changes = self.fields.keys() - {"apiVersion", "kind", "metadata", "resources", "bases"}
        return bool(changes) and not all(each.is_component for each in self.with_included[1:])

    @cached_property
    def early_patches(self) -> list[Patch]:
        """Those that kustomize applies before it renames the objects."""
        own = Snippet.of(self.document)
        return [
            *self._merge_patches(own, "patchesStrategicMerge"),
            *self._patches_in_list(own, "patches"),
            *(self._patches_in_list(self.deployer, "patches") if self.deployer else ()),
        ]

    @cached_property
    def late_patches(self) -> list[Patch]:
        """Those that kustomize applies after it renames the objects."""
        patches = list(self._patches_in_list(Snippet.of(self.document), "patchesJson6902"))
        for plugin in self._plugins:
            if text_at(plugin.value, "kind").startswith("Patch"):
                patches += [*self._patches_at(plugin), *self._merge_patches(plugin, "paths")]
        return patches

    @cached_property
    def _included_by_path(self) -> dict[str, "Kustomization"]:
        items = (text_at(item) for key in _FOLDER_LISTS for item in list_at(self.fields, key))
        paths = [self._path(item) for item in items if item]
        return {p: found for p in paths if os.path.isdir(p) and (found := self._others.get(p))}

    @cached_property
    def _own_files(self) -> set[str]:
        """Any string that names a file counts, so that no way to refer to a patch is missed."""
        values = [self.fields, *(plugin.value for plugin in self._plugins)]
        strings = {text_at(leaf) for _, leaf in leaves(values)}
        # A generator's file may be written as KEY=PATH.
        paths = {self._path(each) for text in strings for each in (text, text.partition("=")[2])}
        included = {
            os.path.join(p, os.path.basename(k.file)) for p, k in self._included_by_path.items()
        }
        if list_at(self.fields, "helmCharts"):
            home = self._path(text_at(self.fields, "helmGlobals", "chartHome") or "charts")
            for name in (text_at(each, "name") for each in self.fields["helmCharts"]):
                for folder in glob(f"{escape(path_in(home, name))}*"):
                    paths |= files_under(folder)
        return {*included, *filter(os.path.isfile, (self.file, *paths))}

    @cached_property
    def _plugins(self) -> list[Snippet]:
        """The configurations of its transformers and generators."""
        plugins: list[Snippet] = []
        for entry in self.entries(*_PLUGIN_LISTS):
            if isinstance(entry, list):
                plugins += entry
                continue
            for each in entry.with_included:
                files = (file for file in each.entries("resources") if isinstance(file, list))
                plugins += [snippet for file in files for snippet in file]
        return plugins

    def _patches_in_list(self, holder: Snippet, key: str) -> Iterator[Patch]:
        for index in range(len(list_at(holder.value, key))):
            yield from self._patches_at(holder, key, index)

    def _patches_at(self, holder: Snippet, *path: str | int) -> list[Patch]:
        """From an entry that has a `target`, and either a `path` or the patch itself."""
        if file := text_at(holder.value, *path, "path"):
            snippets = snippets_in_file(self._sources, self._path(file))
        else:
            key = "jsonOp" if text_at(holder.value, *path, "jsonOp") else "patch"
            snippets = snippets_in_string(holder, (*path, key))
        return [Patch(each, mapping_at(holder.value, *path, "target")) for each in snippets]

    def _merge_patches(self, holder: Snippet, key: str) -> Iterator[Patch]:
        """From a list in which each item is either a path or the patch itself."""
        for index, item in enumerate(list_at(holder.value, key)):
            in_file = snippets_in_file(self._sources, self._path(text_at(item)))
            for snippet in in_file or snippets_in_string(holder, (key, index)):
                yield Patch(snippet, {})

    def _path(self, reference: str) -> str:
        return os.path.normpath(path_in(self.folder, reference))


def standalone(
    kustomizations: Sequence[Kustomization], named: Collection[Kustomization] = ()
) -> list[Kustomization]:
    """Those that may be deployed as they are, which a base that another includes is not.

    A cycle is kept, so that kustomize reports it.
    """
    candidates = [each for each in dict.fromkeys(kustomizations) if not each.is_component]
    included = {
        other
        for each in candidates
        for other in each.with_included
        if each not in other.with_included
    }
    return [each for each in candidates if each not in included or each in named or each.is_overlay]


def with_fields(fields: dict[str, Any], added: dict[str, Any]) -> dict[str, Any]:
    """As Flux and Argo CD edit a kustomization: lists grow, and other fields are replaced."""
    return fields | {
        key: list_at(fields, key) + value if isinstance(value, list) else value
        for key, value in added.items()
    }
