"""A running pod as it was before our patch, which is how its replacement will arrive.

Otherwise today's defaults would pass for the author's values, and a new policy's would not show.
"""

import re
from functools import lru_cache
from typing import Any

from webhook.admission.reply import PATCHED
from webhook.capacity.objects import StoredPod
from webhook.kube.pod import Resources
from webhook.kube.quantity import Quantity, QuantityError

# One item of `engine.wording.describe_changes`.
_ITEM = re.compile(
    r"(sizeLimit|requests|limits)(?:\.([^= ]+))?(?:=(\S+)| removed)(?: \(was (\S+)\))?"
)

_Entry = tuple[str, str, str, str | None, str | None]
"""The container or volume, the field, the resource, our value and the author's."""


def unpatch(pod: StoredPod) -> None:
    """In place. A value that has changed since we wrote it stays."""
    note = pod.annotations.get(PATCHED)
    if not note:
        return
    stanzas = {"pod": pod.spec.resources} | {c.name: c.resources for c, _ in pod.spec.members()}
    for name, field, resource, ours, theirs in _entries(note[:8192]):
        if field == "sizeLimit":
            volumes = (v.get("emptyDir") for v in pod.spec.volumes or () if v.get("name") == name)
            _restore(next(volumes, None), field, ours, theirs)
        elif stanza := stanzas.get(name):
            _restore(_side(stanza, field), resource, ours, theirs)


@lru_cache(maxsize=1024)
def _entries(note: str) -> list[_Entry]:
    """The latest first, since a second call may have changed a value again."""
    entries = []
    for clause in note.split("; "):
        name, _, items = clause.partition(": ")
        for found in filter(None, map(_ITEM.fullmatch, items.split(", "))):
            entries.append((name, found[1], found[2] or "", found[3], found[4]))
    return entries[::-1]


def _side(stanza: Resources, field: str) -> dict[str, Any]:
    values = getattr(stanza, field) or {}
    setattr(stanza, field, values)
    return values


def _restore(values: object, key: str, ours: str | None, theirs: str | None) -> None:
    if isinstance(values, dict) and _is_same(values.get(key), ours):
        values.pop(key, None)
        if theirs is not None:
            values[key] = theirs


def _is_same(stored: object, ours: str | None) -> bool:
    if stored == ours or stored is None or ours is None:
        return stored == ours
    try:
        return Quantity.parse(stored) == Quantity.parse(ours)
    except QuantityError:
        return False
