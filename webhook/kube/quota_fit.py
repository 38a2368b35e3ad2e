"""Whether ResourceQuotas hold all of a namespace's workloads, which roll out one at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from msgspec import Struct

from webhook.kube.pod_resources import PodResources
from webhook.kube.quantity import Quantity
from webhook.kube.quota import ResourceQuota
from webhook.kube.replicas import desired_pods, surge_pods
from webhook.kube.workloads import WorkloadKind
from webhook.text import counted, printable

QuotaKey = tuple[ResourceQuota, str]
"""A quota and one of its keys, such as `requests.memory`."""


class Replicas(NamedTuple):
    desired: int | None = None
    """None if the object does not say."""
    surge: int = 0

    @classmethod
    def of(cls, workload: object, kind: WorkloadKind) -> Self:
        desired = desired_pods(workload, kind)
        return cls(desired, surge_pods(workload, kind, 1 if desired is None else desired))


class Demand(Struct):
    """What one workload takes of its namespace's quotas."""

    per_pod: Counter[QuotaKey]
    steady: int
    extra: int
    """The pods that it adds for a while: a rollout's surge, or a CronJob's next run."""
    is_patched: bool = True

    @classmethod
    def of(cls, kind: str, replicas: Replicas, running: int, per_pod: Counter[QuotaKey]) -> Self:
        desired = max(running, 1) if replicas.desired is None else replicas.desired
        if kind == "CronJob":
            return cls(per_pod, running, 0 if running else desired)
        return cls(per_pod, desired, replicas.surge)


class Shortfall(NamedTuple):
    key: QuotaKey
    enough: Quantity
    message: str


def quota_amounts(quotas: Iterable[ResourceQuota], pod: PodResources) -> Counter[QuotaKey]:
    """What one pod takes of the quotas that cover its spec."""
    covering = (quota for quota in quotas if quota.covers_qos(pod))
    return Counter({(q, key): int(n) for q in covering for key, n in q.usage(pod).items()})


def totals(
    demands: Sequence[Demand], taken: Mapping[QuotaKey, int]
) -> tuple[Counter[QuotaKey], Counter[QuotaKey]]:
    """What they take all the time, and the most that one of them adds for a while."""
    steady, extra = Counter(taken), Counter[QuotaKey]()
    for demand in demands:
        for key, amount in demand.per_pod.items():
            steady[key] += amount * demand.steady
            extra[key] = max(extra[key], amount * demand.extra)
    return steady, extra


def shortfalls(
    demands: Sequence[Demand], taken: Mapping[QuotaKey, int]
) -> Iterator[list[Shortfall]]:
    """Those of each demand. `taken` is by pods that are in none of them."""
    steady, extra = totals(demands, taken)
    for demand in demands:
        yield [
            _shortfall(demand, (quota, name), steady[quota, name], extra[quota, name])
            for (quota, name), amount in demand.per_pod.items()
            if (demand.steady or demand.extra)
            and steady[quota, name] + amount * demand.extra > quota.hard[name]
        ]


def _shortfall(demand: Demand, key: QuotaKey, steady: int, largest_extra: int) -> Shortfall:
    quota, name = key
    hard, per_pod = quota.hard[name], demand.per_pod[key]
    own = Quantity.of(per_pod * (demand.steady + demand.extra), hard.notation)
    others = Quantity.of(steady - per_pod * demand.steady, hard.notation)
    enough = Quantity.of(steady + largest_extra, hard.notation)
    if not demand.steady:
        pods = f"{counted(demand.extra, 'pod')} when it runs"
    else:
        pods = counted(demand.steady, "pod")
        pods += f" and {counted(demand.extra, 'more pod')} in a rollout" if demand.extra else ""
    beside = f", beside {others} for other workloads" if others else ""
    subject = "with the patch this" if demand.is_patched else "this"
    message = (
        f"ResourceQuota {printable(quota.name)} allows {hard} of {printable(name)}, but {subject} "
        f"takes {own} ({pods}){beside}; raise the quota to {enough}, or write smaller values"
    )
    return Shortfall(key, enough, message)
