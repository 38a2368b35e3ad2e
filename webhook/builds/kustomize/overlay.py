"""Builds a kustomization with the user's own kustomize, and finds which file set each field.

kustomize does not say, so this follows the kustomizations in its order, and takes the last layer
that has the very value that it printed. A mistake here can misplace a finding. It cannot change a
decision or damage a build, since both rest on what kustomize prints.
"""

import os
import re
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from webhook.builds import programs
from webhook.builds.build import Build, NeedsSetupError, Relocate, Rendering, before_substitution
from webhook.builds.copies import copy_of
from webhook.builds.fields import field_at, mapping_at, same_amount, text_at
from webhook.builds.kustomize.edits import plan_overlay_edits
from webhook.builds.kustomize.helm_guard import REFUSAL, guard_flag
from webhook.builds.kustomize.kustomization import Kustomization, Patch, with_fields
from webhook.builds.kustomize.layers import KustomizeLayer, layers_of_patch
from webhook.builds.repository import CONFIG_FILE
from webhook.builds.sources import SourceFiles, kustomization_in, path_in
from webhook.errors import InputError
from webhook.manifests.objects import Object, Position, SourceLocation, objects_in
from webhook.manifests.reader import first_document
from webhook.text import FieldPath

# What kustomize says when a build needs more than its default permissions.
_SETUP = {
    REFUSAL: "its helmCharts could load a plugin, pass helm a flag, or write outside the build; "
    "build it yourself, and pipe it to `plimsoll check -`",
    "--enable-helm": f"it has helmCharts; allow them under `builds` in {CONFIG_FILE}",
    "security; file": f"it reads outside its folder; allow that under `builds` in {CONFIG_FILE}",
    "plugins disabled": "it needs a plugin; build it yourself, and pipe it to `plimsoll check -`",
}
_REQUIREMENT = re.compile(r"(!?)\s*([\w./-]+)\s*(?:(!=|==?|notin\b|in\b)\s*(\([^)]*\)|[^,]*))?")


class Overlay(Build):
    plan = staticmethod(plan_overlay_edits)

    def __init__(self, kustomization: Kustomization, sources: SourceFiles) -> None:
        folder = kustomization.folder
        listed = (path_in(folder, each) for each in kustomization.added.get("resources", ()))
        entries = [kustomization.file, *(kustomization_in(each) or each for each in listed)]
        super().__init__(folder, sources, set(map(os.path.realpath, entries)))
        self.kustomization = kustomization
        self.flags: list[str] = []

    @property
    def files(self) -> set[str]:
        return self.kustomization.files

    def render(self, relocate: Relocate = str) -> Rendering:
        kustomization, pulls_charts = self.kustomization, "--enable-helm" in self.flags
        if not (kustomization.added or pulls_charts):
            return self._build(relocate(self.folder))
        # In a copy, since the kustomization is rewritten, and charts are pulled into its folder.
        files = [relocate(file) for file in (self.folder, *self.files)]
        with copy_of(files, {}) as again:
            file = Path(again(relocate(kustomization.file)))
            fields = first_document(file.read_bytes(), "").value if file.exists() else None
            fields = with_fields(mapping_at(fields), kustomization.added)
            # Not JSON: kustomize cannot read the pair of escapes that it has for an emoji.
            file.write_text(yaml.safe_dump(fields, default_style='"', sort_keys=False))
            scratch = again("")
            guard = [guard_flag(scratch)] if pulls_charts else []
            return self._build(str(file.parent), *guard, TMPDIR=scratch)

    def _build(self, folder: str, *flags: str, **environment: str) -> Rendering:
        if shutil.which("kustomize"):
            command = ["kustomize", "build", *self.flags]
        elif shutil.which("kubectl"):
            command = ["kubectl", "kustomize", *self.flags]
        else:
            raise InputError("neither kustomize nor kubectl is on PATH; install one to build it")
        try:
            return RenderedOverlay(
                self, programs.run([*command, *flags, folder], b"", **environment)
            )
        except InputError as error:
            for words, cause in _SETUP.items():
                if words in error.cause:
                    raise NeedsSetupError(cause) from error
            cause = error.cause.replace(folder.removesuffix(self.folder) + os.sep, os.sep)
            remedy = f"make `{' '.join(command)} {self.sources.name(self.folder)}` work first"
            raise type(error)(f"{cause}; {remedy}") from error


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
    def __init__(self, overlay: Overlay, output: bytes) -> None:
        super().__init__(overlay, output)
        self.kustomization = overlay.kustomization
        self._layers: dict[SourceLocation, list[KustomizeLayer]] = {}

    def layers(self, found: Object) -> list[KustomizeLayer]:
        """The base and the patches of an object, in the order in which they apply."""
        if found.place not in self._layers:
            source = self._source_of(found)
            layers = self._layers[found.place] = [source.base] if source.base else []
            for patch, names, namespaces in source.patches:
                if _applies(patch, found, names, namespaces):
                    layers += layers_of_patch(patch.snippet)
        return self._layers[found.place]

    def locate(self, place: SourceLocation, field: FieldPath) -> Position:
        found = self.objects[place]
        value = field_at(before_substitution(found), field)
        layers = self.layers(found)
        by_index = {
            index: written
            for index, layer in enumerate(layers)
            if (written := layer.find_field(found.value, field))
        }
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
