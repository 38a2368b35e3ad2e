"""Chooses the base or patch in which to make each change to the overlays of a run.

A change starts at the last layer that sets its request or its limit. While that layer is outside
the paths given, or shared with an object that needs something else, the change moves on to the
next. After the last layer comes a new patch in the overlay.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, cast

import yaml

from webhook.builds.build import FieldChange, Planning, describe
from webhook.builds.fields import list_at, request_and_limit, text_at
from webhook.builds.kustomize.layers import KustomizeLayer, RenderedOverlay, fields_in
from webhook.builds.snippets import Snippet
from webhook.errors import InputError
from webhook.kube.decoding import value_at
from webhook.kube.edit import Edit, json_patch, json_pointer
from webhook.kube.workloads import BUILT_IN
from webhook.manifests.editor import APPEND, NULL, apply_edits
from webhook.manifests.objects import Object, SourceEdits, SourceLocation
from webhook.text import FieldPath

_BUILT_IN = {(each.group, each.kind) for each in BUILT_IN}


@dataclasses.dataclass(frozen=True)
class _Site:
    """A place in a file where a field can be written."""

    snippet: Snippet
    path: FieldPath
    layer_index: int = dataclasses.field(compare=False)
    """Among the layers of one object. Objects that share the site may number them differently."""
    is_new_operation: bool = False
    """If so, the snippet is a JSON patch, and `path` is the field that the operation is for."""


_Candidates = dict[FieldChange, list[_Site]]
"""The sites that are left for each change. The first is the current choice."""


def plan_overlay_edits(plan: Planning, changes: Sequence[FieldChange]) -> None:
    """An overlay whose edits have failed the proof gets a new patch."""
    candidates = {
        change: [] if change.rendering.build in plan.failed else _candidates(change, plan)
        for change in changes
    }
    renderings = {*plan.renderings, *(change.rendering for change in changes)}
    sharing = _Sharing(
        [each for each in renderings if isinstance(each, RenderedOverlay)], candidates
    )
    while blocked := sharing.blocked_changes():
        for change in blocked:
            del candidates[change][0]

    at_sites: dict[_Site, FieldChange] = {}
    to_patch: dict[SourceLocation, list[FieldChange]] = defaultdict(list)
    for change, remaining in candidates.items():
        if remaining:
            at_sites[remaining[0]] = change
            plan.changes.append(change)
        else:
            to_patch[change.found.place].append(change)
    plan.edits += [_edit_at(site, change) for site, change in at_sites.items()]
    for own in to_patch.values():
        _add_patch(plan, own)


class _Sharing:
    """Finds the changes that would affect another object, because they share a source."""

    def __init__(self, renderings: Sequence[RenderedOverlay], candidates: _Candidates) -> None:
        self._candidates = candidates
        self._changes = {(change.found.place, change.field): change for change in candidates}
        self._users: dict[Snippet, list[tuple[Object, list[KustomizeLayer]]]] = defaultdict(list)
        for rendering in renderings:
            for found in rendering.objects.values():
                layers = rendering.layers(found)
                for snippet in {layer.snippet for layer in layers}:
                    self._users[snippet].append((found, layers))

    def blocked_changes(self) -> list[FieldChange]:
        """Those whose site also feeds an object that must not get the same value."""
        by_site: dict[_Site, list[FieldChange]] = defaultdict(list)
        for change, remaining in self._candidates.items():
            if remaining:
                by_site[remaining[0]].append(change)
        blocked = []
        for site, changes in by_site.items():
            values_differ = len({str(each.value) for each in changes}) > 1
            if values_differ or self._has_side_effect(site, changes[0].field):
                blocked += changes
        return blocked

    def _has_side_effect(self, site: _Site, example: FieldPath) -> bool:
        """Whether an edit at the site would reach a field that should not get its value."""
        for found, layers in self._users[site.snippet]:
            for field in _in_every_item(found, example):
                for other in _sites(found, layers, field):
                    if other == site and not self._is_safe(found, layers, field, other.layer_index):
                        return True
        return False

    def _is_safe(
        self, found: Object, layers: list[KustomizeLayer], field: FieldPath, index: int
    ) -> bool:
        """Whether the field wants an edit to this layer, or a later layer overrides that edit."""
        if change := self._changes.get((found.place, field)):
            remaining = self._candidates[change]
            return not remaining or remaining[0].layer_index >= index
        return _last_to_set(found, layers, [field]) > index


def _candidates(change: FieldChange, plan: Planning) -> list[_Site]:
    found, field = change.found, change.field
    layers = cast(RenderedOverlay, change.rendering).layers(found)
    # The request stays beside its limit, so that the layers below remain valid by themselves.
    start = _last_to_set(found, layers, request_and_limit(field))
    sites = [each for each in _sites(found, layers, field) if each.layer_index >= start]
    if change.value is None:
        # Deleting a line would only uncover the value of an earlier layer.
        setters = _layers_setting(found, layers, field)
        deletable = [i for i in setters if len(setters) == 1 and layers[i].pointer != field]
        sites = [each for each in sites if each.is_new_operation or each.layer_index in deletable]
    sites = [each for each in sites if each.snippet.is_editable]
    return [each for each in sites if not plan.why_not_edited(each.snippet.place.document)]


def _sites(found: Object, layers: list[KustomizeLayer], field: FieldPath) -> Iterator[_Site]:
    """Each layer that could hold the field, and each JSON patch that could gain an operation."""
    for index, layer in enumerate(layers):
        if written := layer.find_field(found.value, field):
            yield _Site(layer.snippet, written.path, index)
        elif (
            layer.pointer
            and layer.pointer[: len(field) - 2] == field[:-2]
            and value_at(found.value, field[:-1]) is not None
        ):
            yield _Site(layer.snippet, field, index, is_new_operation=True)


def _layers_setting(found: Object, layers: list[KustomizeLayer], field: FieldPath) -> list[int]:
    """The indexes of the layers that set or remove a field."""
    return [index for index, each in fields_in(layers, found, field).items() if each.overrides]


def _last_to_set(found: Object, layers: list[KustomizeLayer], fields: list[FieldPath]) -> int:
    """The index of the last layer that sets any of these fields, or else of the first layer."""
    return max((i for field in fields for i in _layers_setting(found, layers, field)), default=0)


def _in_every_item(found: Object, field: FieldPath) -> list[FieldPath]:
    """The same field of each container, or of each volume."""
    for depth, step in enumerate(field):
        if isinstance(step, int):
            count = len(list_at(found.value, *field[:depth]))
            return [(*field[:depth], index, *field[depth + 1 :]) for index in range(count)]
    return [field]


def _edit_at(site: _Site, change: FieldChange) -> SourceEdits:
    edit = Edit(site.path, change.value)
    if site.is_new_operation:
        edit = Edit((APPEND,), json_patch([edit])[0])
    return site.snippet.place, [edit]


def _add_patch(plan: Planning, changes: list[FieldChange]) -> None:
    overlay, found = cast(RenderedOverlay, changes[0].rendering), changes[0].found
    kustomization, has_failed = overlay.kustomization, overlay.build in plan.failed
    place = SourceLocation(kustomization.document)
    # A deployer's patches come last, and reach no other environment.
    if kustomization.deployer and (has_failed or kustomization.document.value is None):
        place = kustomization.deployer.place
    obstacle = plan.why_not_edited(place.document)
    if any(change.field[-1] == "patch" for change in changes):
        obstacle = "that would be a copy of a patch that it inherits; fix it by hand"
    if obstacle:
        position = overlay.locate(found.place, changes[0].field)
        cause = f"{describe(found)} needs a patch in {overlay.build.name}, but {obstacle}"
        plan.unfixed.append(InputError(cause, position.file, position.line))
        return
    target = {"kind": found.kind, "name": overlay.name_when_patched(found)}
    namespaces = {
        text_at(other.value, "metadata", "namespace")
        for other in overlay.objects.values()
        if describe(other) == describe(found)
    }
    if len(namespaces) > 1:
        target["namespace"] = text_at(found.value, "metadata", "namespace") or "default"
    entry = _patches_entry(changes, target, as_json=has_failed)
    if (addition := (place, [Edit(("patches", APPEND), entry)])) not in plan.edits:
        plan.edits.append(addition)
    plan.changes += changes


def _patches_entry(
    changes: Sequence[FieldChange], target: dict[str, str], *, as_json: bool
) -> dict[str, Any]:
    """An item for a kustomization's `patches`. The changes are all to one object."""
    found = changes[0].found
    items = sorted({_item(change.field) for change in changes} - {()})
    # kustomize replaces the lists of a custom kind, and in others moves patched items to the front.
    is_built_in = (found.group, found.kind) in _BUILT_IN
    are_at_front = all(item[-1] == 0 or (*item[:-1], int(item[-1]) - 1) in items for item in items)
    if is_built_in and are_at_front and not as_json:
        patch: Any = _merge_patch(found, changes, items, target["name"])
    else:
        patch = _json_patch(found, changes, items)
    return {"target": target, "patch": yaml.safe_dump(patch, sort_keys=False)}


def _merge_patch(
    found: Object, changes: Sequence[FieldChange], items: list[FieldPath], name: str
) -> Any:
    patch = {
        "apiVersion": found.value["apiVersion"],
        "kind": found.kind,
        "metadata": {"name": name},
    }
    for item in items:
        earlier = list_at(patch, *item[:-1])
        named = {"name": text_at(found.value, *item, "name")}
        patch = apply_edits(patch, [Edit(item[:-1], [*earlier, named])])
    edits = [Edit(each.field, NULL if each.value is None else each.value) for each in changes]
    return apply_edits(patch, edits)


def _json_patch(
    found: Object, changes: Sequence[FieldChange], items: list[FieldPath]
) -> list[dict[str, Any]]:
    # The tests fail the build if the base is reordered, rather than resize another container.
    tests = [
        {"op": "test", "path": json_pointer((*item, "name")), "value": name}
        for item in items
        if (name := text_at(found.value, *item, "name"))
    ]
    new = apply_edits(found.value, [Edit(change.field, change.value) for change in changes])
    paths = dict.fromkeys(_first_missing(found.value, change.field) for change in changes)
    return tests + json_patch(Edit(path, value_at(new, path)) for path in paths)


def _item(field: FieldPath) -> FieldPath:
    """The container or volume that a field is in. Pod-level resources are in neither."""
    depth = next((depth for depth, step in enumerate(field, 1) if isinstance(step, int)), 0)
    return field[:depth]


def _first_missing(value: Any, field: FieldPath) -> FieldPath:
    """The first missing parent, or else the field: a JSON patch adds only to what exists."""
    paths = (field[:depth] for depth in range(1, len(field)))
    return next((path for path in paths if value_at(value, path) is None), field)
