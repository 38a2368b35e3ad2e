"""The sentences that the audit's text and its page share."""

from collections import Counter
from collections.abc import Iterator

from webhook.cluster.inventory.base import LIVE_POLICY
from webhook.engine.annotation import format_changes
from webhook.kube.workloads import REPAIR
from webhook.reports.outage import outage_lines
from webhook.text import counted, listed, printable, some_of
from webhook.workloads.report import AuditReport, ExceptionResult, NamespaceResult
from webhook.workloads.workload import OUTCOMES, RISK_TYPES, AuditOutcome, Workload

_MAX_NAMED = 5
_BASELINE_NOTE = "Once it is installed, these namespaces get only warnings until you label each."


def violations(workload: Workload) -> Iterator[tuple[AuditOutcome, str]]:
    """Each with its effect. What an exception covers is known, so only its rules are named."""
    if workload.error:
        yield "unjudged", workload.error
    excepted: dict[str, set[str]] = {}
    for found in workload.violations:
        violation = found.violation
        effect: AuditOutcome = "denied" if violation.effect == "deny" else "warned"
        if violation.exception:
            excepted.setdefault(violation.reason, set()).add(violation.rule)
        elif workload.template and not found.in_template:
            yield effect, f"in {counted(found.pods, 'pod')}, not the template: {violation}"
        else:
            yield effect, str(violation)
    for reason, rules in excepted.items():
        yield "warned", f"{reason}: {listed(sorted(rules))}"


def differences(workload: Workload) -> Iterator[str]:
    for sign, changes in zip("+-", workload.patch_differences, strict=True):
        if changes:
            yield f"{sign} {format_changes(changes)}"


def to_check(group: NamespaceResult) -> str:
    """What would tell whether a namespace in the state `unknown` is ready."""
    names = some_of(
        [f"{r.ref.kind}/{r.ref.name}" for r in group.workloads if r.is_unmeasured], _MAX_NAMED
    )
    checks = []
    if names:
        checks.append(f"that the peak use of {names} is below each limit marked unmeasured")
    if group.past_pods:
        checks.append(group.past_pods)
    if group.overfills_nodes:
        checks.append("that other nodes can take its pods, which may overfill those they are on")
    if group.unreadable:
        checks.append(f"{listed(group.unreadable[:_MAX_NAMED])}, which could not be read")
    if group.unread:
        checks.append(f"what you may not read: {', '.join(group.unread)}")
    return printable(f"Check {', and '.join(checks)}.")


def exception_status(result: ExceptionResult) -> str:
    exception, workloads = result.exception, result.workloads
    known_as = f" ({name[:60]})" if (name := exception.name or exception.reason) else ""
    verb = {"expired": "expired", "expiring": "expires"}.get(result.state)
    expiry = f"{verb} on {exception.expires} and " if verb else ""
    matches = counted(workloads, "workload") if workloads else "nothing"
    return printable(f"exceptions[{result.index}]{known_as} {expiry}matches {matches}")


def scope(report: AuditReport) -> Iterator[str]:
    """What was left out or annotated, the policy and use, and what an outage would stop."""
    noun = "namespaces" if len(report.excluded) > 1 else "namespace"
    left_out = [f"{noun} {', '.join(report.excluded)}"] if report.excluded else []
    left_out += [counted(number, f"{what} pod") for what, number in report.skipped.items()]
    if left_out:
        yield f"Not audited: {'; '.join(left_out)}."
    if annotated := [str(each.ref) for each in report.workloads if each.asks_for_repair]:
        yield f"With the annotation {REPAIR}: {listed(annotated)}."
    yield f"Policy: {_policy(report)}."
    sources = listed(report.usage_sources)
    yield f"Use was read from {sources}." if sources else "No use was read."
    yield from outage_lines(
        (f"{each.ref.namespace}/{each.ref.name}", each.outage) for each in report.workloads
    )

    if not (report.live_digest or report.from_files or LIVE_POLICY in report.refused):
        yield _BASELINE_NOTE


def summary(report: AuditReport) -> Iterator[str]:
    counts, pods = report.outcomes, sum(workload.pods for workload in report.workloads)
    only = report.options.namespace
    where = f"namespace {only}" if only else counted(len(report.namespaces), "namespace")
    audited = f"{counted(counts.total(), 'workload')} with {counted(pods, 'pod')} in {where}"
    outcomes = listed([f"{counts[each]:,} {each}" for each in OUTCOMES if counts[each]])
    yield f"Audited {audited}: {outcomes}." if outcomes else f"Audited {audited}."
    if risks := report.risks:
        found = listed([f"{risks[kind]:,} {kind}" for kind in RISK_TYPES if risks[kind]])
        yield f"Workloads with risks: {found}."
    if report.live_impact is not None:
        changes = Counter[str](filter(None, (workload.difference for workload in report.workloads)))
        changes.update(
            "newly at risk" for r in report.workloads if any(k.is_new and k.fails for k in r.risks)
        )
        changed = listed([f"{number:,} {what}" for what, number in changes.most_common()])
        yield f"Against the live policy: {changed or 'no change'}."
    yield _nodes(report)


def impact_title(report: AuditReport) -> str:
    only = report.options.namespace
    whose = f"the pods of {printable(only)} are" if only else "every pod is"
    return f"Requests on all nodes, once {whose} recreated"


def _policy(report: AuditReport) -> str:
    file = report.options.policy_file
    if report.live_digest:
        live = f"the live one ({report.live_digest})"
        if report.switched_off:
            live += ", which the emergency switch has turned off"
        return f"{file}, against {live}" if file else live
    absent = "the input holds no installation" if report.from_files else "Plimsoll is not installed"
    if LIVE_POLICY in report.refused:
        absent = "you may not read the live one"
    return f"{file}; {absent}" if file else f"the default preset, assumed as {absent}"


def _nodes(report: AuditReport) -> str:
    if not report.nodes:
        return (
            "No node totals were read, so it is not known whether they have room for the patches."
        )
    if overfull := report.overfull:
        return f"{len(overfull):,} of {counted(report.nodes, 'node')} would be overfull."
    return f"The patches overfill none of {counted(report.nodes, 'node')}."
