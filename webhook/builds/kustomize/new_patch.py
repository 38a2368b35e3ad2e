"""A patch to add to an overlay, for what cannot be changed where it is set."""

from collections.abc import Sequence
from typing import Any

import yaml

from webhook.builds.changes import FieldChange
from webhook.builds.fields import field_at, list_at, text_at
from webhook.kube.edit import Edit, json_patch, json_pointer
from webhook.kube.workloads import BUILT_IN
from webhook.manifests.editor import NULL, apply_edits
from webhook.manifests.objects import Object
from webhook.text import FieldPath

_BUILT_IN = {(each.group, each.kind) for each in BUILT_IN}


def patches_entry(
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
    return tests + json_patch(Edit(path, field_at(new, path)) for path in paths)


def _item(field: FieldPath) -> FieldPath:
    """The container or volume that a field is in. Pod-level resources are in neither."""
    depth = next((depth for depth, step in enumerate(field, 1) if isinstance(step, int)), 0)
    return field[:depth]


def _first_missing(value: Any, field: FieldPath) -> FieldPath:
    """The first missing parent, or else the field: a JSON patch adds only to what exists."""
    paths = (field[:depth] for depth in range(1, len(field)))
    return next((path for path in paths if field_at(value, path) is None), field)
