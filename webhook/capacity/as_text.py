"""Capacity as text. The summary comes last, so that it stays on the screen."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import click

from webhook.capacity.allocation import NodeAllocation
from webhook.capacity.fit import NEVER_CONSIDERED, FitResult
from webhook.capacity.pod_allocation import PODS, Totals
from webhook.capacity.pressure import EVICTION_RESOURCES, EvictionRisk
from webhook.capacity.report import CapacityReport, ClusterReport, FitReport, NodePod, NodeReport
from webhook.kube.resources import CPU, MEMORY, STANDARD
from webhook.reports.amounts import amount, exact, label, with_percent
from webhook.reports.tables import Column, bold, load_bar, notes, table, wrapped
from webhook.text import counted, listed, printable

_RESOURCE_COLUMNS = (
    Column("RESOURCE"),
    Column("CAPACITY", right=True, drop_order=2),
    Column("ALLOCATABLE", right=True),
    Column("REQUESTS", right=True),
    Column("", drop_order=1),
    Column("FREE", right=True),
    Column("LIMITS", right=True),
    Column("NO LIMIT", right=True),
)
_LEGEND = (
    "Percentages are of allocatable: limits above 100% are overcommitted. NO LIMIT counts the pods "
    "that can use more than LIMITS shows."
)


def render(report: CapacityReport, width: int) -> Iterator[str]:
    if isinstance(report, ClusterReport):
        return _cluster_report(report, width)
    if isinstance(report, NodeReport):
        return _node_report(report, width)
    return _fit_report(report, width)


def allocatable_table(steps: dict[str, Totals], width: int) -> list[str]:
    """The steps from a node's capacity to its allocatable, laid out as a subtraction."""
    resources, signs = list(steps["capacity"]), {"capacity": " ", "allocatable": "="}
    *rows, result = (
        [f"{signs.get(name, '-')} {name}", *(exact(r, amounts.get(r, 0)) for r in resources)]
        for name, amounts in steps.items()
    )
    columns = [Column(""), *(Column(printable(r), right=True) for r in resources)]
    return table(columns, [*rows, list(map(bold, result))], width)


def _cluster_report(report: ClusterReport, width: int) -> Iterator[str]:
    cluster = report.cluster
    rows: list[Sequence[str] | str] = []
    for node in cluster.nodes.values():
        rows += [_heading(node), *_resource_rows(node, node.free), ""]
    total = cluster.total()
    scope = f"{counted(len(cluster.nodes), 'node')}, {counted(total.pods, 'pod')}"
    rows += [bold(f"Cluster: {scope}"), [bold(column.title) for column in _RESOURCE_COLUMNS]]
    rows += _resource_rows(total, cluster.free)
    if share := report.namespace_totals:
        rows += ["", bold(f"Of that, namespace {printable(share.name)}")]
        rows += [[label(r), "", "", *_pod_totals(share, total, r, "")] for r in share.resources]
    yield from table(_RESOURCE_COLUMNS, rows, width)
    yield ""
    yield from wrapped(_LEGEND, width)
    yield from notes(report.notes, width)


def _node_report(report: NodeReport, width: int) -> Iterator[str]:
    node = report.node
    yield _heading(node)
    yield from table(_RESOURCE_COLUMNS, _resource_rows(node, node.free), width)
    yield from wrapped(_LEGEND, width)
    if any(map(report.shows, report.pods)):
        yield from _cpu(report, width)
        for resource in EVICTION_RESOURCES:
            yield from _eviction(report, resource, width)
        yield ""
        yield from wrapped(
            "Each pod is assumed to use all that it can. The kubelet evicts those above their "
            "request first, the lowest priority first. OOM is the kernel's oom_score_adj.",
            width,
        )
    all_notes = list(report.notes)
    if report.namespace:
        all_notes.append(f"only the pods of namespace {report.namespace} are listed")
    yield from notes(all_notes, width)


def _fit_report(report: FitReport, width: int) -> Iterator[str]:
    for each in report.fits:
        yield from _fit(each, width)
        yield ""
    yield from wrapped(f"Not considered: {listed(NEVER_CONSIDERED)}.", width)
    all_notes = list(report.notes)
    if len(report.fits) > 1:
        all_notes.append("each workload is counted as if it were the only one added")
    yield from notes(all_notes, width)


def _heading(node: NodeAllocation) -> str:
    heading = bold(printable(node.name))
    if node.cordoned:
        heading += click.style(", cordoned", fg="red")
    if not node.ready:
        heading += click.style(", not ready", fg="red")
    return heading


def _resource_rows(allocation: NodeAllocation, free: Callable[[str], int]) -> list[list[str]]:
    return [
        [
            label(r),
            amount(r, allocation.capacity[r]),
            amount(r, allocation.allocatable[r]),
            *_pod_totals(allocation, allocation, r, amount(r, free(r))),
        ]
        for r in allocation.resources
    ]


def _pod_totals(
    allocation: NodeAllocation, total: NodeAllocation, resource: str, free: str
) -> list[str]:
    """The cells from REQUESTS onwards. Percentages are of the allocatable amount in `total`."""
    requests, limits = allocation.requests[resource], allocation.limits[resource]
    whole = total.allocatable[resource]
    limited = "" if resource == PODS else with_percent(resource, limits, whole)
    return [
        with_percent(resource, requests, whole),
        load_bar(requests, whole),
        free,
        click.style(limited, fg="red") if limits > whole else limited,
        f"{allocation.unlimited[resource]:,}" if resource in STANDARD else "",
    ]


def _name(pod: NodePod) -> str:
    return printable(f"{pod.namespace}/{pod.name}")


def _cpu(report: NodeReport, width: int) -> Iterator[str]:
    allocatable = report.node.allocatable[CPU]
    columns = [
        *(Column(title, right=True) for title in ("REQUEST", "LIMIT", "GETS")),
        Column("", drop_order=1),
        Column("POD"),
    ]
    rows = [
        [
            amount(CPU, pod.allocation.requests.get(CPU, 0)),
            amount(CPU, maximum) if (maximum := pod.allocation.max_usage[CPU]) else "none",
            amount(CPU, pod.busy_cpu),
            load_bar(pod.busy_cpu, allocatable),
            _name(pod),
        ]
        for pod in sorted(filter(report.shows, report.pods), key=lambda pod: -pod.busy_cpu)
    ]
    yield from ("", bold("CPU when every pod is busy"))
    yield from table(columns, rows, width)


def _eviction(report: NodeReport, resource: str, width: int) -> Iterator[str]:
    is_memory = resource == MEMORY
    columns = [
        Column("#", right=True),
        Column("RISK"),
        Column("PRIORITY", right=True, drop_order=1),
        Column("QOS" if is_memory else ""),
        Column("OOM" if is_memory else "", right=True),
        Column("POD"),
    ]
    rows = [
        [
            str(rank),
            _reason(pod.risks[resource], resource),
            str(pod.risks[resource].priority),
            pod.allocation.qos if is_memory else "",
            str(pod.oom_score) if is_memory else "",
            _name(pod),
        ]
        for rank, pod in report.by_risk(resource)
    ]
    exposed = sum(pod.risks[resource].exposed for pod in report.pods)
    pressure = "memory" if is_memory else "disk"
    yield from ("", bold(f"Under {pressure} pressure: {counted(exposed, 'pod')} exposed"))
    yield from table(columns, rows, width)


def _reason(risk: EvictionRisk, resource: str) -> str:
    excess = amount(resource, (risk.maximum or 0) - risk.request)
    words = {
        "no-request": "no request",
        "no-limit": "no limit",
        "limit-above-request": f"may exceed by {excess}",
        "within-request": "within request",
        "critical": "never evicted",
    }
    return click.style(words[risk.reason], fg="red" if risk.exposed else "green")


def _fit(fit: FitResult, width: int) -> Iterator[str]:
    yield bold(printable(f"{fit.kind} {fit.namespace}/{fit.name}"))
    needs = [f"{label(r)} {exact(r, n)}" for r, n in fit.requests.items() if r != PODS]
    defaults = ", as the policy patches it" if fit.patched else ""
    yield from wrapped(f"Each replica requests {listed(needs) or 'nothing'}{defaults}.", width)

    eligible = [each for each in fit.node_fits if not each.obstacle]
    rows = [
        [f"{each.replicas:,}", ", ".join(map(label, each.limited_by)), printable(each.name)]
        for each in sorted(eligible, key=lambda each: -each.replicas)
    ]
    if rows:
        columns = [Column("REPLICAS", right=True), Column("LIMITED BY"), Column("NODE")]
        yield from ("", *table(columns, rows, width), "")
    obstacles = Counter(each.obstacle for each in fit.node_fits if each.obstacle)
    for obstacle, nodes in obstacles.most_common():
        yield f"Left out: {counted(nodes, 'node')}, {printable(obstacle)}."

    used = counted(sum(bool(each.replicas) for each in eligible), "node")
    at_most = "at most " if fit.unconsidered else ""
    total = f"Room for {at_most}{counted(fit.replicas, 'more replica')}, on {used}."
    yield bold(total if fit.replicas else "There is no room for another replica.")
    if limits := [f"{label(name)} on {counted(nodes, 'node')}" for name, nodes in fit.limited_by]:
        yield from wrapped(f"Limited by {listed(limits)}.", width)
    if fit.unconsidered:
        yield from wrapped(f"Fewer may fit, since it has {listed(fit.unconsidered)}.", width)
    if fit.refusals:
        yield click.style("But as it is written, it would be refused:", fg="red", bold=True)
        for violation in fit.refusals:
            yield from wrapped(printable(str(violation)), width, "  ")
