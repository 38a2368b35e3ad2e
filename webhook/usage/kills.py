"""The OOM kills and storage evictions that a pod's status records, each with its limit."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from webhook.engine.annotation import PATCHED, parse_annotation
from webhook.kube.pod import Resources
from webhook.kube.quantity import Quantity, QuantityError
from webhook.kube.resources import MEMORY, STORAGE
from webhook.kube.stored_pod import ContainerStatus, StoredPod
from webhook.usage.model import Kill

# The kubelet names the limit only in its message. An eviction for a node's pressure names none.
_EVICTIONS: dict[Literal["container", "pod", "volume"], re.Pattern[str]] = {
    "container": re.compile(r'Container (\S+) exceeded its local ephemeral storage limit "(\S+)"'),
    "pod": re.compile(r"()storage usage exceeds the total limit of containers ([\w.]*\w)"),
    "volume": re.compile(r'Usage of EmptyDir volume "(\S+)" exceeds the limit "(\S+)"'),
}


def kills_of(pod: StoredPod) -> Iterator[Kill]:
    """`pod` must still hold our patch."""
    for status in pod.status.all_container_statuses:
        states = (state.terminated for state in (status.state, status.last_state) if state)
        if any(ended and ended.reason == "OOMKilled" for ended in states):
            yield _oom_kill(pod, status)
    if pod.status.reason != "Evicted":
        return
    for scope, pattern in _EVICTIONS.items():
        if (found := pattern.search(pod.status.message or "")) and (limit := _amount(found[2])):
            name = found[1]
            if scope == "pod":
                is_ours = bool(_patched_limits(pod, "limits", STORAGE))
            elif scope == "volume":
                is_ours = _patched_limits(pod, "sizeLimit", None).get(name) == limit
            else:
                is_ours = _patched_limits(pod, "limits", STORAGE).get(name) == limit
            yield Kill("Evicted", scope, name, STORAGE, limit, pod.name, is_ours)


def _oom_kill(pod: StoredPod, status: ContainerStatus) -> Kill:
    name = status.name or ""
    written = next((c.resources for c, _ in pod.all_containers() if c.name == name), None)
    patched = _patched_limits(pod, "limits", MEMORY)
    if not _memory_limit(written) and (shared := _memory_limit(pod.spec.resources)):
        return Kill(
            "OOMKilled", "pod", name, MEMORY, shared, pod.name, patched.get("pod") == shared
        )
    # During a resize, the status has the limit that is in force.
    limit = _memory_limit(status.resources) or _memory_limit(written)
    is_ours = limit is not None and patched.get(name) == limit
    return Kill("OOMKilled", "container", name, MEMORY, limit, pod.name, is_ours)


def _patched_limits(pod: StoredPod, field: str, resource: str | None) -> dict[str, Quantity | None]:
    changes = parse_annotation(pod.annotations.get(PATCHED) or "")
    return {c.name: _amount(c.value) for c in changes if (c.field, c.resource) == (field, resource)}


def _memory_limit(resources: Resources | None) -> Quantity | None:
    return _amount((resources.limits or {}).get(MEMORY)) if resources else None


def _amount(value: object) -> Quantity | None:
    with suppress(QuantityError):
        return Quantity.parse(value) or None
    return None
