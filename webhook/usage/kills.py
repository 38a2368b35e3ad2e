"""Kills and failures that a pod's status or its kubelet's Event records, with their limits."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from webhook.cluster.inventory.base import ApiResource, Inventory
from webhook.engine.annotation import PATCHED, parse_annotation
from webhook.kube.meta import KubeObject, OwnerReference, seconds_of
from webhook.kube.quantity import Quantity, QuantityError
from webhook.kube.resources import MEMORY, STORAGE
from webhook.kube.stored_pod import ContainerStatus, StoredPod, Terminated
from webhook.usage.model import Kill
from webhook.usage.sizes import POD_MEMORY, Scope, Size, Sizes, size_at

_RESIZE_SECONDS = 10
"""A kubelet may take this long to carry out a resize."""
EVICTION_EVENTS = ApiResource("", "Event", "events", selector="reason=Evicted")

# The kubelet names the limit only in its message. An eviction for a node's pressure names none.
_EVICTIONS: dict[Scope, re.Pattern[str]] = {
    "container": re.compile(r'Container (\S+) exceeded its local ephemeral storage limit "(\S+)"'),
    "pod": re.compile(r"()storage usage exceeds the total limit of containers ([\w.]*\w)"),
    "volume": re.compile(r'Usage of EmptyDir volume "(\S+)" exceeds the limit "(\S+)"'),
}


class Eviction(KubeObject, kw_only=True):
    """A kubelet's Event. It is the only trace if the pod then exits with 0, or is replaced."""

    involved_object: OwnerReference
    reason: str = ""
    message: str = ""


def read_evictions(inventory: Inventory, only: Sequence[str]) -> dict[tuple[str, str], Eviction]:
    """By the namespace and name of the pod."""
    events = inventory.list_in(only, EVICTION_EVENTS, msgspec.json.Decoder(Eviction).decode)
    evictions = sorted((e for e in events if e.reason == "Evicted"), key=lambda each: each.created)
    return {(each.namespace, each.involved_object.name): each for each in evictions}


def kills_of(
    pod: StoredPod, sizes: Sizes, eviction: Eviction | None = None, pressure_until: float = -1
) -> Iterator[Kill]:
    """`sizes` are those that it ran with. Its node was short of memory until `pressure_until`."""
    is_stopped = bool(eviction or pod.status.reason or pod.meta.deletion_timestamp)
    for status in pod.status.all_container_statuses:
        for state in (status.last_state, status.state):
            if not (ended := state and state.terminated):
                continue
            # What a kubelet stops on purpose ends with 137 or 143 too.
            has_failed = ended.exit_code and not (is_stopped or status.ready)
            was_killed = ended.exit_code == 137 and state is status.last_state
            if ended.reason == "OOMKilled" or has_failed or was_killed:
                yield _memory_kill(pod, status, ended, sizes, pressure_until)
    if eviction or pod.status.reason == "Evicted":
        yield from _storage_kills(pod, sizes, eviction)


def sizes_in_force(pod: StoredPod, sizes: Sizes, kills: Sequence[Kill]) -> Sizes:
    """Our resize changes the spec at once, but may wait for room, or miss the container."""
    if not (resized := _resized_at(pod)):
        return sizes
    statuses = {each.name: each for each in pod.status.all_container_statuses}
    later = [k for k in kills if k.reason == "OOMKilled" and k.time > resized + _RESIZE_SECONDS]

    def in_force(size: Size) -> Size:
        if not (size.is_ours and size.resource == MEMORY and size.name in statuses):
            return size
        had = [_limit_in(statuses[size.name]), *(k.limit for k in later if k.key == size.key)]
        return replace(size, limit=min(filter(None, [size.limit, *had])))

    return tuple(map(in_force, sizes))


def _storage_kills(pod: StoredPod, sizes: Sizes, event: Eviction | None) -> Iterator[Kill]:
    message = pod.status.message if pod.status.reason == "Evicted" or not event else event.message
    # Without its Event, an eviction has no time, but it is the last thing to happen to a pod.
    times = (
        [event.created] if event else [c.last_transition_time for c in pod.status.conditions or ()]
    )
    for scope, pattern in _EVICTIONS.items():
        if (found := pattern.search(message or "")) and (limit := _amount(found[2])):
            size = size_at(sizes, (scope, found[1], STORAGE))
            # A tenant can write an Event, and a StatefulSet's next pod has the same name.
            if pod.status.reason == "Evicted" or (size and size.limit == limit):
                is_ours, time = bool(size and size.is_ours), max(map(seconds_of, times), default=0)
                yield Kill("Evicted", scope, found[1], STORAGE, limit, pod.name, is_ours, time)


def _memory_kill(
    pod: StoredPod, status: ContainerStatus, ended: Terminated, sizes: Sizes, pressure_until: float
) -> Kill:
    name, time = status.name or "", seconds_of(ended.finished_at)
    size, shared = size_at(sizes, ("container", name, MEMORY)), size_at(sizes, POD_MEMORY)
    scope: Scope = "container"
    limit: Quantity | None
    if shared and shared.limit and not (size and size.limit):
        scope, limit, is_ours = "pod", shared.limit, shared.is_ours
    else:
        limit, is_ours = _limit_at(ended, pod, status, size)
    kill = Kill("OOMKilled", scope, name, MEMORY, limit, pod.name, is_ours, time)
    if ended.reason != "OOMKilled":
        return replace(kill, reason="Error", exit_code=ended.exit_code, is_at_limit=False)
    return replace(kill, is_at_limit=time > pressure_until)


def _limit_at(
    ended: Terminated, pod: StoredPod, status: ContainerStatus, size: Size | None
) -> tuple[Quantity | None, bool]:
    """The limit that a container really had when it ended, and whether that was ours.

    Its last state survives a resize. And one that was not running just then goes on being killed
    at the old limit, while its status shows the new one (kubernetes/kubernetes issue 138760).
    """
    limit, resized = _limit_in(status) or (size.limit if size else None), _resized_at(pod)
    ran_through = (
        seconds_of(ended.started_at) <= resized < seconds_of(ended.finished_at) - _RESIZE_SECONDS
    )
    for change in parse_annotation(pod.annotations.get(PATCHED) or ""):
        if (change.name, change.field, change.resource) == (status.name, "limits", MEMORY):
            first = _amount(change.value)
            if first and limit and first <= limit and not (resized and ran_through):
                return first, change.was is None and (first < limit or bool(size and size.is_ours))
    if resized >= seconds_of(ended.finished_at) and resized:
        return None, False
    return limit, bool(size and size.is_ours and (limit or 0) <= (size.limit or 0))


def _limit_in(status: ContainerStatus) -> Quantity | None:
    return _amount(((status.resources and status.resources.limits) or {}).get(MEMORY))


def _resized_at(pod: StoredPod) -> int:
    resizes = pod.resizes
    return max(seconds_of(each.time) for each in resizes) if resizes else 0


def _amount(value: object) -> Quantity | None:
    with suppress(QuantityError):
        return Quantity.parse(value) or None
    return None
