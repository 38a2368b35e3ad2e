"""Warnings of what workloads do to the quotas and the autoscalers beside them."""

from collections import defaultdict
from typing import TYPE_CHECKING

from webhook.check.inputs import Inputs
from webhook.engine.findings import PodWarning
from webhook.engine.simulate import plan_fixes
from webhook.kube.autoscalers import AutoscalerIndex, requests_of
from webhook.kube.defaulting import with_defaults
from webhook.kube.quota_fit import Demand, quota_amounts, shortfalls

if TYPE_CHECKING:
    from webhook.check.report import CheckResult


def add_quota_warnings(results: "list[CheckResult]") -> None:
    # Two builds may be alternatives, as dev and prod are, so they do not add up.
    by_build: defaultdict[str | None, list[tuple[CheckResult, Demand]]] = defaultdict(list)
    for result in results:
        workload, decision = result.workload, result.decision
        if decision.context.quotas and not any(each.rule == "quota" for each in decision.denials):
            # Those in the decision may be another process's copies, which would not add up.
            quotas = (each for each in result.namespace.quotas if each.covers_spec(workload.pod))
            per_pod = quota_amounts(quotas, decision.pod)
            demand = Demand.of(workload.kind.kind, workload.replicas, 0, per_pod)
            demand.is_patched = bool(decision.changes)
            by_build[workload.build].append((result, demand))
    for found in by_build.values():
        counted, demands = zip(*found, strict=True)
        used = {(q, key): q.used.get(key, 0) for each in demands for q, key in each.per_pod}
        for result, short in zip(counted, shortfalls(demands, used), strict=True):
            result.warnings += tuple(PodWarning("quota", each.message) for each in short)


def add_autoscaler_warnings(results: "list[CheckResult]", inputs: Inputs) -> None:
    indexes = {build: AutoscalerIndex(found) for build, found in inputs.autoscalers.items()}
    # Builds with workloads may be alternatives, as dev and prod are, so each keeps its own.
    shared = indexes.keys() - {each.workload.build for each in results if each.workload.build}
    for result in results if indexes else ():
        workload, context = result.workload, result.decision.context
        refs = workload.ref, *inputs.scaled_with.get(workload.ref, ())
        builds = sorted(indexes.keys() & {*shared, workload.build}, key=str)
        targets = dict.fromkeys(t for build in builds for t in indexes[build].of(*refs).targets)
        if not targets:
            continue
        before = with_defaults(workload.pod, context.pending_limit_ranges)
        after = plan_fixes(workload.pod, context, with_defaults=not workload.fragment).pod
        effects = (each.effect(before, requests_of(after)) for each in targets)
        result.warnings += tuple(PodWarning("autoscaler", each) for each in effects if each)
