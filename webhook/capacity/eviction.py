"""Which pods a node gives up first when memory or disk runs short.

The kubelet ranks pods by whether they use more than they requested, then by priority, then by how
much more. Usage is not known here, so each pod is taken to use as much as it can.
"""

from math import inf
from typing import Literal

from msgspec import Struct

from webhook.capacity.footprint import Footprint
from webhook.capacity.objects import StoredPod
from webhook.kube.resources import MEMORY
from webhook.kube.totals import containers_total

Reason = Literal["no-request", "no-limit", "limit-above-request", "within-request", "critical"]

_CRITICAL_PRIORITY = 2_000_000_000
_PROTECTED, _UNPROTECTED = -997, 1000


class Risk(Struct, frozen=True):
    reason: Reason
    priority: int
    request: int
    ceiling: int | None

    @property
    def exposed(self) -> bool:
        """Whether it can be in the group that is evicted first."""
        return self.reason not in ("within-request", "critical")

    @property
    def order(self) -> tuple[bool, bool, int, float, int]:
        """Sorts the pod that is most at risk first."""
        excess = inf if self.ceiling is None else self.ceiling - self.request
        return self.reason == "critical", not self.exposed, self.priority, -excess, self.request


def risk(pod: StoredPod, taken: Footprint, resource: str) -> Risk:
    request, ceiling = taken.requests.get(resource, 0), taken.ceilings[resource]
    reason: Reason
    if _is_critical(pod):
        reason = "critical"
    elif ceiling is not None and ceiling <= request:
        reason = "within-request"
    elif not request:
        reason = "no-request"
    else:
        reason = "no-limit" if ceiling is None else "limit-above-request"
    return Risk(reason, pod.spec.priority or 0, request, ceiling)


def oom_score(pod: StoredPod, taken: Footprint, capacity: int) -> int:
    """The highest `oom_score_adj` among its running containers, on a node with this much memory."""
    is_node_critical = _is_critical(pod) and pod.spec.priority_class_name == "system-node-critical"
    if taken.qos == "Guaranteed" or is_node_critical:
        return _PROTECTED
    if taken.qos == "BestEffort":
        return _UNPROTECTED
    containers, pod_level = taken.pod.containers, taken.pod.pod_level
    # No sidecar scores above the app container that requests least.
    request = min((c.requests.get(MEMORY, 0) for c in containers if c.role == "app"), default=0)
    if containers and pod_level and MEMORY in pod_level.requests:
        unclaimed = pod_level.requests[MEMORY] - (
            containers_total(containers, MEMORY, "request") or 0
        )
        request += unclaimed // len(containers)
    score = 1000 - 1000 * request // max(capacity, 1)
    return min(max(score, 1000 + _PROTECTED), _UNPROTECTED - 1)


def _is_critical(pod: StoredPod) -> bool:
    """The kubelet never evicts these."""
    return pod.is_mirror or (pod.spec.priority or 0) >= _CRITICAL_PRIORITY
