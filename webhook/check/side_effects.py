"""Warnings of what workloads do to the quotas and the autoscalers beside them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from webhook.check.contents import WorkloadManifest
from webhook.check.inputs import Inputs
from webhook.engine.decision import Decision
from webhook.engine.findings import PodWarning
from webhook.engine.simulate import plan_fixes
from webhook.kube.autoscalers import AutoscalerIndex, requests_of
from webhook.kube.defaulting import with_defaults
from webhook.kube.quota import ResourceQuota
from webhook.kube.quota_fit import Demand, quota_amounts, shortfalls

_Decided = Sequence[tuple[WorkloadManifest, Decision]]


def quota_warnings(decided: _Decided) -> Iterator[tuple[int, PodWarning]]:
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


def autoscaler_warnings(inputs: Inputs, decided: _Decided) -> Iterator[tuple[int, PodWarning]]:
    """Each with the index of its workload."""
    indexes = {build: AutoscalerIndex(found) for build, found in inputs.autoscalers.items()}
    # Builds with workloads may be alternatives, as dev and prod are, so each keeps its own.
    shared = indexes.keys() - {workload.build for workload, _ in decided if workload.build}
    for index, (workload, decision) in enumerate(decided if indexes else ()):
        refs = workload.ref, *inputs.scaled_with.get(workload.ref, ())
        builds = sorted(indexes.keys() & {*shared, workload.build}, key=str)
        targets = dict.fromkeys(t for build in builds for t in indexes[build].of(*refs).targets)
        if not targets:
            continue
        before = with_defaults(workload.pod, decision.context.pending_limit_ranges)
        after = plan_fixes(workload.pod, decision.context, with_defaults=not workload.fragment).pod
        for effect in filter(None, (each.effect(before, requests_of(after)) for each in targets)):
            yield index, PodWarning("autoscaler", effect)
