"""The CPU that each pod on a node gets when all of them are busy."""

from collections.abc import Sequence
from fractions import Fraction

from webhook.capacity.pod_allocation import PodAllocation
from webhook.kube.resources import CPU

_MIN_SHARES, _MAX_SHARES = 2, 262_144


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
