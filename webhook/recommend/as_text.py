"""Recommendations for people: each container's sizes, then what the cluster would reserve."""

from collections.abc import Iterator, Sequence

import click

from webhook.capacity.pod_allocation import Totals
from webhook.kube.pod_resources import ResourceRequirements
from webhook.kube.quantity import Quantity
from webhook.kube.resources import CPU, MEMORY, STORAGE
from webhook.recommend.recommendation import Recommendation
from webhook.recommend.report import FixReport, RecommendReport, Reservation
from webhook.reports import tables
from webhook.reports.amounts import amount, label, with_percent
from webhook.reports.tables import Column, bold, table, wrapped
from webhook.text import counted, listed, printable, some_of
from webhook.usage.need import need_of
from webhook.usage.sizes import POD_STORAGE

MAX_NAMED = 20
"""Of the workloads that could not be matched. The JSON has them all."""

_SIZES = (
    Column(""),
    Column(""),
    Column("NOW", right=True),
    Column("PEAK", right=True),
    Column("RECOMMENDED", right=True),
    Column("BASIS", drop_order=1),
)
_TOTALS = (
    Column("REQUESTS"),
    *(Column(each, right=True) for each in ("NOW", "WITH DEFAULTS", "RECOMMENDED", "ALLOCATABLE")),
)
_LEGEND = "Sizes are request/limit. For cpu, PEAK is the 95th percentile."

Row = Sequence[str] | str


def render(report: RecommendReport, width: int, fix: FixReport | None = None) -> Iterator[str]:
    results = [each for _, each in fix.results] if fix else report.results
    if rows := [row for each in results for row in _workload(each, width, report.lower)]:
        yield from table(_SIZES, rows, width)
        yield from ("", *wrapped(_LEGEND, width), "")
    yield from table(_TOTALS, [_total(each) for each in report.totals], width)
    yield ""
    notes = report.notes + (list(_unmatched(fix)) + fix.checked.notes if fix else [])
    yield from tables.notes(notes, width)
    errors = [*report.errors, *(fix.checked.errors + fix.checked.unfixed if fix else ())]
    yield from (f"error: {printable(str(each))}" for each in errors)
    yield from wrapped(_summary(report, results, fix), width)


def _workload(result: Recommendation, width: int, lower: bool) -> Iterator[Row]:
    workload, usage = result.workload, result.workload.usage
    yield f"{bold(str(workload.ref))}, {counted(workload.scheduled_pods, 'pod')}"
    for current in result.written.containers:
        yield _row(result, f"  {printable(current.name)}", current, MEMORY)
        yield _row(result, "", current, CPU)
        if any(c.path == current.path and c.resource == STORAGE for c in result.changes):
            yield _row(result, "", current, STORAGE)
    for resource in (MEMORY, CPU):
        if (shared := result.written.pod_level) and shared.sets(resource):
            yield _row(result, "  whole pod", shared, resource)
    for change in result.changes:
        if not change.resource:
            measured = need_of(usage, ("volume", change.name, STORAGE))
            sizes = _shown(change.was), _shown(measured.peak), bold(_shown(change.value))
            yield f"  {printable(change.name)}", "sizeLimit", *sizes, measured.basis
    if reclaimable := result.reclaimable_in_all:
        yield f"  {_reclaim(reclaimable, lower)}"
    for note in result.notes:
        yield from wrapped(printable(note), width, "  ")
    for problem in result.problems:
        for line in wrapped(printable(problem), width, "  "):
            yield click.style(line, fg="red")


def _row(result: Recommendation, name: str, current: ResourceRequirements, resource: str) -> Row:
    if resource == STORAGE:
        need = need_of(result.workload.usage, POD_STORAGE)
        basis = f"the whole pod: {need.basis}"
    else:
        need = result.need(current, resource)
        basis = need.basis if resource == MEMORY and current.role != "pod" else ""
    now, after = (
        f"{_shown(each.requests.get(resource))}/{_shown(each.limits.get(resource))}"
        for each in (current, result.recommended(current))
    )
    recommended = bold(after) if after != now else "as is"
    return name, label(resource), now, _shown(need.peak), recommended, basis


def _reclaim(totals: Totals, lower: bool) -> str:
    amounts = [f"{amount(each, totals[each])} of {label(each)}" for each in sorted(totals)]
    return f"--lower {'reclaims' if lower else 'would reclaim'} {listed(amounts)}"


def _shown(quantity: Quantity | None) -> str:
    return "-" if quantity is None else str(quantity)


def _total(total: Reservation) -> Row:
    resource, whole = total.resource, total.allocatable
    amounts = total.now, total.with_defaults, total.recommended
    if whole is None:
        return label(resource), *(amount(resource, each) for each in amounts), "unknown"
    shares = (with_percent(resource, each, whole) for each in amounts)
    return label(resource), *shares, amount(resource, whole)


def _unmatched(fix: FixReport) -> Iterator[str]:
    if fix.not_in_cluster:
        names = some_of([f"{ref} ({file})" for file, ref in fix.not_in_cluster], MAX_NAMED)
        yield (
            f"in the files but not among the workloads that were read: {names}; "
            "an object that names no namespace is looked for in that of -n, or else in default"
        )
    if fix.not_in_files:
        names = some_of([*map(str, fix.not_in_files)], MAX_NAMED)
        yield f"to be resized, but not in the files: {names}"


def _summary(report: RecommendReport, results: list[Recommendation], fix: FixReport | None) -> str:
    changed = sum(1 for each in results if each.changes)
    blocked = sum(1 for each in results if each.problems)
    summary = f"{changed:,} of {counted(len(results), 'workload')} to resize"
    summary += f", {blocked:,} with problems." if blocked else "."
    sources = listed(report.audited.usage_sources)
    summary += f" Use was read from {sources}." if sources else " No use was read."
    if totals := {each.resource: each.reclaimable for each in report.totals if each.reclaimable}:
        summary += f" In all, {_reclaim(totals, report.lower)}."
    if not report.audited.options.usage.prometheus:
        summary += " To see what could be lowered, give --prometheus URL."
    if fix and fix.checked.fixed:
        summary += f" Fixed {listed([*map(printable, fix.checked.fixed)])}."
    return summary
