"""The audit for scripts. Amounts are exact quantities."""

from webhook.audit.impact import Reserved
from webhook.audit.report import Report, Section
from webhook.audit.rows import OUTCOMES, Finding, Row
from webhook.audit.waivers import WaiverUse
from webhook.cluster.objects import Json
from webhook.engine.findings import Change
from webhook.kube.namespace import enforce_command
from webhook.reports.amounts import exact


def render(report: Report) -> Json:
    basis, counts = report.basis, report.outcomes
    return {
        "allowed": not report.exit_code,
        "policy": {
            "source": "file" if basis.file else "live" if basis.live_digest else "default",
            "digest": basis.digest,
            "liveDigest": basis.live_digest,
        },
        "namespace": report.only,
        "summary": {outcome: counts[outcome] for outcome in OUTCOMES},
        "workloads": [_row(row) for row in report.rows],
        "namespaces": [_section(section) for section in report.sections],
        "excludedNamespaces": report.excluded,
        "skippedPods": report.skipped,
        "exceptions": [_exception(use) for use in report.waivers],
        "reservations": _reserved(report.reserved),
        "liveReservations": report.reserved_live and _reserved(report.reserved_live),
        "nodes": report.nodes,
        "overfullNodes": [
            {"name": name, "resources": _reserved(short)} for name, short in report.overfull.items()
        ],
        "notes": report.notes,
    }


def _row(row: Row) -> Json:
    return {
        "apiVersion": row.api_version,
        "kind": row.kind,
        "namespace": row.namespace,
        "name": row.name,
        "pods": row.pods,
        "outcome": row.outcome,
        "liveOutcome": row.was,
        "change": row.shift,
        "violations": [_finding(finding) for finding in row.findings],
        "patches": [_change(change) for change in row.changes],
        "heldBack": [_change(change) for change in row.unenforced_changes],
        "error": row.error,
    }


def _finding(finding: Finding) -> Json:
    violation = finding.violation
    return {
        "rule": violation.rule,
        "effect": violation.effect,
        "container": violation.container,
        "resource": violation.resource,
        "problem": violation.problem,
        "remedy": violation.remedy,
        "inTemplate": finding.in_template,
        "pods": finding.pods,
    }


def _change(change: Change) -> Json:
    was, value = (None if each is None else str(each) for each in (change.was, change.value))
    return {"name": change.name, "field": change.field, "was": was, "value": value}


def _section(section: Section) -> Json:
    namespace = section.namespace
    return {
        "name": namespace.name,
        "workloads": len(section.rows),
        "baseline": namespace.in_baseline,
        "ready": section.ready,
        "command": enforce_command(namespace.name) if namespace.in_baseline else None,
    }


def _exception(use: WaiverUse) -> Json:
    return {
        "index": use.index,
        "name": use.waiver.name,
        "reason": use.waiver.reason,
        "expires": use.waiver.expires,
        "state": use.state,
        "workloads": use.workloads,
    }


def _reserved(resources: list[Reserved]) -> Json:
    sides = ("allocatable", "requested", "added", "after")
    return {
        each.resource: {side: exact(each.resource, getattr(each, side)) for side in sides}
        for each in resources
    }
