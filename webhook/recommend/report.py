"""Sizes every workload of a cluster, from what the audit's one pass found."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from webhook.cluster.inventory.base import HPA, resource_name
from webhook.engine.context import Context
from webhook.kube.owners import WorkloadRef
from webhook.kube.quota_fit import QuotaKey
from webhook.kube.resources import STANDARD
from webhook.recommend.recommendation import Recommendation, recommend_for
from webhook.recommend.today import today_of, why_sizes_are_unread
from webhook.text import counted
from webhook.usage.need import need_of
from webhook.usage.sizes import POD_STORAGE
from webhook.workloads.quota_risks import quota_needs, quota_risks
from webhook.workloads.report import AuditReport, NamespaceResult

if TYPE_CHECKING:
    from webhook.check.edited_files import EditedFile
    from webhook.check.report import CheckReport


class Reservation(Struct, rename="camel"):
    """The total of the requests for one resource, in thousandths."""

    resource: str
    allocatable: int | None
    """None if the nodes, or some of their pods, could not be read."""
    now: int
    with_defaults: int
    """Once every pod has been recreated under the policy, as it is written now."""
    recommended: int
    reclaimable: int
    """What `--lower` takes off the requests, or would."""


class RecommendReport(Struct):
    audited: AuditReport
    lower: bool
    results: list[Recommendation] = []
    totals: list[Reservation] = []
    quota_needs: dict[str, Counter[QuotaKey]] = {}
    """What each namespace's quotas have to allow for these sizes."""
    notes: list[str] = []
    errors: list[str] = []
    """The workloads that could not be read."""
    without_room: set[WorkloadRef] = set()
    """Those whose sizes a quota or the nodes cannot hold, so that a rollout may lose pods."""

    @property
    def exit_code(self) -> int:
        if self.errors:
            return 2
        return 1 if self.without_room or any(each.problems for each in self.results) else 0


class FixReport(Struct):
    results: list[tuple[str, Recommendation]]
    """For each workload that was matched, with its file, overlay or chart."""
    not_in_cluster: list[tuple[str, WorkloadRef]]
    not_in_files: list[WorkloadRef]
    """Those that have a change to make."""
    edited: "list[EditedFile]"
    checked: "CheckReport"
    report: RecommendReport
    """Of the matched workloads alone, since the others keep their sizes."""

    @property
    def exit_code(self) -> int:
        if self.checked.errors or self.report.errors:
            return 2
        has_problems = any(sized.problems for _, sized in self.results)
        return 1 if self.checked.unfixed or has_problems or self.report.without_room else 0


def recommend(audited: AuditReport, *, lower: bool = False) -> RecommendReport | None:
    """From a pass `for_sizing`, as if each namespace were labelled to be enforced.

    None if the HorizontalPodAutoscalers were not read: any request might be one that scales.
    """
    if resource_name(HPA) in audited.refused:
        return None
    results, errors = [], []
    for group in audited.namespaces:
        unread = why_sizes_are_unread(audited, group)
        for workload in sorted(group.workloads, key=lambda each: each.ref):
            if workload.error or group.unreadable:
                cause = workload.error or f"it depends on {group.unreadable[0]}, which was not read"
                errors.append(f"{workload.ref}: {cause}")
                continue
            pod, namespace, day = workload.pod, group.states.with_quotas, audited.options.today
            context = Context.of(
                pod, workload.pod_kind, audited.policy, namespace, day, None, workload.ref
            )
            today = today_of(workload, audited, group, unread)
            results.append(recommend_for(pod, context, today, lower=lower))
    return report_of(audited, results, errors, lower=lower)


def report_of(
    audited: AuditReport, results: list[Recommendation], errors: list[str], *, lower: bool
) -> RecommendReport:
    """The room that these sizes take, while every other workload stays as it is."""
    report = RecommendReport(audited, lower, results, [*_totals(audited, results)], errors=errors)
    by_namespace = defaultdict(list)
    for each in results:
        by_namespace[each.workload.ref.namespace].append(each)
    for group in audited.namespaces:
        _check_quota_room(report, group, by_namespace[group.namespace.name])
    _check_node_room(report)
    if audited.from_files and not audited.has_autoscalers:
        report.notes.append("the input holds no autoscalers; if the cluster has any, save them too")
    limited = (need_of(r.workload.usage, POD_STORAGE) for r in report.results if r.limits_storage)
    if unmeasured := sum(not storage.is_complete for storage in limited):
        report.notes.append(
            f"the storage of {counted(unmeasured, 'workload')} was not fully measured, so its "
            "limits may be too low; that takes three days of the audit pod's readings of kubelets"
        )
    report.notes += audited.unread_notes
    return report


def _check_quota_room(
    report: RecommendReport, group: NamespaceResult, results: list[Recommendation]
) -> None:
    sized = {each.workload.ref: each for each in results}
    resized = {ref: each.quota for ref, each in sized.items() if each.quota}
    workloads = sorted((w for w in group.workloads if sized and not w.error), key=lambda w: w.ref)
    report.quota_needs[group.namespace.name] = quota_needs(workloads, resized)
    for workload, risks in quota_risks(workloads, resized):
        ref = workload.ref
        report.notes += [f"before you roll out {ref}: {risk.message}" for risk in risks]
        if ref in sized and any(sized[ref].raises(risk.resource) for risk in risks):
            report.without_room.add(ref)


def _check_node_room(report: RecommendReport) -> None:
    for total in report.totals:
        if total.allocatable is None or total.recommended <= max(total.allocatable, total.now):
            continue
        if raised := {each.workload.ref for each in report.results if each.raises(total.resource)}:
            report.without_room |= raised
            report.notes.append(
                f"with these sizes, pods would request more {total.resource} than the nodes have, "
                "and some would stay Pending; add nodes before you roll them out"
            )


def _totals(audited: AuditReport, results: list[Recommendation]) -> Iterator[Reservation]:
    added: Counter[str] = Counter()  # Beyond what the audit counted for the same pods.
    for sized in (each for each in results if each.changes):
        before, pods = sized.workload.decisions[0].audited.requests, sized.workload.scheduled_pods
        added.update({r: pods * (sized.requests.get(r, 0) - before.get(r, 0)) for r in STANDARD})
    for each in audited.impact:
        if each.resource in STANDARD:
            allocatable = each.allocatable if audited.nodes else None
            recommended = max(each.after + added[each.resource], 0)
            reclaimable = sum(r.reclaimable_in_all.get(each.resource, 0) for r in results)
            yield Reservation(
                each.resource, allocatable, each.requested, each.after, recommended, reclaimable
            )
