"""Acting: giving a size that has risen to the pods that still run with less."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from webhook.capacity.allocation import NodeAllocation
from webhook.cluster.client import Client
from webhook.cluster.objects import collection
from webhook.cluster.sizes import LearnedLimit, LearnedWorkload
from webhook.kube.meta import seconds_of
from webhook.kube.resources import MEMORY
from webhook.kube.stored_pod import ContainerStatus, StoredPod
from webhook.learning.look import SeenPod
from webhook.text import printable
from webhook.usage.sizes import RESIZER, Size, SizeKey, size_at
from webhook.workloads.workload import Workload

SETTLED_SECONDS = 20
"""A container that was killed is resized only once it has run for this long again."""
REPLACEMENT_SECONDS = 120
"""For so long, a new pod that is not yet Ready holds up the next eviction."""
SUPPLY_SECONDS = 5
"""A pod that is this much younger than a size was made with it, or never will be."""
LONG_RUN_SECONDS = 600
"""After a run of this length, a kubelet restarts a container at once."""
CRITICAL_PRIORITY = 2_000_000_000
_REPLACED_BY = ("ReplicaSet", "StatefulSet", "DaemonSet")


class Action(NamedTuple):
    verb: Literal["resize", "evict"]
    seen: SeenPod
    limit: LearnedLimit
    size: Size
    """What its replacement would get."""

    @property
    def done(self) -> str:
        verb = "resized" if self.verb == "resize" else "evicted"
        return (
            f"{verb} pod {printable(self.seen.pod.name)}, for a memory limit of {self.size.limit}"
        )


def awaits_healing(workload: Workload) -> bool:
    """A quick test, which is true at least where `actions` has any."""
    supplied = _supplied(workload) if workload.learned else {}
    running = (s for s in workload.running_sizes if s.is_ours and s.key in supplied)
    return any((has.limit or 0) < (supplied[has.key].limit or 0) for has in running)


def _supplied(workload: Workload) -> dict[SizeKey, Size]:
    """The memory limits to heal to. They are the template's, since anyone can annotate a pod."""
    template = workload.template and workload.template.audited
    if not (workload.in_enforced_namespace and template and template.allowed):
        return {}
    return {s.key: s for s in template.sizes if s.is_ours and s.resource == MEMORY}


def actions(
    workload: Workload,
    entry: LearnedWorkload,
    pods: Sequence[SeenPod],
    nodes: Mapping[str, NodeAllocation],
    now: int,
) -> Iterator[Action]:
    supplied, evictions = _supplied(workload), []
    for limit in (each for each in entry.limits if each.size and each.key in supplied):
        size = supplied[limit.key]
        for seen in (each for each in pods if not each.pod.meta.deletion_timestamp):
            has = size_at(seen.sizes, size.key)
            statuses = seen.pod.status.all_container_statuses
            status = next((each for each in statuses if each.name == size.name), None)
            if not (has and has.is_ours and has.limit and status):
                continue
            if _is_stuck(workload, seen.pod, status, limit, size):
                node = nodes.get(seen.pod.spec.node_name or "")
                # One that works between kills is better than a replacement that stays Pending.
                if not _ran_long(status) or (node and _has_room(node, has, size)):
                    evictions.append(Action("evict", seen, limit, size))
            elif has.limit < (size.limit or 0) and _may_resize(seen, status, now):
                yield Action("resize", seen, limit, size)
    if evictions and _may_evict(workload, pods, evictions, now):
        yield evictions[0]


def _is_stuck(
    workload: Workload, pod: StoredPod, status: ContainerStatus, limit: LearnedLimit, size: Size
) -> bool:
    """A resize of a container that keeps being killed reports success, and does nothing."""
    kills = (k for k in workload.usage.kills if (k.pod, k.key) == (pod.name, size.key))
    was_killed = any(
        k.reason == "OOMKilled" and 0 < (k.limit or 0) < (size.limit or 0) for k in kills
    )
    is_replaced = pod.controller is not None and pod.controller.kind in _REPLACED_BY
    predates_size = seconds_of(pod.created) <= limit.raised_at + SUPPLY_SECONDS
    is_down = not (status.ready or (status.state and status.state.running))
    return was_killed and is_replaced and predates_size and is_down and not pod.is_ready


def _ran_long(status: ContainerStatus) -> bool:
    ends = (state.terminated for state in (status.state, status.last_state) if state)
    last = next(filter(None, ends), None)
    if not (last and (started := seconds_of(last.started_at))):
        return False
    return seconds_of(last.finished_at) - started >= LONG_RUN_SECONDS


def _has_room(node: NodeAllocation, has: Size, size: Size) -> bool:
    growth = (size.request or 0) - (has.request or 0)
    return node.requests[MEMORY] + growth <= node.allocatable[MEMORY]


def _may_resize(seen: SeenPod, status: ContainerStatus, now: int) -> bool:
    pod, running = seen.pod, status.state and status.state.running
    written = seen.container(status.name or "")
    is_settled = running and (
        not status.restart_count or now - seconds_of(running.started_at) >= SETTLED_SECONDS
    )
    restart = {"resourceName": MEMORY, "restartPolicy": "RestartContainer"}
    is_init = status in (pod.status.init_container_statuses or ())
    return bool(
        is_settled
        and (not is_init or written.get("restartPolicy") == "Always")
        and not pod.spec.resources  # Kubernetes resizes no container beyond its pod's total.
        and (pod.spec.priority or 0) < CRITICAL_PRIORITY
        and restart not in written.get("resizePolicy", ())
        and all(each.manager == RESIZER for each in pod.resizes)
    )


def _may_evict(
    workload: Workload, pods: Sequence[SeenPod], evictions: Sequence[Action], now: int
) -> bool:
    """One pod at a time, and only if there is room for its replacement."""
    stuck = {each.seen.pod.name for each in evictions}
    for pod in (each.pod for each in pods if each.pod.name not in stuck):
        is_starting = not pod.is_ready and now - seconds_of(pod.created) < REPLACEMENT_SECONDS
        if pod.meta.deletion_timestamp or is_starting:
            return False
    return not any(risk.type == "quota" for risk in workload.risks)


def carry_out(client: Client, action: Action) -> None:
    """Raises ApiError if it is refused. The pod's version keeps it from hitting any other pod."""
    pod, size = action.seen.pod, action.size
    path = f"{collection(pod.namespace, 'pods')}/{quote(pod.name, safe='')}"
    body: dict[str, Any]
    if action.verb == "evict":
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}}
        body["deleteOptions"] = {"preconditions": {"uid": pod.uid}}
        client.request("POST", f"{path}/eviction", body)
        return
    request = max(
        size.request or 0, *(s.request or 0 for s in action.seen.sizes if s.key == size.key)
    )
    resources = {"requests": {MEMORY: str(request)}, "limits": {MEMORY: str(size.limit)}}
    is_app = any(each.name == size.name for each in pod.spec.containers or ())
    body = {"metadata": {"resourceVersion": pod.meta.resource_version}}
    body["spec"] = {
        "containers" if is_app else "initContainers": [{"name": size.name, "resources": resources}]
    }
    merge = "application/strategic-merge-patch+json"
    client.request("PATCH", f"{path}/resize", body, content_type=merge, fieldManager=RESIZER)
