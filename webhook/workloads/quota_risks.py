"""The risk `quota`: a ResourceQuota that cannot hold its workloads once they have our patch.

A quota's own `status.used` is not needed, since the pass sees every pod that counts against it.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from webhook.kube.owners import WorkloadRef
from webhook.kube.quota import counted_resource
from webhook.kube.quota_fit import Demand, QuotaKey, Shortfall, shortfalls, totals
from webhook.workloads.decisions import QuotaUse
from webhook.workloads.workload import Risk, Workload


def quota_risks(
    workloads: Sequence[Workload], resized: Mapping[WorkloadRef, QuotaUse], *, live: bool = False
) -> Iterator[tuple[Workload, list[Risk]]]:
    """Those of each of one namespace's workloads. `resized` replaces some of their templates."""
    demands, refusals, patched = [], [], set[QuotaKey]()
    for workload in workloads:
        uses = _uses(workload, resized.get(workload.ref), live=live)
        demands.append(_demand(workload, uses))
        refusals.append(_refusals([use for use, _ in uses]))
        if demands[-1].steady or demands[-1].extra:
            patched.update(key for use, before in uses for key in use.amounts - before.amounts)
    for workload, refused, short in zip(workloads, refusals, shortfalls(demands, {}), strict=True):
        # A quota that is just as full without Plimsoll is not its risk.
        yield workload, refused or [_risk(each) for each in short if each.key in patched]


def quota_needs(
    workloads: Sequence[Workload], resized: Mapping[WorkloadRef, QuotaUse]
) -> Counter[QuotaKey]:
    """What each quota has to allow, so that there is no such risk."""
    demands = [_demand(each, _uses(each, resized.get(each.ref), live=False)) for each in workloads]
    steady, extra = totals(demands, {})
    return steady + extra


def _demand(workload: Workload, uses: list[tuple[QuotaUse, QuotaUse]]) -> Demand:
    """Its largest pod counts for all, since a template lacks the injected containers."""
    largest: Counter[QuotaKey] = Counter()
    for use, _ in uses:
        largest |= use.amounts
    return Demand.of(workload.ref.kind, workload.replicas, workload.pods, largest)


def _uses(
    workload: Workload, resized: QuotaUse | None, *, live: bool
) -> list[tuple[QuotaUse, QuotaUse]]:
    """What its template and each of its pods take, with our patch and without."""
    pairs = ((d.under(live=live).quota, d.unpatched_quota) for d in workload.decisions)
    uses = [(use, unpatched) for use, unpatched in pairs if use and unpatched]
    if not (resized and uses):
        return uses
    # Each pod grows as its template does, and keeps what its injected containers take.
    growth = Counter(resized.amounts)
    growth.subtract(uses[0][0].amounts)
    pods = uses[1:] if workload.template else uses
    grown = [(replace(use, amounts=use.amounts + growth), unpatched) for use, unpatched in pods]
    return [(resized, uses[0][1]), *grown]


def _refusals(uses: list[QuotaUse]) -> list[Risk]:
    found = {f"{v.subject}: {v.problem}; {v.remedy}": v for use in uses for v in use.refusals}
    return [Risk("quota", v.container, v.resource, message) for message, v in found.items()]


def _risk(shortfall: Shortfall) -> Risk:
    quota, name = shortfall.key
    resource, _ = counted_resource(name) or ("pods", None)
    return Risk("quota", None, resource, shortfall.message, quota.hard[name], need=shortfall.enough)
