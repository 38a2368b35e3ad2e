"""From changes to the smallest edits that make them in the pod as it was written."""

from collections.abc import Iterable, Iterator

from webhook.engine.findings import POD_WIDE, Change
from webhook.kube.edit import Edit
from webhook.kube.resources import COMPUTE, Side
from webhook.kube.sizes import SizedPod, Sizes


def edits_for(pod: SizedPod, changes: Iterable[Change]) -> list[Edit]:
    edits: list[Edit] = []
    by_stanza: dict[int, list[Change]] = {}
    for change in changes:
        if change.resource:
            by_stanza.setdefault(change.position, []).append(change)
        elif change.value is not None:
            volume = next(volume for volume in pod.scratch if volume.path == change.path)
            size = change.value.text
            if volume.written.declared:
                edits.append(Edit((*change.path, "sizeLimit"), size))
            else:
                edits.append(Edit(change.path, {"sizeLimit": size}))
    for position, own in by_stanza.items():
        sizes = pod.budget if position == POD_WIDE and pod.budget else pod.containers[position]
        edits += _stanza_edits(sizes, own)
    return edits


def _stanza_edits(sizes: Sizes, changes: list[Change]) -> Iterator[Edit]:
    values: dict[Side, dict[str, str | None]] = {"request": {}, "limit": {}}
    for change in changes:
        assert change.side and change.resource
        values[change.side][change.resource] = None if change.value is None else change.value.text
    # A request that is not written follows its limit, so it is pinned before that limit moves.
    # At the pod level, both requests hang on there being some limit.
    for resource in COMPUTE if sizes.role == "pod" and values["limit"] else values["limit"]:
        if resource in sizes.requests and resource not in (sizes.as_written("request") or ()):
            values["request"].setdefault(resource, sizes.requests[resource].text)

    fresh = {}
    for side, changed in values.items():
        written = sizes.as_written(side)
        if written is not None:
            for resource, value in changed.items():
                if value is not None or resource in written:
                    yield Edit((*sizes.path, f"{side}s", resource), value)
        elif added := {resource: value for resource, value in changed.items() if value is not None}:
            fresh[f"{side}s"] = added
    if sizes.written is not None:
        yield from (Edit((*sizes.path, key), added) for key, added in fresh.items())
    elif fresh:
        yield Edit(sizes.path, fresh)
