"""The OOM kills and storage evictions that a pod's status records, each with its limit."""

import re
from collections.abc import Iterator
from contextlib import suppress

from webhook.kube.quantity import Quantity, QuantityError
from webhook.kube.resources import MEMORY, STORAGE
from webhook.kube.stored_pod import ContainerStatus, StoredPod
from webhook.usage.model import Kill
from webhook.usage.sizes import Scope, Size, SizeKey, Sizes

# The kubelet names the limit only in its message. An eviction for a node's pressure names none.
_EVICTIONS: dict[Scope, re.Pattern[str]] = {
    "container": re.compile(r'Container (\S+) exceeded its local ephemeral storage limit "(\S+)"'),
    "pod": re.compile(r"()storage usage exceeds the total limit of containers ([\w.]*\w)"),
    "volume": re.compile(r'Usage of EmptyDir volume "(\S+)" exceeds the limit "(\S+)"'),
}


def kills_of(pod: StoredPod, sizes: Sizes) -> Iterator[Kill]:
    """`sizes` are those that it ran with."""
    for status in pod.status.all_container_statuses:
        states = (state.terminated for state in (status.state, status.last_state) if state)
        if any(ended and ended.reason == "OOMKilled" for ended in states):
            yield _oom_kill(pod, status, {size.key: size for size in sizes})
    if pod.status.reason != "Evicted":
        return
    for scope, pattern in _EVICTIONS.items():
        if (found := pattern.search(pod.status.message or "")) and (limit := _amount(found[2])):
            is_ours = any(size.is_ours and size.key == (scope, found[1], STORAGE) for size in sizes)
            yield Kill("Evicted", scope, found[1], STORAGE, limit, pod.name, is_ours)


def _oom_kill(pod: StoredPod, status: ContainerStatus, sizes: dict[SizeKey, Size]) -> Kill:
    name = status.name or ""
    own, shared = sizes.get(("container", name, MEMORY)), sizes.get(("pod", "", MEMORY))
    if shared and shared.limit and not (own and own.limit):
        return Kill("OOMKilled", "pod", name, MEMORY, shared.limit, pod.name, shared.is_ours)
    # During a resize, the status has the limit that is in force.
    in_force = (status.resources and status.resources.limits) or {}
    limit = _amount(in_force.get(MEMORY)) or (own.limit if own else None)
    is_ours = bool(own and own.is_ours and own.limit == limit)
    return Kill("OOMKilled", "container", name, MEMORY, limit, pod.name, is_ours)


def _amount(value: object) -> Quantity | None:
    with suppress(QuantityError):
        return Quantity.parse(value) or None
    return None
