"""Which Events the workloads of an audit report should have, and what each says."""

from collections.abc import Iterator

from webhook.continuous.stored_events import Event
from webhook.text import quoted, truncated
from webhook.workloads.report import AuditReport, ExceptionResult, NamespaceResult
from webhook.workloads.workload import RiskType, Workload

KILLED = "KilledAtPlimsollLimit"
REFUSED = "WouldBeRefused"
UNENFORCED = "RunningUnenforced"
EXPIRING = "ExceptionExpiring"
REASONS = (KILLED, REFUSED, UNENFORCED, EXPIRING)
"""The most urgent comes first."""

EXPIRING_DAYS = 14
MAX_MESSAGE_LENGTH = 1000


def events_for(report: AuditReport) -> Iterator[Event]:
    today = report.options.today
    expiring = [
        each
        for each in report.exceptions
        if each.exception.expires and 0 <= (each.exception.expires - today).days <= EXPIRING_DAYS
    ]
    for group in report.namespaces:
        refuses = is_enforced(report, group) and not report.switched_off
        # An Event needs a UID. A workload created during this pass has none until the next.
        for workload in (each for each in group.workloads if each.owner.uid):
            messages = {
                KILLED: _risks(workload, "killed"),
                REFUSED: _refusals(workload) if refuses else (),
                UNENFORCED: _risks(workload, "running-unenforced"),
                EXPIRING: _expiries(workload, expiring),
            }
            for reason, parts in messages.items():
                if message := truncated(". ".join(parts), MAX_MESSAGE_LENGTH):
                    yield Event(workload.ref.namespace, workload.owner, reason, message)


def is_enforced(report: AuditReport, group: NamespaceResult) -> bool:
    return report.live_digest is not None and not group.namespace.in_baseline


def exception_name(each: ExceptionResult) -> str:
    return each.exception.name or f"exceptions[{each.index}]"


def _risks(workload: Workload, kind: RiskType) -> Iterator[str]:
    return (risk.message for risk in workload.risks if risk.type == kind)


def _refusals(workload: Workload) -> Iterator[str]:
    for found in workload.violations:
        if found.violation.effect == "deny":
            yield f"a replacement pod would be refused: {found.violation}"
    yield from _risks(workload, "quota")


def _expiries(workload: Workload, expiring: list[ExceptionResult]) -> Iterator[str]:
    """An exception may match a whole namespace. Only the workloads that need it are told."""
    for each in (each for each in expiring if each.index in workload.exceptions):
        violations = (found.violation for found in workload.violations)
        excepted = [str(v) for v in violations if v.exception == each.exception]
        if excepted or workload.unenforced_changes:
            consequence = excepted[0] if excepted else "new pods get the policy's defaults"
            yield (
                f"the exception {quoted(exception_name(each))} ends after {each.exception.expires} "
                f"(UTC), unless it is extended; from then on, {consequence}"
            )
