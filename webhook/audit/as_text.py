"""The audit as text: workloads, namespaces, nodes, and last a summary."""

from collections import Counter
from collections.abc import Iterator, Sequence

import click

from webhook.audit import wording
from webhook.capacity.allocation import sorted_resources
from webhook.engine.messages import change_warnings
from webhook.kube.resources import STORAGE
from webhook.reports.amounts import amount, label, with_percent
from webhook.reports.tables import Column, bold, load_bar, notes, share_bar, table, wrapped
from webhook.text import counted, printable
from webhook.usage.sizes import POD_STORAGE
from webhook.workloads.report import AuditReport, NamespaceResult, NamespaceState
from webhook.workloads.risks import beside_use, running_limits
from webhook.workloads.workload import AuditOutcome, Risk, Workload

_COLOURS: dict[AuditOutcome, str] = {
    "denied": "red",
    "unjudged": "red",
    "warned": "yellow",
    "patched": "cyan",
    "clean": "green",
}
_STATE_COLOURS = {"ready": "green", "unknown": "yellow", "not ready": "red"}
_STATE_TITLES: dict[NamespaceState, str] = {
    "ready": "Ready to be enforced:",
    "empty": "Empty just now, but may run pods later:",
    "unknown": "Unknown; check by hand, and then:",
    "not ready": "Not ready; fix what is denied or at risk, audit again, and then:",
}
_WORKLOADS = (Column(""), Column(""), Column("", right=True), Column("", drop_order=1))


def render(report: AuditReport, width: int) -> Iterator[str]:
    for group in report.namespaces:
        yield from _workloads(group, report.live_impact is not None, width)
    for part in (_namespaces, _waiting, _exceptions, _impact, _overfull):
        if lines := list(part(report, width)):
            yield from (*lines, "")
    yield from notes(report.notes, width)
    for line in wording.scope(report):
        yield from wrapped(printable(line), width)
    for line in wording.summary(report):
        yield from map(bold, wrapped(printable(line), width))


def _workloads(group: NamespaceResult, compares: bool, width: int) -> Iterator[str]:
    """With a candidate, only those that it changes something for, and those that still fail."""
    always_listed = ["denied", "unjudged"] + ([] if compares else ["warned", "patched"])
    rows: list[Sequence[str] | str] = []
    for workload in group.workloads:
        outcome, difference = workload.outcome, workload.difference
        risks = [risk for risk in workload.risks if not compares or risk.fails or risk.is_new]
        if not (difference or risks or outcome in always_listed):
            continue
        word = difference or ("still denied" if compares and outcome == "denied" else outcome)
        name = printable(f"{workload.ref.kind}/{workload.ref.name}")
        patch = "" if outcome == "denied" or compares else _patch(workload)
        coloured = click.style(word, fg=_COLOURS[outcome])
        rows.append([f"  {coloured}", name, counted(workload.pods, "pod"), patch])
        differences = wording.differences(workload) if difference and outcome != "denied" else ()
        for _, line in wording.violations(workload):
            rows += wrapped(printable(line), width, "    ")
        for risk in risks:
            prefix = "new: " if risk.is_new else ""
            lines = wrapped(printable(f"{prefix}{risk.message} [{risk.type}]"), width, "    ")
            rows += [click.style(line, fg="red" if risk.fails else "yellow") for line in lines]
        rewritten = [change for change in workload.changes if patch and change.was is not None]
        repairs = map(str, change_warnings(rewritten, applied=False))
        for line in (*repairs, *_limits_beside_use(workload, risks), *differences):
            rows += wrapped(printable(line), width, "    ")
    if rows:
        suffix = " (in the baseline: audited as if enforced)" if group.namespace.in_baseline else ""
        yield bold(printable(group.namespace.name)) + suffix
        yield from (*table(_WORKLOADS, rows, width), "")


def _patch(workload: Workload) -> str:
    changes = workload.changes or workload.unenforced_changes
    resources = sorted_resources({change.resource or "emptyDir" for change in changes})
    verb = "sets" if workload.changes else "if enforced, sets"
    return f"{verb} {', '.join(map(label, resources))}" if changes else ""


def _limits_beside_use(workload: Workload, risks: list[Risk]) -> Iterator[str]:
    """Our limits that no risk has shown. The pod's total matters only with more than one part."""
    without_use = ("quota", "autoscaler", "running-unenforced")
    shown = {(r.container, r.resource) for r in risks if r.type not in without_use}
    sizes, running = workload.sizes_and_needs, running_limits(workload)
    has_parts = sum(size.resource == STORAGE and size.scope != "pod" for size, _ in sizes) > 1
    for size, need in sizes:
        container = size.name if size.scope == "container" else None
        is_redundant = size.key == POD_STORAGE and not (has_parts and need.peak)
        if size.is_ours and not is_redundant and (container, size.resource) not in shown:
            yield beside_use(size, need, is_in_force=running.get(size.key) == {size.limit})


def _namespaces(report: AuditReport, width: int) -> Iterator[str]:
    shown: list[AuditOutcome] = ["denied", "warned", "patched", "clean"]
    has_states = any(group.states.is_waiting for group in report.namespaces)
    columns = [
        Column("NAMESPACE"),
        *(Column(outcome.upper(), right=True) for outcome in shown),
        Column("AT RISK", right=True),
        Column("", drop_order=1),
        Column("STATE" if has_states else ""),
    ]
    rows = []
    for group in report.namespaces:
        if group.workloads or group.states.is_waiting:
            counts = Counter(workload.outcome for workload in group.workloads)
            numbers = [f"{counts[outcome]:,}" for outcome in shown]
            numbers.append(f"{sum(workload.is_at_risk for workload in group.workloads):,}")
            bar = share_bar(counts["denied"], counts["warned"], len(group.workloads))
            rows.append([printable(group.namespace.name), *numbers, bar, _readiness(group)])
    if rows:
        yield from table(columns, rows, width)


def _readiness(group: NamespaceResult) -> str:
    if not group.states.is_waiting:
        return ""
    return click.style(group.state, fg=_STATE_COLOURS.get(group.state))


def _waiting(report: AuditReport, width: int) -> Iterator[str]:
    waiting = [group for group in report.namespaces if group.states.is_waiting]
    for state, title in _STATE_TITLES.items():
        members = [group for group in waiting if group.state == state]
        if members:
            yield bold(title)
        for group in members:
            if state == "unknown":
                # As a shell comment, so that the commands around it can be pasted.
                yield from (f"  # {line}" for line in wrapped(wording.to_check(group), width - 4))
            yield f"  {printable(report.options.enforce_command(group.namespace.name))}"
    is_unmeasured = any(
        group.state == "unknown" and any(r.is_unmeasured for r in group.workloads)
        for group in waiting
    )
    if is_unmeasured and not report.options.usage.prometheus:
        yield from wrapped(
            "Give --prometheus URL to measure the memory of what has stopped.", width
        )


def _exceptions(report: AuditReport, width: int) -> Iterator[str]:
    if inactive := [each for each in report.exceptions if each.state != "active"]:
        yield bold("Exceptions")
        for each in inactive:
            yield from wrapped(wording.exception_status(each), width, "  ")


def _impact(report: AuditReport, width: int) -> Iterator[str]:
    if not any(each.requested or each.added for each in report.impact):
        return
    live = {each.resource: each.added for each in report.live_impact or ()}
    columns = [
        Column("RESOURCE"),
        Column("ALLOCATABLE", right=True, drop_order=2),
        Column("NOW", right=True),
        Column("LIVE POLICY" if live else "", right=True),
        Column("CANDIDATE" if live else "PATCHES", right=True),
        Column("AFTER", right=True),
        Column("", drop_order=1),
    ]
    rows = [
        [
            label(r := each.resource),
            amount(r, each.allocatable) if report.nodes else "-",
            with_percent(r, each.requested, each.allocatable),
            _signed(r, live.get(r, 0)) if live else "",
            _signed(r, each.added),
            with_percent(r, each.after, each.allocatable),
            load_bar(each.after, each.allocatable) if report.nodes else "",
        ]
        for each in report.impact
    ]
    yield bold(wording.impact_title(report))
    yield from table(columns, rows, width)


def _signed(resource: str, milli: int) -> str:
    sign = "+" if milli > 0 else ""
    return sign + amount(resource, milli)


def _overfull(report: AuditReport, width: int) -> Iterator[str]:
    if not report.overfull:
        return
    titles = ("ALLOCATABLE", "NOW", "AFTER")
    columns = [Column("RESOURCE"), *(Column(t, right=True) for t in titles), Column("NODE")]
    rows = [
        [
            label(r := each.resource),
            amount(r, each.allocatable),
            with_percent(r, each.requested, each.allocatable),
            click.style(with_percent(r, each.after, each.allocatable), fg="red"),
            printable(node),
        ]
        for node, short in report.overfull.items()
        for each in short
    ]
    yield bold("Nodes whose present pods would no longer fit on them")
    yield from table(columns, rows, width)
