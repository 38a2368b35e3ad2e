"""Whether a namespace's ResourceQuotas hold all its workloads, once every pod has our patch.

A quota's own `status.used` is not needed, since the audit sees every pod that counts against it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from webhook.kube.quantity import Quantity
from webhook.kube.quota import counted_resource
from webhook.text import counted, printable
from webhook.workloads.decisions import QuotaKey
from webhook.workloads.results import WorkloadResult
from webhook.workloads.risk import Risk


class _Demand(Struct):
    """What one workload takes of its namespace's quotas."""

    result: WorkloadResult
    per_pod: Counter[QuotaKey]
    patched: set[QuotaKey]
    """Those of which our patch makes it take more."""
    refusals: list[Risk]
    replicas: int
    extra: int
    """The pods that it adds for a while: a rollout's surge, or a CronJob's next run."""


def quota_risks(results: Sequence[WorkloadResult], *, live: bool) -> Iterator[list[Risk]]:
    """Those of each of one namespace's workloads, which are taken to roll out one at a time."""
    demands = [_demand(result, live=live) for result in results]
    steady: Counter[QuotaKey] = Counter()
    extra: Counter[QuotaKey] = Counter()
    for demand in demands:
        for key, amount in demand.per_pod.items():
            steady[key] += amount * demand.replicas
            extra[key] = max(extra[key], amount * demand.extra)
    # A quota that is just as full without Plimsoll is not its risk.
    patched = {key for each in demands if each.replicas or each.extra for key in each.patched}
    for demand in demands:
        if demand.refusals or not (demand.replicas or demand.extra):
            yield demand.refusals
            continue
        yield [
            _risk(demand, (quota, name), steady[quota, name], extra[quota, name])
            for (quota, name), amount in demand.per_pod.items()
            if (quota, name) in patched
            and steady[quota, name] + amount * demand.extra > quota.hard[name]
        ]


def _demand(result: WorkloadResult, *, live: bool) -> _Demand:
    """Its largest pod counts for all, since a template lacks the injected containers."""
    per_pod: Counter[QuotaKey] = Counter()
    patched: set[QuotaKey] = set()
    refusals = {}
    for decisions in result.decisions:
        use, unpatched = decisions.forecast_for(live=live).quota, decisions.unpatched_quota
        if use is None or unpatched is None:
            continue
        per_pod |= use.amounts
        patched |= (use.amounts - unpatched.amounts).keys()
        for each in use.refusals:
            message = f"{each.subject}: {each.problem}; {each.remedy}"
            refusals[message] = Risk("quota", each.container, each.resource, message)
    replicas = max(result.pods, 1) if result.replicas is None else result.replicas
    extra = result.surge
    if result.workload.kind == "CronJob":
        replicas, extra = result.pods, 0 if result.pods else replicas
    return _Demand(result, per_pod, patched, list(refusals.values()), replicas, extra)


def _risk(demand: _Demand, key: QuotaKey, steady: int, largest_extra: int) -> Risk:
    quota, name = key
    enough = steady + largest_extra
    hard, per_pod = quota.hard[name], demand.per_pod[key]

    def amount(milli: int) -> Quantity:
        return Quantity.of(milli, hard.notation)

    pods = [counted(demand.replicas, "pod")] if demand.replicas else []
    if demand.extra:
        why = "in a rollout" if demand.result.surge else "when it runs"
        pods.append(f"{counted(demand.extra, 'more pod' if pods else 'pod')} {why}")
    own = per_pod * (demand.replicas + demand.extra)
    others = steady - per_pod * demand.replicas
    beside = f", beside {amount(others)} for other workloads" if others else ""
    message = (
        f"ResourceQuota {printable(quota.name)} allows {hard} of {printable(name)}, but with the "
        f"patch this takes {amount(own)} ({' and '.join(pods)}){beside}; raise the quota to "
        f"{amount(enough)}, or write smaller values"
    )
    resource, _ = counted_resource(name) or ("pods", None)
    return Risk("quota", None, resource, message, limit=hard, need=amount(enough))
