"""All of the page's data but the workloads: the summary, namespaces, nodes and exceptions."""

from collections import Counter
from datetime import UTC, datetime

from webhook.audit import wording
from webhook.audit.page.workloads import DENIED_IF_ENFORCED, TAGS, tags_of
from webhook.kube.resources import CPU, MEMORY
from webhook.recommend.report import RecommendReport
from webhook.reports.amounts import Json, amount, label, percent
from webhook.text import counted, printable
from webhook.workloads.impact import RequestsImpact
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
    summary = [*wording.summary(report)]
    if not report.has_history:
        summary.append("No history was read, so real peaks may be higher.")
        scope.append("Only history shows peaks, or lowers a size: give --prometheus URL.")
    states = [(each, each.state(report.options.today)) for each in report.exceptions]
    return {
        "made": made.astimezone(UTC).isoformat(timespec="seconds"),
        "headline": headline,
        "tone": tone,
        "summary": [*map(printable, summary)],
        "scope": [*map(printable, scope)],
        "notes": [*map(printable, notes)],
        "tags": TAGS,
        "namespaces": [
            _namespace(each, report) for each in sorted(report.namespaces, key=_namespace_order)
        ],
        "totals": _totals(report),
        "totalsCaption": f"{wording.impact_title(report)}. Stripes are the patches.",
        "nodes": [_node(*each) for each in sorted(report.node_impact.items(), key=_node_order)],
        "exceptions": [
            (state, printable(wording.exception_status(each, state)))
            for each, state in sorted(states, key=lambda pair: pair[1] == "active")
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
    name, workloads = group.namespace.name, group.workloads
    tags = Counter(tag for workload in workloads for tag in tags_of(workload))
    problems = {
        **{tag: tags[tag] for tag in ("denied", "unjudged", DENIED_IF_ENFORCED)},
        "at risk": sum(each.is_at_risk for each in workloads),
        "unmeasured": tags["unmeasured"],
    }
    found = ", ".join(f"{number:,} {what}" for what, number in problems.items() if number)
    counts = counted(len(workloads), "workload")
    step, detail = _next_step(group, is_installed=bool(report.live_digest))
    command = report.options.enforce_command(name) if group.namespace.in_baseline else ""
    return {
        "name": printable(name),
        "state": group.state,
        "workloads": len(workloads),
        "counts": f"{counts}: {found}" if found else counts,
        "step": step,
        "detail": printable(detail),
        "command": printable(command),
    }


def _next_step(group: NamespaceResult, *, is_installed: bool) -> tuple[str, str]:
    """A short label for the step, and its full description."""
    state = group.state
    if not group.namespace.in_baseline:
        applies = (
            "It is not in the baseline, so the policy applies without a label."
            if is_installed
            else "No installation was read, so it is not known whether it is in the baseline."
        )
        if state == "not ready":
            return "Fix it now", f"{applies} Fix what is denied or at risk."
        if state == "unknown":
            return "Check it now", f"{applies} {wording.to_check(group)}"
        return "Nothing to fix", applies
    if state == "not ready":
        return "Fix, then enforce", "Fix what is denied or at risk, audit again, and then:"
    if state == "unknown":
        return "Check, then enforce", f"{wording.to_check(group)} Then:"
    if state == "empty":
        return "Ask what runs here", "It is empty now, but may run pods later. To enforce it:"
    return "Enforce it", "Nothing in it would be denied or at risk. To enforce it:"


def _totals(report: AuditReport) -> list[Json]:
    live = {each.resource: amount(each.resource, each.after) for each in report.live_impact or ()}
    return [
        _load(each, is_known=bool(report.nodes)) | {"live": live.get(each.resource)}
        for each in sorted(report.impact, key=_resource_order)
    ]


def _node_order(node: tuple[str, list[RequestsImpact]]) -> tuple[bool, int, str]:
    name, resources = node
    fullest = max(percent(each.after, each.allocatable) or 0 for each in resources)
    return not any(each.is_overfull for each in resources), -fullest, name


def _node(name: str, resources: list[RequestsImpact]) -> Json:
    return {
        "name": printable(name),
        "isOverfull": any(each.is_overfull for each in resources),
        "loads": [_load(each, is_known=True) for each in sorted(resources, key=_resource_order)],
    }


def _resource_order(impact: RequestsImpact) -> tuple[bool, bool]:
    """Memory, then CPU, then the rest, as in the list of workloads."""
    return impact.resource != MEMORY, impact.resource != CPU


def _load(impact: RequestsImpact, *, is_known: bool) -> Json:
    """`is_known` says that the node's allocatable amounts and all of its pods were read."""
    resource, whole = impact.resource, impact.allocatable if is_known else 0
    shares = (percent(each, whole) or 0 for each in (impact.requested, impact.after))
    return {
        "resource": label(resource),
        "now": amount(resource, impact.requested),
        "after": amount(resource, impact.after),
        "allocatable": amount(resource, whole) if is_known else None,
        "percents": [min(each, _MAX_PERCENT) for each in shares] if whole else None,
        "isOver": is_known and impact.after > whole,
    }
