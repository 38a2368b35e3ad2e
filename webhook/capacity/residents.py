"""The pods of one node, and how each fares when the node is short of something."""

from collections.abc import Iterable

from msgspec import Struct

from webhook.capacity.contention import cpu_when_busy
from webhook.capacity.eviction import Risk, oom_score, risk
from webhook.capacity.footprint import Footprint
from webhook.capacity.ledger import Account, Ledger
from webhook.capacity.objects import StoredPod
from webhook.kube.resources import CPU, MEMORY, STORAGE

PRESSURES = (MEMORY, STORAGE)


class Resident(Struct):
    namespace: str
    name: str
    taken: Footprint
    busy_cpu: int
    """What it gets when every pod on the node is busy."""
    oom_score: int
    risks: dict[str, Risk]
    """Under each of `PRESSURES`."""


def residents(ledger: Ledger, node: Account, pods: Iterable[StoredPod]) -> list[Resident]:
    """Charges the node with those of `pods` that are on it."""
    here = [
        (pod, taken)
        for pod in pods
        if pod.spec.node_name == node.name and (taken := ledger.charge(pod))
    ]
    busy = cpu_when_busy([taken for _, taken in here], node.allocatable[CPU])
    return [
        Resident(
            pod.metadata.home,
            pod.metadata.name,
            taken,
            cpu,
            oom_score(pod, taken, node.capacity[MEMORY]),
            {resource: risk(pod, taken, resource) for resource in PRESSURES},
        )
        for (pod, taken), cpu in zip(here, busy, strict=True)
    ]


def by_risk(pods: Iterable[Resident], resource: str) -> list[Resident]:
    """The one that is most at risk comes first."""
    return sorted(pods, key=lambda pod: (pod.risks[resource].order, pod.namespace, pod.name))
