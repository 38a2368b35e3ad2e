"""Warns of the workloads in the input that their ResourceQuotas cannot hold."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from webhook.check.contents import WorkloadManifest
from webhook.engine.decision import Decision
from webhook.engine.findings import PodWarning
from webhook.kube.quota import ResourceQuota
from webhook.kube.quota_fit import Demand, quota_amounts, shortfalls


def quota_warnings(
    decided: Iterable[tuple[WorkloadManifest, Decision]],
) -> Iterator[tuple[int, PodWarning]]:
    """Each with the index of its workload."""
    # Two builds may be alternatives, as dev and prod are, so they do not add up.
    by_build: defaultdict[str | None, dict[int, Demand]] = defaultdict(dict)
    # Quotas are equal only if identical, and a decision from another process has copies of them.
    known: dict[object, ResourceQuota] = {}
    for index, (workload, decision) in enumerate(decided):
        if decision.context.quotas and not any(each.rule == "quota" for each in decision.denials):
            place = workload.build, workload.namespace
            quotas = [known.setdefault((place, q.name), q) for q in decision.context.quotas]
            per_pod = quota_amounts(quotas, decision.pod)
            demand = Demand.of(workload.kind.kind, workload.replicas, 0, per_pod)
            demand.is_patched = bool(decision.changes)
            by_build[workload.build][index] = demand
    for demands in by_build.values():
        used = {(q, key): q.used.get(key, 0) for d in demands.values() for q, key in d.per_pod}
        for index, short in zip(demands, shortfalls([*demands.values()], used), strict=True):
            yield from ((index, PodWarning("quota", each.message)) for each in short)
