"""The audit for scripts. Amounts are exact quantities."""

from msgspec import Raw

from webhook.engine.findings import Change
from webhook.reports.amounts import Json, encode, exact
from webhook.reports.outage import JsonOutage
from webhook.usage.need import Need
from webhook.usage.sizes import Size
from webhook.workloads.impact import RequestsImpact
from webhook.workloads.report import AuditOptions, AuditReport, ExceptionResult, NamespaceResult
from webhook.workloads.workload import OUTCOMES, RISK_TYPES, Workload, WorkloadViolation


def render(report: AuditReport) -> Json:
    options, counts, risks = report.options, report.outcomes, report.risks
    source = "file" if options.policy_file else "live" if report.live_digest else "default"
    return {
        "allowed": not report.exit_code,
        "policy": {
            "source": source,
            "digest": report.policy.digest,
            "liveDigest": report.live_digest,
        },
        "emergencySwitch": report.switched_off,
        "namespace": options.namespace,
        "summary": {outcome: counts[outcome] for outcome in OUTCOMES},
        "risks": {kind: risks[kind] for kind in RISK_TYPES},
        "usageSources": report.usage_sources,
        # Encoded one by one, since as dicts they would take several times the memory.
        "workloads": [_encoded(_workload(workload)) for workload in report.workloads],
        "namespaces": [_namespace(group, options) for group in report.namespaces],
        "excludedNamespaces": report.excluded,
        "skippedPods": report.skipped,
        "exceptions": [_exception(each) for each in report.exceptions],
        "reservations": _impact(report.impact),
        "liveReservations": report.live_impact and _impact(report.live_impact),
        "nodes": report.nodes,
        "overfullNodes": [
            {"name": name, "resources": _impact(short)} for name, short in report.overfull.items()
        ],
        "notRead": sorted(report.refused),
        "notes": report.notes,
    }


def _encoded(value: Json) -> Raw:
    # The copy leaves behind the spare room in the encoder's buffer.
    return Raw(bytes(memoryview(encode(value))))


def reference(workload: Workload) -> Json:
    return {
        "apiVersion": workload.owner.api_version,
        "kind": workload.ref.kind,
        "namespace": workload.ref.namespace,
        "name": workload.ref.name,
    }


def _workload(workload: Workload) -> Json:
    return {
        **reference(workload),
        "pods": workload.pods,
        "outcome": workload.outcome,
        "liveOutcome": workload.live_outcome,
        "change": workload.difference,
        "violations": [_violation(found) for found in workload.violations],
        "patches": [_change(change) for change in workload.changes],
        "heldBack": [_change(change) for change in workload.unenforced_changes],
        "repairAnnotation": workload.asks_for_repair,
        "error": workload.error,
        "duringOutage": JsonOutage.of(workload.outage),
        "risks": workload.risks,
        "sizes": [
            _size(size, need)
            for size, need in workload.sizes_and_needs
            if size.request or size.limit or need.peak
        ],
    }


def _size(size: Size, need: Need) -> Json:
    return {
        "scope": size.scope,
        "name": size.name or None,
        "resource": size.resource,
        "request": size.request,
        "limit": size.limit,
        "limitFromPlimsoll": size.is_ours,
        "peak": need.peak,
        "need": need.amount,
        "basis": need.basis,
    }


def _violation(found: WorkloadViolation) -> Json:
    violation = found.violation
    return {
        "rule": violation.rule,
        "effect": violation.effect,
        "container": violation.container,
        "resource": violation.resource,
        "problem": violation.problem,
        "remedy": violation.remedy,
        "inTemplate": found.in_template,
        "pods": found.pods,
    }


def _change(change: Change) -> Json:
    return {"name": change.name, "field": change.field, "was": change.was, "value": change.value}


def _namespace(group: NamespaceResult, options: AuditOptions) -> Json:
    namespace = group.namespace
    return {
        "name": namespace.name,
        "workloads": len(group.workloads),
        "baseline": namespace.in_baseline,
        "ready": group.state in ("ready", "empty"),
        "state": group.state,
        "command": options.enforce_command(namespace.name) if group.states.is_waiting else None,
    }


def _exception(result: ExceptionResult) -> Json:
    return {
        "index": result.index,
        "name": result.exception.name,
        "reason": result.exception.reason,
        "expires": result.exception.expires,
        "state": result.state,
        "workloads": result.workloads,
    }


def _impact(resources: list[RequestsImpact]) -> Json:
    sides = ("allocatable", "requested", "added", "after")
    return {
        each.resource: {side: exact(each.resource, getattr(each, side)) for side in sides}
        for each in resources
    }
