"""The audit for a person: the workloads, then ever wider views, and last a count."""

from collections import Counter
from collections.abc import Iterator, Sequence

import click

from webhook.audit.impact import Reserved
from webhook.audit.report import Basis, Report, Section
from webhook.audit.rows import OUTCOMES, Outcome, Row
from webhook.audit.waivers import WaiverUse
from webhook.capacity.ledger import in_order
from webhook.engine.annotation import format_changes
from webhook.engine.findings import Change
from webhook.kube.namespace import enforce_command
from webhook.reports.amounts import amount, label, with_percent
from webhook.reports.tables import Column, bold, load_bar, notes, share_bar, table, wrapped
from webhook.text import counted, listed, printable

_COLOURS: dict[Outcome, str] = {
    "denied": "red",
    "unjudged": "red",
    "warned": "yellow",
    "patched": "cyan",
    "clean": "green",
}
_SPARED = "Once it is, these namespaces get only warnings until you switch each on."
_WORKLOADS = (Column(""), Column(""), Column("", right=True), Column("", spare=1))


def render(report: Report, width: int) -> Iterator[str]:
    for section in report.sections:
        yield from _workloads(section, report.reserved_live is not None, width)
    for part in (_namespaces, _baseline, _exceptions, _reservations, _overfull):
        if lines := list(part(report, width)):
            yield from (*lines, "")
    yield from notes(report.notes, width)
    yield from _summary(report, width)


def _workloads(section: Section, compares: bool, width: int) -> Iterator[str]:
    """With a candidate, only those that it changes something for, and those still denied."""
    rows: list[Sequence[str] | str] = []
    for row in section.rows:
        outcome, shift = row.outcome, row.shift
        if not (shift or outcome in (OUTCOMES[:2] if compares else OUTCOMES[:-1])):
            continue
        word = shift or ("still denied" if compares and outcome == "denied" else outcome)
        name = printable(f"{row.kind}/{row.name}")
        patch = "" if outcome == "denied" or compares else _patch(row)
        rows.append([f"  {_painted(outcome, word)}", name, counted(row.pods, "pod"), patch])
        for line in [
            *_findings(row),
            *(_differences(row) if shift and outcome != "denied" else ()),
        ]:
            rows += wrapped(printable(line), width, "    ")
    if rows:
        namespace = section.namespace
        spared = " (in the baseline: judged as if switched on)" * namespace.in_baseline
        yield bold(printable(namespace.name)) + spared
        yield from (*table(_WORKLOADS, rows, width), "")


def _painted(outcome: Outcome, text: str) -> str:
    return click.style(text, fg=_COLOURS[outcome])


def _patch(row: Row) -> str:
    if changes := row.changes:
        return f"sets {_touched(changes)}"
    return f"if enforced, sets {_touched(held)}" if (held := row.unenforced_changes) else ""


def _touched(changes: list[Change]) -> str:
    return ", ".join(map(label, in_order({change.resource or "emptyDir" for change in changes})))


def _findings(row: Row) -> Iterator[str]:
    """What an exception covers is known already, so only its rules are named."""
    if row.error:
        yield row.error
    excepted: dict[str, set[str]] = {}
    for finding in row.findings:
        violation = finding.violation
        if violation.reason.startswith("excepted"):
            excepted.setdefault(violation.reason, set()).add(violation.rule)
        elif row.template and not finding.in_template:
            yield f"in {counted(finding.pods, 'pod')}, not the template: {violation}"
        else:
            yield str(violation)
    yield from (f"{reason}: {listed(sorted(rules))}" for reason, rules in excepted.items())


def _differences(row: Row) -> Iterator[str]:
    for sign, changes in zip("+-", row.patch_differences, strict=True):
        if changes:
            yield f"{sign} {format_changes(changes)}"


def _namespaces(report: Report, width: int) -> Iterator[str]:
    shown: list[Outcome] = ["denied", "warned", "patched", "clean"]
    has_baseline = any(section.namespace.in_baseline for section in report.sections)
    columns = [
        Column("NAMESPACE"),
        *(Column(outcome.upper(), right=True) for outcome in shown),
        Column("", spare=1),
        Column("BASELINE" * has_baseline),
    ]
    rows = []
    for section in report.sections:
        if section.rows or section.namespace.in_baseline:
            counts = section.outcomes
            numbers = [f"{counts[outcome]:,}" for outcome in shown]
            bar = share_bar(counts["denied"], counts["warned"], len(section.rows))
            rows.append([printable(section.namespace.name), *numbers, bar, _readiness(section)])
    if rows:
        yield from table(columns, rows, width)


def _readiness(section: Section) -> str:
    if not section.namespace.in_baseline:
        return ""
    if not section.rows:
        return "empty"
    return _painted("clean", "ready") if section.ready else _painted("denied", "not ready")


def _baseline(report: Report, width: int) -> Iterator[str]:
    waiting = [section for section in report.sections if section.namespace.in_baseline]
    groups = {
        "Ready to be switched on:": [s for s in waiting if s.rows and s.ready],
        "Empty just now, which proves nothing if pods come and go there:": [
            s for s in waiting if not s.rows
        ],
        "Not ready; mend what would be denied, and then:": [s for s in waiting if not s.ready],
    }
    for title, sections in groups.items():
        if sections:
            yield bold(title)
            yield from (f"  {enforce_command(printable(s.namespace.name))}" for s in sections)


def _exceptions(report: Report, width: int) -> Iterator[str]:
    if uses := [use for use in report.waivers if use.state != "active"]:
        yield bold("Exceptions")
        for use in uses:
            yield from wrapped(printable(_exception(use)), width, "  ")


def _exception(use: WaiverUse) -> str:
    waiver = use.waiver
    known_as = f" ({name[:60]})" if (name := waiver.name or waiver.reason) else ""
    dated = {"expired": f"expired on {waiver.expires}", "expiring": f"expires on {waiver.expires}"}
    matches = f"matches {counted(use.workloads, 'workload') if use.workloads else 'nothing'}"
    facts = filter(None, (dated.get(use.state), matches))
    return f"exceptions[{use.index}]{known_as} {' and '.join(facts)}"


def _reservations(report: Report, width: int) -> Iterator[str]:
    if not any(each.requested or each.added for each in report.reserved):
        return
    live = {each.resource: each.added for each in report.reserved_live or ()}
    columns = [
        Column("RESOURCE"),
        Column("ALLOCATABLE", right=True, spare=2),
        Column("NOW", right=True),
        Column("LIVE POLICY" * bool(live), right=True),
        Column("CANDIDATE" if live else "PATCHES", right=True),
        Column("AFTER", right=True),
        Column("", spare=1),
    ]
    rows = [
        [
            label(r := each.resource),
            amount(r, each.allocatable) if report.nodes else "-",
            with_percent(r, each.requested, each.allocatable),
            _signed(r, live.get(r, 0)) * bool(live),
            _signed(r, each.added),
            with_percent(r, each.after, each.allocatable),
            load_bar(each.after, each.allocatable) * bool(report.nodes),
        ]
        for each in report.reserved
    ]
    whose = f"the pods of {printable(report.only)} are" if report.only else "every pod is"
    yield bold(f"Requests on all nodes, once {whose} made anew")
    yield from table(columns, rows, width)


def _signed(resource: str, milli: int) -> str:
    return "+" * (milli > 0) + amount(resource, milli)


def _overfull(report: Report, width: int) -> Iterator[str]:
    if not report.overfull:
        return
    titles = ("ALLOCATABLE", "NOW", "AFTER")
    columns = [Column("RESOURCE"), *(Column(t, right=True) for t in titles), Column("NODE")]
    rows = [
        [*_shortage(each), printable(node)]
        for node, short in report.overfull.items()
        for each in short
    ]
    yield bold("Nodes whose present pods would no longer fit on them")
    yield from table(columns, rows, width)


def _shortage(each: Reserved) -> list[str]:
    resource, whole = each.resource, each.allocatable
    return [
        label(resource),
        amount(resource, whole),
        with_percent(resource, each.requested, whole),
        click.style(with_percent(resource, each.after, whole), fg="red"),
    ]


def _summary(report: Report, width: int) -> Iterator[str]:
    left_out = [f"namespace{'s' * (len(report.excluded) > 1)} {', '.join(report.excluded)}"]
    left_out = left_out if report.excluded else []
    left_out += [counted(number, f"{what} pod") for what, number in report.skipped.items()]
    if left_out:
        yield from wrapped(printable(f"Not judged: {'; '.join(left_out)}."), width)
    yield from wrapped(printable(f"Policy: {_policy(report.basis)}."), width)

    if not (report.basis.live_digest or report.basis.saved):
        yield from wrapped(_SPARED, width)

    counts, pods = report.outcomes, sum(row.pods for row in report.rows)
    where = (
        f"namespace {report.only}" if report.only else counted(len(report.sections), "namespace")
    )
    scope = f"{counted(counts.total(), 'workload')} with {counted(pods, 'pod')} in {where}"
    outcomes = listed([f"{counts[each]:,} {each}" for each in OUTCOMES if counts[each]])
    lines = [f"Audited {scope}{': ' * bool(outcomes)}{outcomes}."]
    if report.reserved_live is not None:
        shifts = Counter(filter(None, (row.shift for row in report.rows)))
        changed = listed([f"{number:,} {shift}" for shift, number in shifts.most_common()])
        lines.append(f"Against the live policy: {changed or 'no change'}.")
    lines.append(_nodes(report))
    for line in lines:
        yield from map(bold, wrapped(printable(line), width))


def _policy(basis: Basis) -> str:
    if basis.live_digest:
        live = f"the live one ({basis.live_digest})"
        return f"{basis.file}, against {live}" if basis.file else live
    absent = "the input holds no installation" if basis.saved else "Plimsoll is not installed"
    return f"{basis.file}; {absent}" if basis.file else f"the default preset, assumed as {absent}"


def _nodes(report: Report) -> str:
    if not report.nodes:
        return "No nodes were found, so it is not known whether they can bear the patches."
    if report.overfull:
        return f"{len(report.overfull):,} of {counted(report.nodes, 'node')} would be overfull."
    return f"The patches overfill none of {counted(report.nodes, 'node')}."
