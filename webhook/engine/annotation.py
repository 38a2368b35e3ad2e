"""The `plimsoll.dev/patched` annotation, which records what our patch did to a pod.

    app: requests.cpu=100m, limits.memory=1Gi (was 512Mi); cache: sizeLimit=1Gi
    app: requests.memory=1Gi, limits.memory=1Gi, memory learned

Running pods carry it from one release to the next, so its format must not change.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from msgspec import Struct

from webhook.engine.findings import Change
from webhook.kube.pod import Pod, Resources
from webhook.kube.quantity import Quantity, QuantityError

PATCHED = "plimsoll.dev/patched"
TRUNCATED = "..."
"""Ends an annotation for which the pod had no more room."""

_MAX_CACHED_LENGTH = 4096
_ITEM = re.compile(
    r"(sizeLimit|requests|limits)(?:\.([^= ]+))?(?:=(\S+)| removed)(?: \(was (\S+)\))?"
)


class RecordedChange(Struct, frozen=True, gc=False):
    name: str
    """Of the container or the volume, or `pod`."""
    field: str
    """`requests`, `limits` or `sizeLimit`."""
    resource: str | None
    value: str | None
    """None if we removed it."""
    was: str | None
    """None if we added it."""


def format_changes(changes: Iterable[Change]) -> str:
    by_name: dict[str, list[str]] = {}
    for change in changes:
        value = " removed" if change.value is None else f"={change.value}"
        was = "" if change.was is None else f" (was {change.was})"
        by_name.setdefault(change.name, []).append(f"{change.field}{value}{was}")
        if change.is_learned and change.side == "limit":
            by_name[change.name].append(f"{change.resource} learned")
    return "; ".join([f"{name or 'pod'}: {', '.join(items)}" for name, items in by_name.items()])


def annotation_text(text: str, earlier: str, max_length: int) -> str:
    """`text` is from `format_changes`. `earlier` is from our first call, if this is the second."""
    if earlier:
        text = earlier if text in earlier else f"{earlier}; {text}"
    return text if len(text) <= max_length else text[: max_length - len(TRUNCATED)] + TRUNCATED


def parse_annotation(text: str) -> tuple[RecordedChange, ...]:
    """Anyone can write the annotation, so whatever does not fit the format is skipped."""
    return _parse_cached(text) if len(text) <= _MAX_CACHED_LENGTH else _parse(text)


def _parse(text: str) -> tuple[RecordedChange, ...]:
    changes = []
    for clause in text.split("; "):
        name, _, items = clause.partition(": ")
        for item in items.split(", "):
            if (found := _ITEM.fullmatch(item)) and not item.endswith(TRUNCATED):
                changes.append(RecordedChange(name, *found.groups()))
    return tuple(changes)


_parse_cached = lru_cache(maxsize=256)(_parse)


def undo_patch(pod: Pod, resized: str | None = None) -> None:
    """Make a running pod, in place, what its replacement will be when it arrives at admission.

    Otherwise today's defaults would pass for the author's values. A value that has changed since
    we wrote it stays, unless it is of the resource that we have `resized`.
    """
    text = pod.annotations.get(PATCHED)
    if not text or pod.spec is None:
        return
    resources = {"pod": pod.spec.resources} | {c.name: c.resources for c, _ in pod.all_containers()}
    empty_dirs = {str(v.get("name")): v.get("emptyDir") for v in pod.spec.volumes or ()}
    # The latest first, since a second call may have changed a value again.
    for change in reversed(parse_annotation(text)):
        if change.field == "sizeLimit":
            _restore(empty_dirs.get(change.name), change.field, change, None)
        elif written := resources.get(change.name):
            if (change.field, change.resource, change.was) == ("limits", resized, None):
                _lower_request(_amounts(written, "requests"), change)
            _restore(_amounts(written, change.field), change.resource or "", change, resized)


def _amounts(written: Resources, field: str) -> object:
    if getattr(written, field) is None:
        setattr(written, field, {})
    return getattr(written, field)


def _lower_request(requests: object, limit: RecordedChange) -> None:
    """A lone request that we copied to the limit is in no record, and our resize raised both."""
    if isinstance(requests, dict) and limit.resource in requests:
        with suppress(QuantityError):
            if Quantity.parse(requests[limit.resource]) > Quantity.parse(limit.value):
                requests[limit.resource] = limit.value


def _restore(values: object, key: str, change: RecordedChange, resized: str | None) -> None:
    if isinstance(values, dict) and (
        key == resized or _is_same_amount(values.get(key), change.value)
    ):
        values.pop(key, None)
        if change.was is not None:
            values[key] = change.was


def _is_same_amount(stored: object, recorded: str | None) -> bool:
    if stored == recorded or stored is None or recorded is None:
        return stored == recorded
    try:
        return Quantity.parse(stored) == Quantity.parse(recorded)
    except QuantityError:
        return False
