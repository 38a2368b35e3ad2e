"""From changes to the smallest edits that make them in the pod as it was written."""

from collections.abc import Iterable, Iterator

from webhook.engine.findings import Change
from webhook.kube.edit import Edit
from webhook.kube.pod_resources import PodResources, ResourceRequirements
from webhook.kube.resources import COMPUTE, Side


def edits_for(pod: PodResources, changes: Iterable[Change]) -> list[Edit]:
    edits: list[Edit] = []
    by_index: dict[int, list[Change]] = {}
    for change in changes:
        if change.resource:
            by_index.setdefault(change.index, []).append(change)
        elif change.value is not None:
            volume = next(volume for volume in pod.empty_dirs if volume.path == change.path)
            size = change.value.text
            if volume.written.declared:
                edits.append(Edit((*change.path, "sizeLimit"), size))
            else:
                edits.append(Edit(change.path, {"sizeLimit": size}))
    all_requirements = pod.all_requirements()
    for index, own in by_index.items():
        edits += _resources_edits(all_requirements[index], own)
    return edits


def _resources_edits(requirements: ResourceRequirements, changes: list[Change]) -> Iterator[Edit]:
    values: dict[Side, dict[str, str | None]] = {"request": {}, "limit": {}}
    for change in changes:
        assert change.side and change.resource
        values[change.side][change.resource] = None if change.value is None else change.value.text
    # A request that is not written follows its limit, so it is pinned before that limit moves.
    # At the pod level, both requests depend on there being some limit.
    for resource in COMPUTE if requirements.role == "pod" and values["limit"] else values["limit"]:
        if resource in requirements.requests and resource not in (
            requirements.as_written("request") or ()
        ):
            values["request"].setdefault(resource, requirements.requests[resource].text)

    new_maps = {}
    for side, changed in values.items():
        written = requirements.as_written(side)
        if written is not None:
            for resource, value in changed.items():
                if value is not None or resource in written:
                    yield Edit((*requirements.path, f"{side}s", resource), value)
        elif added := {resource: value for resource, value in changed.items() if value is not None}:
            new_maps[f"{side}s"] = added
    if requirements.written is not None:
        yield from (Edit((*requirements.path, key), added) for key, added in new_maps.items())
    elif new_maps:
        yield Edit(requirements.path, new_maps)
