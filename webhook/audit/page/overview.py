"""All of the page's data but the workloads: the summary, namespaces, nodes and exceptions."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial

from webhook.audit import wording
from webhook.audit.page.workloads import TAGS
from webhook.kube.quota import counted_resource
from webhook.kube.resources import CPU, MEMORY
from webhook.recommend.report import RecommendReport
from webhook.reports.amounts import Json, amount, exact, label, percent
from webhook.text import counted, printable
from webhook.workloads.impact import RequestsImpact
from webhook.workloads.quota_risks import quota_needs
from webhook.workloads.report import AuditReport, NamespaceResult, NamespaceState

_WORST_FIRST: tuple[NamespaceState, ...] = ("not ready", "unknown", "ready", "empty")
_MAX_PERCENT = 999_999
"""A request of 1e400 is legal, and is more than a browser can calculate with."""


def overview(report: AuditReport, sized: RecommendReport | None, made: datetime) -> Json:
    headline, tone = _headline(report)
    notes, scope = [*report.notes], [*wording.scope(report)]
    if sized is None:
        notes.append("no sizes are recommended, as you may not list HorizontalPodAutoscalers")
    elif report.from_files and not report.has_autoscalers:
        scope.append("The recommended sizes assume no autoscalers, since the input holds none.")
    settled = (w for g in report.namespaces if not g.states.is_waiting for w in g.workloads)
    if held_back := sum(bool(each.unenforced_changes) for each in settled):
        notes.append(
            f"the nodes' totals leave out the patches of {counted(held_back, 'workload')} in the "
            "mode warn or audit; before you enforce those, audit a --policy with mode: enforce"
        )
    summary = [*wording.summary(report)]
    if not report.has_history:
        summary.append("No history was read, so real peaks may be higher.")
        scope.append("Only history shows peaks, or lowers a size: give --prometheus URL.")
    return {
        "made": made.astimezone(UTC).isoformat(timespec="seconds"),
        "cluster": printable(report.cluster),
        "isInstalled": bool(report.live_digest),
        "isSwitchedOff": report.switched_off,
        "headline": headline,
        "tone": tone,
        "summary": [*map(printable, summary)],
        "scope": [*map(printable, scope)],
        "notes": [*map(printable, notes)],
        "tags": TAGS,
        "namespaces": [
            _namespace(each, report) for each in sorted(report.namespaces, key=_namespace_order)
        ],
        "totals": _totals(report, sized),
        "quotas": [each for group in report.namespaces for each in _quotas(group, sized)],
        "totalsCaption": wording.impact_title(report),
        "nodes": [_node(*each) for each in sorted(report.node_impact.items(), key=_node_order)],
        "exceptions": [
            (each.state, wording.exception_status(each))
            for each in sorted(report.exceptions, key=lambda each: each.state == "active")
        ],
    }


def _headline(report: AuditReport) -> tuple[str, str]:
    """The headline, and the tone that sets its colour."""
    states = Counter(group.state for group in report.namespaces)
    of_all = f"of {counted(states.total(), 'namespace')}"
    if states["not ready"]:
        unknown = f", {states['unknown']:,} unknown" if states["unknown"] else ""
        return f"{states['not ready']:,} {of_all} not ready{unknown}", "bad"
    if states["unknown"]:
        return f"Readiness unknown in {states['unknown']:,} {of_all}", "warn"
    if not states["ready"]:
        return "No workloads were found", "neutral"
    ready = f"{states['ready']:,} {of_all} ready"
    ready += f", {states['empty']:,} empty" if states["empty"] else ""
    if overfull := report.overfull:
        return f"{ready}, but {counted(len(overfull), 'node')} would be overfull", "warn"
    return ready, "warn" if report.refused or report.switched_off else "good"


def _namespace_order(group: NamespaceResult) -> tuple[int, int, int]:
    blocking = sum(workload.is_blocking for workload in group.workloads)
    return _WORST_FIRST.index(group.state), -blocking, -sum(bool(r.risks) for r in group.workloads)


def _namespace(group: NamespaceResult, report: AuditReport) -> Json:
    name = group.namespace.name
    command = report.options.enforce_command(name) if group.states.is_waiting else ""
    return {
        "name": printable(name),
        "state": group.state,
        "check": wording.to_check(group) if group.state == "unknown" else "",
        "isInDoubt": group.is_in_doubt,
        "overfillsNodes": group.overfills_nodes,
        "waits": [r.wait for each in group.workloads for r in each.risks if r.type == "unmeasured"],
        "command": printable(command),
    }


def _totals(report: AuditReport, sized: RecommendReport | None) -> list[Json]:
    live = {each.resource: amount(each.resource, each.after) for each in report.live_impact or ()}
    recommended = {each.resource: each.recommended for each in sized.totals} if sized else {}
    return [
        _load(each, recommended.get(each.resource), is_known=bool(report.nodes))
        | {"live": live.get(each.resource)}
        for each in sorted(report.impact, key=_resource_order)
    ]


def _quotas(group: NamespaceResult, sized: RecommendReport | None) -> Iterator[Json]:
    namespace = group.namespace.name
    enforced = quota_needs(group.workloads, {})
    recommended = sized.quota_needs[namespace] if sized else Counter()
    for quota, key in enforced | recommended:
        resource, _ = counted_resource(key) or ("pods", None)
        amounts = quota.used.get(key), enforced[quota, key], recommended.get((quota, key))
        yield {
            "namespace": printable(namespace),
            "name": printable(quota.name),
            "resource": printable(key),
            **_stages(amounts, quota.hard[key], partial(exact, resource)),
        }


def _node_order(node: tuple[str, list[RequestsImpact]]) -> tuple[bool, int, str]:
    name, resources = node
    fullest = max(percent(each.after, each.allocatable) or 0 for each in resources)
    return not any(each.is_overfull for each in resources), -fullest, name


def _node(name: str, resources: list[RequestsImpact]) -> Json:
    return {
        "name": printable(name),
        "isOverfull": any(each.is_overfull for each in resources),
        "loads": [
            _load(each, None, is_known=True) for each in sorted(resources, key=_resource_order)
        ],
    }


def _resource_order(impact: RequestsImpact) -> tuple[bool, bool]:
    """Memory, then CPU, then the rest, as in the list of workloads."""
    return impact.resource != MEMORY, impact.resource != CPU


def _load(impact: RequestsImpact, recommended: int | None, *, is_known: bool) -> Json:
    """`is_known` says that the node's allocatable amounts and all of its pods were read."""
    amounts = impact.requested, impact.after, recommended
    whole, spell = impact.allocatable if is_known else None, partial(amount, impact.resource)
    return {"resource": label(impact.resource), **_stages(amounts, whole, spell)}


def _stages(amounts: Sequence[int | None], whole: int | None, spell: Callable[[int], str]) -> Json:
    """Each list is for now, once enforced, and as recommended."""
    return {
        "whole": None if whole is None else spell(whole),
        "amounts": [None if each is None else spell(each) for each in amounts],
        "percents": [min(percent(each or 0, whole or 0) or 0, _MAX_PERCENT) for each in amounts],
        "isOver": [whole is not None and (each or 0) > whole for each in amounts],
    }
