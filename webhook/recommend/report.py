"""Sizes every workload of a cluster, from what the audit's one pass found."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from webhook.capacity.pod_allocation import scheduled_requests
from webhook.cluster.inventory.base import OTHER_PODS, Inventory
from webhook.kube.namespace import Namespace
from webhook.kube.resources import STANDARD, STORAGE
from webhook.policy.policy import Policy
from webhook.recommend.quotas import quota_risks_after
from webhook.recommend.recommendation import Recommendation
from webhook.recommend.recommender import Recommender, key_of
from webhook.recommend.workload import workload_name
from webhook.text import counted
from webhook.usage.model import WorkloadKey
from webhook.workloads.auditor import audit
from webhook.workloads.decider import AuditedNamespace, Decider
from webhook.workloads.report import AuditOptions, AuditReport
from webhook.workloads.results import WorkloadResult


class Reservation(Struct):
    """The total of the requests for one resource, in thousandths."""

    resource: str
    allocatable: int | None
    """None if the nodes, or some of their pods, could not be read."""
    now: int
    with_defaults: int
    """Once every pod has been recreated under the policy, as it is written now."""
    recommended: int


class RecommendReport(Struct):
    policy: Policy
    sources: list[str]
    namespaces: dict[str, Namespace] = {}
    """As they are once labelled to be enforced."""
    results: list[Recommendation] = []
    totals: list[Reservation] = []
    notes: list[str] = []
    errors: list[str] = []
    """The workloads that could not be read."""
    without_room: set[WorkloadKey] = set()
    """Those whose sizes a quota or the nodes cannot hold, so that a rollout may lose pods."""

    @property
    def exit_code(self) -> int:
        if self.errors:
            return 2
        return 1 if self.without_room or any(each.problems for each in self.results) else 0


def recommend(inventory: Inventory, options: AuditOptions) -> RecommendReport:
    recommender = Recommender(inventory, options)
    audited = audit(inventory, options, recommender.observe)
    quotas = inventory.quotas(options.namespace)
    decider = Decider(audited.policy, None, options.today)
    report = RecommendReport(audited.policy, audited.usage_sources)
    added: Counter[str] = Counter()
    for each in audited.namespaces:
        namespace = AuditedNamespace(each.namespace, quotas.get(each.namespace.name, ()))
        report.namespaces[each.namespace.name] = namespace.labelled
        results = sorted(each.results, key=key_of)
        sized = [
            (r, recommender.recommend(audited.policy, namespace.labelled, r))
            for r in results
            if not r.error
        ]
        report.results += [recommendation for _, recommendation in sized]
        report.errors += [f"{workload_name(key_of(r))}: {r.error}" for r in results if r.error]
        if namespace.with_quotas.quotas:
            for recommendation, risk in quota_risks_after(sized, namespace, decider):
                key = recommendation.workload.key
                report.notes.append(f"before you roll out {workload_name(key)}: {risk.message}")
                if recommendation.raises(risk.resource):
                    report.without_room.add(key)
        for result, recommendation in sized:
            added.update(_added_requests(recommendation, result))

    report.totals += _totals(audited, added)
    _check_node_room(report)
    if inventory.from_files and not recommender.autoscalers:
        report.notes.append("the input holds no autoscalers; if the cluster has any, save them too")
    if unmeasured := sum(map(_has_unmeasured_storage, report.results)):
        report.notes.append(
            f"the storage of {counted(unmeasured, 'workload')} was not fully measured, so its "
            "limits may be too low; only the kubelets of running pods report it"
        )
    report.notes += [*audited.usage_notes, *inventory.notes]
    return report


def _check_node_room(report: RecommendReport) -> None:
    for total in report.totals:
        if total.allocatable is None or total.recommended <= max(total.allocatable, total.now):
            continue
        if raised := {each.workload.key for each in report.results if each.raises(total.resource)}:
            report.without_room |= raised
            report.notes.append(
                f"with these sizes, pods would request more {total.resource} than the nodes have, "
                "and some would stay Pending; add nodes before you roll them out"
            )


def _has_unmeasured_storage(result: Recommendation) -> bool:
    is_limited = any(STORAGE in each.limits for each in result.admitted.containers)
    return is_limited and not result.workload.usage.storage.is_complete


def _added_requests(recommendation: Recommendation, result: WorkloadResult) -> dict[str, int]:
    """By all of its pods, beyond what the audit counted for them."""
    if not (recommendation.changes and result.decisions):
        return {}
    audited = result.decisions[0].audited.requests
    after, pods = scheduled_requests(recommendation.admitted), recommendation.workload.pods
    return {each: pods * (after.get(each, 0) - audited.get(each, 0)) for each in STANDARD}


def _totals(audited: AuditReport, added: Counter[str]) -> Iterator[Reservation]:
    is_whole = audited.nodes and OTHER_PODS not in audited.refused
    for each in audited.impact:
        if each.resource in STANDARD:
            allocatable = each.allocatable if is_whole else None
            recommended = max(each.after + added[each.resource], 0)
            yield Reservation(each.resource, allocatable, each.requested, each.after, recommended)
