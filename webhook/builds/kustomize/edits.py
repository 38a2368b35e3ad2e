"""Chooses the base or patch in which to make each change to the overlays of a run.

A change starts at the last layer that sets its request or its limit. While that layer is outside
the paths given, or shared with an object that needs something else, the change moves on to the
next. After the last layer comes a new patch in the overlay.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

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


_Route = list[tuple[int, _Site]]
"""The sites that are left for a change, each with the index of its layer. The first is in use."""


def plan_overlay_edits(
    renderings: Sequence[Rendering],
    changes: Sequence[FieldChange],
    may_edit: Callable[[str], bool],
    patch_only: Collection[Build],
) -> Plan:
    """`renderings` are of all the overlays in the run. Those in `patch_only` get a new patch."""
    routes = {
        change: [] if change.rendering.build in patch_only else list(_route(change, may_edit))
        for change in changes
    }
    sharing = _Sharing(renderings, routes)
    while blocked := sharing.blocked_changes():
        for change in blocked:
            del routes[change][0]

    plan = Plan()
    at_sites: dict[_Site, FieldChange] = {}
    to_patch: dict[SourceLocation, list[FieldChange]] = defaultdict(list)
    for change, route in routes.items():
        if route:
            at_sites[route[0][1]] = change
            plan.changes.append(change)
        else:
            to_patch[change.found.place].append(change)
    plan.edits += [_edit_at(site, change) for site, change in at_sites.items()]
    for own in to_patch.values():
        _add_patch(plan, own, may_edit, as_json=own[0].rendering.build in patch_only)
    return plan


class _Sharing:
    """Which objects a site feeds."""

    def __init__(self, renderings: Sequence[Rendering], routes: dict[FieldChange, _Route]) -> None:
        self._routes = routes
        self._changes = {(change.found.place, change.field): change for change in routes}
        self._users: dict[Snippet, list[tuple[Object, list[Layer]]]] = defaultdict(list)
        for rendering in renderings:
            for found in rendering.objects.values():
                layers = _origins(rendering).layers(found)
                for snippet in {layer.snippet for layer in layers}:
                    self._users[snippet].append((found, layers))

    def blocked_changes(self) -> list[FieldChange]:
        """Those whose site also feeds an object that must not get the same value."""
        by_site: dict[_Site, list[FieldChange]] = defaultdict(list)
        for change, route in self._routes.items():
            if route:
                by_site[route[0][1]].append(change)
        return [
            change
            for site, changes in by_site.items()
            if len({str(each.value) for each in changes}) > 1 or self._harms(site, changes[0].field)
            for change in changes
        ]

    def _harms(self, site: _Site, example: FieldPath) -> bool:
        for found, layers in self._users[site.snippet]:
            for field in _in_every_item(found, example):
                for index, _ in (e for e in _sites(found, layers, field) if e[1] == site):
                    change = self._changes.get((found.place, field))
                    if change:
                        route = self._routes[change]
                        is_settled = not route or route[0][0] >= index
                    else:
                        is_settled = _last_to_set(found, layers, [field]) > index
                    if not is_settled:
                        return True
        return False


def _route(change: FieldChange, may_edit: Callable[[str], bool]) -> Iterator[tuple[int, _Site]]:
    found, field = change.found, change.field
    layers = _origins(change.rendering).layers(found)
    # The request stays beside its limit, so that the layers below remain valid by themselves.
    start = _last_to_set(found, layers, request_and_limit(field))
    sites = [(index, site) for index, site in _sites(found, layers, field) if index >= start]
    if change.value is None:
        # Deleting a line would only uncover the value of an earlier layer.
        setters = [
            i for i, e in enumerate(layers) if (s := e.slot(found.value, field)) and s.overrides
        ]
        sites = [
            (index, site)
            for index, site in sites
            if site.is_new_operation or (setters == [index] and layers[index].pointer != field)
        ]
    for index, site in sites:
        if site.snippet.is_editable and may_edit(site.snippet.place.document.name):
            yield index, site


def _sites(found: Object, layers: list[Layer], field: FieldPath) -> Iterator[tuple[int, _Site]]:
    for index, layer in enumerate(layers):
        if slot := layer.slot(found.value, field):
            yield index, _Site(layer.snippet, slot.path)
        elif (
            layer.pointer
            and layer.pointer[: len(field) - 2] == field[:-2]
            and field_at(found.value, field[:-1]) is not None
        ):
            yield index, _Site(layer.snippet, field, is_new_operation=True)


def _last_to_set(found: Object, layers: list[Layer], fields: list[FieldPath]) -> int:
    slots = ((i, layer.slot(found.value, f)) for i, layer in enumerate(layers) for f in fields)
    return max((index for index, slot in slots if slot and slot.overrides), default=0)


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
