"""The audit for scripts. Amounts are exact quantities."""

from datetime import date

from msgspec import Raw
from msgspec.json import encode

from webhook.engine.findings import Change
from webhook.kube.quantity import Quantity
from webhook.reports.amounts import Json, exact
from webhook.reports.outage import JsonOutage
from webhook.workloads.impact import RequestsImpact
from webhook.workloads.report import AuditOptions, AuditReport, ExceptionResult, NamespaceResult
from webhook.workloads.results import OUTCOMES, WorkloadResult, WorkloadViolation
from webhook.workloads.risk import RISK_TYPES, Risk
from webhook.workloads.sizes import Size
from webhook.workloads.use import Use, sizes_and_use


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
        "workloads": [_encoded(_workload(result)) for result in report.results],
        "namespaces": [_namespace(group, options) for group in report.namespaces],
        "excludedNamespaces": report.excluded,
        "skippedPods": report.skipped,
        "exceptions": [_exception(each, options.today) for each in report.exceptions],
        "reservations": _impact(report.impact),
        "liveReservations": report.live_impact and _impact(report.live_impact),
        "nodes": report.nodes,
        "overfullNodes": [
            {"name": name, "resources": _impact(short)} for name, short in report.overfull.items()
        ],
        "notRead": sorted(report.refused),
        "notes": report.notes + report.usage_notes,
    }


def _encoded(value: Json) -> Raw:
    # The copy leaves behind the spare room in the encoder's buffer.
    return Raw(bytes(memoryview(encode(value))))


def reference(result: WorkloadResult) -> Json:
    return {
        "apiVersion": result.workload.api_version,
        "kind": result.workload.kind,
        "namespace": result.namespace,
        "name": result.workload.name,
    }


def _workload(result: WorkloadResult) -> Json:
    return {
        **reference(result),
        "pods": result.pods,
        "outcome": result.outcome,
        "liveOutcome": result.live_outcome,
        "change": result.difference,
        "violations": [_violation(found) for found in result.violations],
        "patches": [_change(change) for change in result.changes],
        "heldBack": [_change(change) for change in result.unenforced_changes],
        "error": result.error,
        "duringOutage": JsonOutage.of(result.outage),
        "risks": [_risk(risk) for risk in result.risks],
        "sizes": [
            _size(size, use)
            for size, use in sizes_and_use(result)
            if size.request or size.limit or use.peak
        ],
    }


def _risk(risk: Risk) -> Json:
    return {
        "type": risk.type,
        "container": risk.container,
        "resource": risk.resource,
        "message": risk.message,
        "limit": _text(risk.limit),
        "peak": _text(risk.peak),
        "need": _text(risk.need),
        "new": risk.is_new,
    }


def _size(size: Size, use: Use) -> Json:
    return {
        "scope": size.scope,
        "name": size.name or None,
        "resource": size.resource,
        "request": _text(size.request),
        "limit": _text(size.limit),
        "limitFromPlimsoll": size.is_ours,
        "peak": _text(use.peak),
        "need": _text(use.need),
        "basis": use.basis,
    }


def _text(amount: Quantity | None) -> str | None:
    return None if amount is None else str(amount)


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
    was, value = _text(change.was), _text(change.value)
    return {"name": change.name, "field": change.field, "was": was, "value": value}


def _namespace(group: NamespaceResult, options: AuditOptions) -> Json:
    namespace = group.namespace
    return {
        "name": namespace.name,
        "workloads": len(group.results),
        "baseline": namespace.in_baseline,
        "ready": group.ready,
        "state": group.state,
        "command": options.enforce_command(namespace.name) if namespace.in_baseline else None,
    }


def _exception(result: ExceptionResult, today: date) -> Json:
    return {
        "index": result.index,
        "name": result.exception.name,
        "reason": result.exception.reason,
        "expires": result.exception.expires,
        "state": result.state(today),
        "workloads": result.workloads,
    }


def _impact(resources: list[RequestsImpact]) -> Json:
    sides = ("allocatable", "requested", "added", "after")
    return {
        each.resource: {side: exact(each.resource, getattr(each, side)) for side in sides}
        for each in resources
    }
