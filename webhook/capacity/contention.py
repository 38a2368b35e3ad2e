"""The CPU that each pod on a node gets when all of them are busy."""

from collections.abc import Sequence
from fractions import Fraction

from webhook.capacity.footprint import Footprint
from webhook.kube.resources import CPU

_FEWEST_SHARES, _MOST_SHARES = 2, 262_144


def cpu_when_busy(pods: Sequence[Footprint], pool: int) -> list[int]:
    """Millicores of `pool`, in the order of `pods`.

    As in the kubelet's tree of cgroups, each Guaranteed pod competes with the Burstable pods as
    one group and with the BestEffort pods as another; then each group divides what it won.
    """
    requests = [pod.requests.get(CPU, 0) for pod in pods]
    caps = [pod.ceilings[CPU] or pool for pod in pods]
    groups = [[i] for i, pod in enumerate(pods) if pod.qos == "Guaranteed"]
    for qos in ("Burstable", "BestEffort"):
        groups.append([i for i, pod in enumerate(pods) if pod.qos == qos])

    won = _divide(
        Fraction(pool),
        [(sum(requests[i] for i in group), sum(caps[i] for i in group)) for group in groups],
    )
    gets: dict[int, Fraction] = {}
    for group, amount in zip(groups, won, strict=True):
        parts = _divide(amount, [(requests[i], caps[i]) for i in group])
        gets.update(zip(group, parts, strict=True))
    return [round(gets[i]) for i in range(len(pods))]


def _divide(pool: Fraction, claims: list[tuple[int, int]]) -> list[Fraction]:
    """Each claim is a request and a cap. What one cannot use is divided among the rest."""
    weights = [min(max(r * 1024 // 1000, _FEWEST_SHARES), _MOST_SHARES) for r, _ in claims]
    caps = [Fraction(cap) for _, cap in claims]
    parts, competing = [Fraction(0)] * len(claims), sum(weights)
    for i in sorted(range(len(claims)), key=lambda i: caps[i] / weights[i]):
        parts[i] = min(caps[i], pool * weights[i] / competing)
        pool, competing = pool - parts[i], competing - weights[i]
    return parts
