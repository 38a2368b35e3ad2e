"""Finds which file set each field of an overlay's objects: a base, or one of its patches.

kustomize does not say, so this follows the kustomizations in its order, and takes the last layer
that has the very value that it printed. A mistake here can misplace a finding. It cannot change a
decision or damage a build, since both rest on what kustomize prints.
"""

import re
from functools import cached_property
from typing import Any

from msgspec import Struct

from webhook.builds.build import Build, Rendering, before_substitution
from webhook.builds.fields import list_at, mapping_at, same_amount, same_field_in, text_at
from webhook.builds.kustomize.kustomization import Kustomization, Patch
from webhook.builds.snippets import Snippet
from webhook.kube.decoding import value_at
from webhook.manifests.objects import Object, Position, SourceLocation, objects_in
from webhook.text import FieldPath

_REQUIREMENT = re.compile(r"(!?)\s*([\w./-]+)\s*(?:(!=|==?|notin\b|in\b)\s*(\([^)]*\)|[^,]*))?")


class LayerField(Struct):
    """Where a layer has a field, or would have it."""

    path: FieldPath
    """In the layer's snippet."""
    value: Any
    overrides: bool
    """Whether it sets or removes the field, so that earlier layers no longer count."""


class KustomizeLayer(Struct, eq=False):
    """An object, a strategic merge patch, or one operation of a JSON patch."""

    snippet: Snippet
    path: FieldPath = ()
    """Where its content is in the snippet: an item of a List, or an operation's value."""
    pointer: FieldPath | None = None
    """The `path` of a JSON patch operation. None for any other layer."""

    def find_field(self, built: Any, field: FieldPath) -> LayerField | None:
        """Where it has a field of `built`. None if it does not name that container or volume."""
        start = self._start_in(built)
        if field[: len(start)] != start:
            return None
        content = value_at(self.snippet.value, self.path)
        path = same_field_in(content, value_at(built, start), field[len(start) :])
        if path is None:
            return None
        is_written = not path or path[-1] in mapping_at(content, *path[:-1])
        overrides = is_written or self.pointer is not None
        return LayerField((*self.path, *path), value_at(content, path), overrides)

    def _start_in(self, built: Any) -> FieldPath:
        """The field of the built object that the layer's content stands for."""
        if not self.pointer:
            return ()
        # An operation that adds a container may not say at which index it will end up.
        name = text_at(self.snippet.value, *self.path, "name")
        names = [text_at(item, "name") for item in list_at(built, *self.pointer[:-1])]
        return (*self.pointer[:-1], names.index(name)) if name and name in names else self.pointer


def fields_in(
    layers: list[KustomizeLayer], found: Object, field: FieldPath
) -> dict[int, LayerField]:
    """By the index of each layer that has the field, or could have it."""
    written = (layer.find_field(found.value, field) for layer in layers)
    return {index: each for index, each in enumerate(written) if each}


class _SourceObject(Struct):
    """An object on its way from a base, through each kustomization that includes it."""

    kind: str
    names: list[str]
    """Every name that it has had, with the current one last."""
    namespaces: list[str]
    base: KustomizeLayer | None
    patches: list[tuple[Patch, set[str], set[str]]] = []
    """Each patch that may apply to it, with the names and namespaces that it had by then."""


class RenderedOverlay(Rendering):
    def __init__(self, overlay: Build, kustomization: Kustomization, output: bytes) -> None:
        super().__init__(overlay, {overlay.name: output})
        self.kustomization = kustomization
        self._layers: dict[SourceLocation, list[KustomizeLayer]] = {}

    def layers(self, found: Object) -> list[KustomizeLayer]:
        """The base and the patches of an object, in the order in which they apply."""
        if found.place not in self._layers:
            source = self._source_of(found)
            layers = self._layers[found.place] = [source.base] if source.base else []
            for patch, names, namespaces in source.patches:
                if _applies(patch, found, names, namespaces):
                    layers += _layers_of_patch(patch.snippet)
        return self._layers[found.place]

    def locate(self, place: SourceLocation, field: FieldPath) -> Position:
        found = self.objects[place]
        value = value_at(before_substitution(found), field)
        layers = self.layers(found)
        by_index = fields_in(layers, found, field)
        if value is None:
            index = min(by_index, default=None)
        elif isinstance(value, str | int | float):
            same = (i for i, written in by_index.items() if same_amount(written.value, value))
            index = max(same, default=None)
        else:  # A container or an object is defined where it first appears.
            present = (i for i, written in by_index.items() if written.value is not None)
            index = min(present, default=None)
        if index is None:
            return self._position_of_unknown()
        return layers[index].snippet.position(by_index[index].path, index)

    def name_when_patched(self, found: Object) -> str:
        """The name without the overlay's own prefix and suffix, which are added after patches."""
        return _without_affixes(self.kustomization, self._source_of(found).names[-1])

    def _position_of_unknown(self) -> Position:
        """For a value from a replacement or a remote base."""
        document, fields = self.kustomization.document, self.kustomization.fields
        if self.kustomization.deployer and document.value is None:
            return self.kustomization.deployer.position((), 0)
        key = next((key for key in ("replacements", "helmCharts") if key in fields), "resources")
        return Position(document, document.line((key,)))

    @cached_property
    def _source_objects(self) -> list[_SourceObject]:
        return _accumulate(self.kustomization, [])

    def _source_of(self, found: Object) -> _SourceObject:
        metadata = mapping_at(before_substitution(found), "metadata")
        name, namespace = text_at(metadata, "name"), text_at(metadata, "namespace")
        # A transformer may have added to the name, or changed the namespace.
        alike = [s for s in self._source_objects if s.kind == found.kind and s.names[-1] in name]
        if alike:
            return max(alike, key=lambda s: (len(s.names[-1]), s.namespaces[-1] == namespace))
        own_name = _without_affixes(self.kustomization, name)
        remote = _SourceObject(found.kind, [own_name], [namespace], None)
        _transform(self.kustomization, remote)
        return remote


def _accumulate(kustomization: Kustomization, objects: list[_SourceObject]) -> list[_SourceObject]:
    """Adds a kustomization's objects to `objects`, which is empty unless it is a component."""
    for entry in kustomization.entries("resources", "bases"):
        if isinstance(entry, Kustomization):
            objects += _accumulate(entry, [])
            continue
        for snippet in entry:
            for each in objects_in(snippet.place, snippet.value):
                if isinstance(each, Object):
                    name = text_at(each.value, "metadata", "name")
                    namespace = text_at(each.value, "metadata", "namespace")
                    base = KustomizeLayer(snippet, each.place.path)
                    objects.append(_SourceObject(each.kind, [name], [namespace], base))
    for entry in kustomization.entries("components"):
        if isinstance(entry, Kustomization):
            _accumulate(entry, objects)
    for source in objects:
        _transform(kustomization, source)
    return objects


def _transform(kustomization: Kustomization, source: _SourceObject) -> None:
    """Records the patches, name and namespace that one kustomization gives an object."""

    def add(patches: list[Patch]) -> None:
        source.patches += [(each, set(source.names), set(source.namespaces)) for each in patches]

    fields = kustomization.fields
    add(kustomization.early_patches)
    prefix, suffix = text_at(fields, "namePrefix"), text_at(fields, "nameSuffix")
    source.names.append(prefix + source.names[-1] + suffix)
    source.namespaces.append(text_at(fields, "namespace") or source.namespaces[-1])
    add(kustomization.late_patches)


def _without_affixes(kustomization: Kustomization, name: str) -> str:
    prefix, suffix = (text_at(kustomization.fields, key) for key in ("namePrefix", "nameSuffix"))
    return name.removeprefix(prefix).removesuffix(suffix)


def _applies(patch: Patch, found: Object, names: set[str], namespaces: set[str]) -> bool:
    own = patch.snippet.value
    target = patch.target or {**mapping_at(own, "metadata"), "kind": text_at(own, "kind")}
    metadata = mapping_at(found.value, "metadata")
    return (
        _matches(text_at(target, "kind"), {found.kind})
        and _matches(text_at(target, "name"), names)
        and _matches(text_at(target, "namespace"), {each or "default" for each in namespaces})
        and _selects(text_at(target, "labelSelector"), mapping_at(metadata, "labels"))
        and _selects(text_at(target, "annotationSelector"), mapping_at(metadata, "annotations"))
    )


def _matches(pattern: str, texts: set[str]) -> bool:
    try:
        return not pattern or any(re.fullmatch(pattern, text) for text in texts)
    except re.error:  # Go has some syntax that Python lacks.
        return True


def _selects(selector: str, labels: dict[str, Any]) -> bool:
    for negation, key, operator, values in _REQUIREMENT.findall(selector):
        allowed = [value.strip() for value in values.strip("()").split(",")]
        has_label = labels.get(key) in allowed if operator else key in labels
        must_have_label = not negation and operator not in ("!=", "notin")
        if has_label != must_have_label:
            return False
    return True


def _layers_of_patch(snippet: Snippet) -> list[KustomizeLayer]:
    if not isinstance(snippet.value, list):
        return [KustomizeLayer(snippet)]
    return [
        KustomizeLayer(snippet, (index, "value"), _parse_pointer(text_at(operation, "path")))
        for index, operation in enumerate(snippet.value)
        if text_at(operation, "op") != "test"
    ]


def _parse_pointer(pointer: str) -> FieldPath:
    keys = [key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:]]
    return tuple(int(key) if key.isdecimal() else key for key in keys)
