"""Chooses the base or patch in which to make each change to the overlays of a run.

A change starts at the last layer that sets its request or its limit. While that layer is outside
the paths given, or shared with an object that needs something else, the change moves on to the
next. After the last layer comes a new patch in the overlay.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from webhook.builds.build import Build, Rendering
from webhook.builds.changes import FieldChange, Plan, SourceEdit, describe
from webhook.builds.fields import field_at, list_at, request_and_limit, text_at
from webhook.builds.kustomize.layers import Layer
from webhook.builds.kustomize.new_patch import patches_entry
from webhook.builds.kustomize.origins import OverlayOrigins
from webhook.builds.kustomize.snippets import Snippet
from webhook.errors import InputError
from webhook.kube.edit import Edit, json_patch
from webhook.manifests.editor import APPEND
from webhook.manifests.objects import Object, SourceLocation
from webhook.text import FieldPath


class _Site(Struct, frozen=True):
    """A place in a file where a field can be written."""

    snippet: Snippet
    path: FieldPath
    is_new_operation: bool = False
    """If so, the snippet is a JSON patch, and `path` is the field that the operation is for."""


class _Candidate(NamedTuple):
    """A site where a change could be made."""

    layer_index: int
    site: _Site


_Candidates = dict[FieldChange, list[_Candidate]]
"""The candidates that are left for each change. The first is the current choice."""


def plan_overlay_edits(
    renderings: Sequence[Rendering],
    changes: Sequence[FieldChange],
    may_edit: Callable[[str], bool],
    patch_only: Collection[Build],
) -> Plan:
    """`renderings` are of all the overlays in the run. Those in `patch_only` get a new patch."""
    candidates = {
        change: [] if change.rendering.build in patch_only else _candidates(change, may_edit)
        for change in changes
    }
    sharing = _Sharing(renderings, candidates)
    while blocked := sharing.blocked_changes():
        for change in blocked:
            del candidates[change][0]

    plan = Plan()
    at_sites: dict[_Site, FieldChange] = {}
    to_patch: dict[SourceLocation, list[FieldChange]] = defaultdict(list)
    for change, remaining in candidates.items():
        if remaining:
            at_sites[remaining[0].site] = change
            plan.changes.append(change)
        else:
            to_patch[change.found.place].append(change)
    plan.edits += [_edit_at(site, change) for site, change in at_sites.items()]
    for own in to_patch.values():
        _add_patch(plan, own, may_edit, as_json=own[0].rendering.build in patch_only)
    return plan


class _Sharing:
    """Finds the changes that would affect another object, because they share a source."""

    def __init__(self, renderings: Sequence[Rendering], candidates: _Candidates) -> None:
        self._candidates = candidates
        self._changes = {(change.found.place, change.field): change for change in candidates}
        self._users: dict[Snippet, list[tuple[Object, list[Layer]]]] = defaultdict(list)
        for rendering in renderings:
            for found in rendering.objects.values():
                layers = _origins(rendering).layers(found)
                for snippet in {layer.snippet for layer in layers}:
                    self._users[snippet].append((found, layers))

    def blocked_changes(self) -> list[FieldChange]:
        """Those whose site also feeds an object that must not get the same value."""
        by_site: dict[_Site, list[FieldChange]] = defaultdict(list)
        for change, remaining in self._candidates.items():
            if remaining:
                by_site[remaining[0].site].append(change)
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
                for index, other in _sites(found, layers, field):
                    if other == site and not self._is_safe(found, layers, field, index):
                        return True
        return False

    def _is_safe(self, found: Object, layers: list[Layer], field: FieldPath, index: int) -> bool:
        """Whether the field wants an edit to this layer, or a later layer overrides that edit."""
        if change := self._changes.get((found.place, field)):
            remaining = self._candidates[change]
            return not remaining or remaining[0].layer_index >= index
        return _last_to_set(found, layers, [field]) > index


def _candidates(change: FieldChange, may_edit: Callable[[str], bool]) -> list[_Candidate]:
    found, field = change.found, change.field
    layers = _origins(change.rendering).layers(found)
    # The request stays beside its limit, so that the layers below remain valid by themselves.
    start = _last_to_set(found, layers, request_and_limit(field))
    sites = [each for each in _sites(found, layers, field) if each.layer_index >= start]
    if change.value is None:
        # Deleting a line would only uncover the value of an earlier layer.
        setters = _layers_setting(found, layers, field)
        sites = [
            _Candidate(index, site)
            for index, site in sites
            if site.is_new_operation or (setters == [index] and layers[index].pointer != field)
        ]
    return [
        each
        for each in sites
        if each.site.snippet.is_editable and may_edit(each.site.snippet.place.document.name)
    ]


def _sites(found: Object, layers: list[Layer], field: FieldPath) -> Iterator[_Candidate]:
    """Each layer that could hold the field, and each JSON patch that could gain an operation."""
    for index, layer in enumerate(layers):
        if written := layer.find_field(found.value, field):
            yield _Candidate(index, _Site(layer.snippet, written.path))
        elif (
            layer.pointer
            and layer.pointer[: len(field) - 2] == field[:-2]
            and field_at(found.value, field[:-1]) is not None
        ):
            yield _Candidate(index, _Site(layer.snippet, field, is_new_operation=True))


def _layers_setting(found: Object, layers: list[Layer], field: FieldPath) -> list[int]:
    """The indexes of the layers that set or remove a field."""
    return [
        index
        for index, layer in enumerate(layers)
        if (written := layer.find_field(found.value, field)) and written.overrides
    ]


def _last_to_set(found: Object, layers: list[Layer], fields: list[FieldPath]) -> int:
    """The index of the last layer that sets any of these fields, or else of the first layer."""
    return max((i for field in fields for i in _layers_setting(found, layers, field)), default=0)


def _in_every_item(found: Object, field: FieldPath) -> list[FieldPath]:
    """The same field of each container, or of each volume."""
    for depth, step in enumerate(field):
        if isinstance(step, int):
            count = len(list_at(found.value, *field[:depth]))
            return [(*field[:depth], index, *field[depth + 1 :]) for index in range(count)]
    return [field]


def _edit_at(site: _Site, change: FieldChange) -> SourceEdit:
    edit = Edit(site.path, change.value)
    if site.is_new_operation:
        edit = Edit((APPEND,), json_patch([edit])[0])
    return SourceEdit(site.snippet.place, edit)


def _add_patch(
    plan: Plan, changes: list[FieldChange], may_edit: Callable[[str], bool], *, as_json: bool
) -> None:
    rendering, found = changes[0].rendering, changes[0].found
    origins = _origins(rendering)
    document = origins.kustomization.document
    if not may_edit(document.name):
        position = origins.locate(found, changes[0].field)
        cause = (
            f"{describe(found)} needs a patch in {rendering.build.name}, which is outside the "
            "paths given; name that folder too"
        )
        plan.unfixed.append(InputError(cause, position.file, position.line))
        return
    target = {"kind": found.kind, "name": origins.name_when_patched(found)}
    namespaces = {
        text_at(other.value, "metadata", "namespace")
        for other in rendering.objects.values()
        if describe(other) == describe(found)
    }
    if len(namespaces) > 1:
        target["namespace"] = text_at(found.value, "metadata", "namespace") or "default"
    entry = patches_entry(changes, target, as_json=as_json)
    plan.edits.append(SourceEdit(SourceLocation(document), Edit(("patches", APPEND), entry)))
    plan.changes += changes


def _origins(rendering: Rendering) -> OverlayOrigins:
    assert isinstance(rendering.origins, OverlayOrigins)
    return rendering.origins
