"""Which pods lose when a node runs short: of memory or disk by eviction, of CPU by its shares.

The kubelet ranks pods by whether they use more than they requested, then by priority, then by how
much more. Usage is not known here, so each pod is assumed to use as much as it can.
"""

from collections.abc import Sequence
from fractions import Fraction
from math import inf
from typing import Literal

from msgspec import Struct

from webhook.capacity.pod_allocation import PodAllocation
from webhook.kube.resources import CPU, MEMORY, STORAGE
from webhook.kube.stored_pod import StoredPod
from webhook.kube.totals import containers_total

EvictionReason = Literal[
    "no-request", "no-limit", "limit-above-request", "within-request", "critical"
]

EVICTION_RESOURCES = (MEMORY, STORAGE)
_CRITICAL_PRIORITY = 2_000_000_000
_GUARANTEED_OOM_SCORE, _BEST_EFFORT_OOM_SCORE = -997, 1000
_MIN_SHARES, _MAX_SHARES = 2, 262_144


class EvictionRisk(Struct, frozen=True):
    reason: EvictionReason
    priority: int
    request: int
    maximum: int | None

    @property
    def exposed(self) -> bool:
        """Whether it can be in the group that is evicted first."""
        return self.reason not in ("within-request", "critical")

    @property
    def order(self) -> tuple[bool, bool, int, float, int]:
        """Sorts the pod that is most at risk first."""
        excess = inf if self.maximum is None else self.maximum - self.request
        return self.reason == "critical", not self.exposed, self.priority, -excess, self.request


def eviction_risk(pod: StoredPod, allocation: PodAllocation, resource: str) -> EvictionRisk:
    request, maximum = allocation.requests.get(resource, 0), allocation.max_usage[resource]
    reason: EvictionReason
    if _is_critical(pod):
        reason = "critical"
    elif maximum is not None and maximum <= request:
        reason = "within-request"
    elif not request:
        reason = "no-request"
    else:
        reason = "no-limit" if maximum is None else "limit-above-request"
    return EvictionRisk(reason, pod.spec.priority or 0, request, maximum)


def oom_score(pod: StoredPod, allocation: PodAllocation, capacity: int) -> int:
    """The highest `oom_score_adj` among its running containers, on a node with this much memory."""
    is_node_critical = _is_critical(pod) and pod.spec.priority_class_name == "system-node-critical"
    if allocation.qos == "Guaranteed" or is_node_critical:
        return _GUARANTEED_OOM_SCORE
    if allocation.qos == "BestEffort":
        return _BEST_EFFORT_OOM_SCORE
    containers, pod_level = allocation.pod.containers, allocation.pod.pod_level
    # No sidecar scores above the app container that requests least.
    request = min((c.requests.get(MEMORY, 0) for c in containers if c.role == "app"), default=0)
    if containers and pod_level and MEMORY in pod_level.requests:
        claimed = containers_total(containers, MEMORY, "request") or 0
        request += (pod_level.requests[MEMORY] - claimed) // len(containers)
    score = 1000 - 1000 * request // max(capacity, 1)
    return min(max(score, 1000 + _GUARANTEED_OOM_SCORE), _BEST_EFFORT_OOM_SCORE - 1)


def _is_critical(pod: StoredPod) -> bool:
    """The kubelet never evicts these."""
    return pod.is_mirror or (pod.spec.priority or 0) >= _CRITICAL_PRIORITY


def cpu_when_busy(pods: Sequence[PodAllocation], available: int) -> list[int]:
    """Millicores of `available`, in the order of `pods`.

    As in the kubelet's tree of cgroups, each Guaranteed pod competes with the Burstable pods as
    one group and with the BestEffort pods as another; then each group divides what it received.
    """
    requests = [pod.requests.get(CPU, 0) for pod in pods]
    caps = [pod.max_usage[CPU] or available for pod in pods]
    groups = [[i] for i, pod in enumerate(pods) if pod.qos == "Guaranteed"]
    for qos in ("Burstable", "BestEffort"):
        groups.append([i for i, pod in enumerate(pods) if pod.qos == qos])

    received = _divide(
        Fraction(available),
        [(sum(requests[i] for i in group), sum(caps[i] for i in group)) for group in groups],
    )
    millicores: dict[int, Fraction] = {}
    for group, amount in zip(groups, received, strict=True):
        parts = _divide(amount, [(requests[i], caps[i]) for i in group])
        millicores.update(zip(group, parts, strict=True))
    return [round(millicores[i]) for i in range(len(pods))]


def _divide(available: Fraction, claims: list[tuple[int, int]]) -> list[Fraction]:
    """Each claim is a request and a cap. What one cannot use is divided among the rest."""
    weights = [_cpu_shares(request) for request, _ in claims]
    caps = [Fraction(cap) for _, cap in claims]
    parts, competing = [Fraction(0)] * len(claims), sum(weights)
    for i in sorted(range(len(claims)), key=lambda i: caps[i] / weights[i]):
        parts[i] = min(caps[i], available * weights[i] / competing)
        available, competing = available - parts[i], competing - weights[i]
    return parts


def _cpu_shares(millicores: int) -> int:
    """The weight that the kubelet gives a cgroup with this request."""
    return min(max(millicores * 1024 // 1000, _MIN_SHARES), _MAX_SHARES)
