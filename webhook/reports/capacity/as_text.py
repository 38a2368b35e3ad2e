"""Capacity for a person. What sums it up comes last, where the terminal stops."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import click

from webhook.capacity.eviction import Risk
from webhook.capacity.fit import NEVER_CONSIDERED, Fit
from webhook.capacity.footprint import PODS
from webhook.capacity.ledger import Account
from webhook.capacity.report import FitView, NodeView, Overview
from webhook.capacity.residents import PRESSURES, Resident, by_risk
from webhook.kube.resources import CPU, MEMORY, STANDARD
from webhook.reports.amounts import amount, exact, label, with_percent
from webhook.reports.tables import Column, bold, load_bar, notes, table, wrapped
from webhook.text import counted, listed, printable

_ACCOUNT = (
    Column("RESOURCE"),
    Column("CAPACITY", right=True, spare=2),
    Column("ALLOCATABLE", right=True),
    Column("REQUESTS", right=True),
    Column("", spare=1),
    Column("FREE", right=True),
    Column("LIMITS", right=True),
    Column("NO LIMIT", right=True),
)
_LEGEND = (
    "Percentages are of allocatable: limits above 100% are overcommitted. NO LIMIT counts the pods "
    "that can use more than LIMITS shows."
)
_Rows = list[Sequence[str] | str]


def render(report: Overview | NodeView | FitView, width: int) -> Iterator[str]:
    if isinstance(report, Overview):
        return _overview(report, width)
    return _node_view(report, width) if isinstance(report, NodeView) else _fit_view(report, width)


def _overview(report: Overview, width: int) -> Iterator[str]:
    ledger, rows = report.ledger, _Rows()
    for node in ledger.accounts.values():
        rows += [_heading(node), *_account(node, node.free), ""]
    total = ledger.total()
    scope = f"{counted(len(ledger.accounts), 'node')}, {counted(total.pods, 'pod')}"
    rows += [bold(f"Cluster: {scope}"), [bold(column.title) for column in _ACCOUNT]]
    rows += _account(total, ledger.free)
    if share := report.share:
        rows += ["", bold(f"Of that, namespace {printable(share.name)}")]
        rows += [[label(r), "", "", *_use(share, total, r, "")] for r in share.resources]
    yield from table(_ACCOUNT, rows, width)
    yield ""
    yield from wrapped(_LEGEND, width)
    yield from notes(report.notes, width)


def _node_view(report: NodeView, width: int) -> Iterator[str]:
    node = report.node
    yield _heading(node)
    yield from table(_ACCOUNT, _account(node, node.free), width)
    yield from wrapped(_LEGEND, width)
    if any(map(report.shows, report.residents)):
        yield from _cpu(report, width)
        for resource in PRESSURES:
            yield from _eviction(report, resource, width)
        yield ""
        yield from wrapped(
            "Each pod is taken to use all that it can. The kubelet evicts those above their "
            "request first, the lowest priority first. OOM is the kernel's oom_score_adj.",
            width,
        )
    only = [f"only the pods of namespace {report.namespace} are listed"] * bool(report.namespace)
    yield from notes(report.notes + only, width)


def _fit_view(report: FitView, width: int) -> Iterator[str]:
    for each in report.fits:
        yield from _fit(each, width)
        yield ""
    yield from wrapped(f"Not considered: {listed(NEVER_CONSIDERED)}.", width)
    several = ["each workload is counted as if it alone were added"] * (len(report.fits) > 1)
    yield from notes(report.notes + several, width)


def _heading(node: Account) -> str:
    states = ["cordoned"] * node.cordoned + ["not ready"] * (not node.ready)
    return bold(printable(node.name)) + "".join(click.style(f", {s}", fg="red") for s in states)


def _account(account: Account, free: Callable[[str], int]) -> list[list[str]]:
    return [
        [
            label(r),
            amount(r, account.capacity[r]),
            amount(r, account.allocatable[r]),
            *_use(account, account, r, amount(r, free(r))),
        ]
        for r in account.resources
    ]


def _use(account: Account, of: Account, resource: str, free: str) -> list[str]:
    requests, limits = account.requests[resource], account.limits[resource]
    whole = of.allocatable[resource]
    limited = "" if resource == PODS else with_percent(resource, limits, whole)
    return [
        with_percent(resource, requests, whole),
        load_bar(requests, whole),
        free,
        click.style(limited, fg="red") if limits > whole else limited,
        f"{account.unlimited[resource]:,}" if resource in STANDARD else "",
    ]


def _name(pod: Resident) -> str:
    return printable(f"{pod.namespace}/{pod.name}")


def _cpu(report: NodeView, width: int) -> Iterator[str]:
    pool = report.node.allocatable[CPU]
    columns = [
        *(Column(title, right=True) for title in ("REQUEST", "LIMIT", "GETS")),
        Column("", spare=1),
        Column("POD"),
    ]
    rows = [
        [
            amount(CPU, pod.taken.requests.get(CPU, 0)),
            amount(CPU, ceiling) if (ceiling := pod.taken.ceilings[CPU]) else "none",
            amount(CPU, pod.busy_cpu),
            load_bar(pod.busy_cpu, pool),
            _name(pod),
        ]
        for pod in sorted(filter(report.shows, report.residents), key=lambda pod: -pod.busy_cpu)
    ]
    yield from ("", bold("CPU when every pod is busy"))
    yield from table(columns, rows, width)


def _eviction(report: NodeView, resource: str, width: int) -> Iterator[str]:
    is_memory = resource == MEMORY
    columns = [
        Column("#", right=True),
        Column("RISK"),
        Column("PRIORITY", right=True, spare=1),
        Column("QOS" * is_memory),
        Column("OOM" * is_memory, right=True),
        Column("POD"),
    ]
    rows = [
        [
            str(rank),
            _reason(pod.risks[resource], resource),
            str(pod.risks[resource].priority),
            pod.taken.qos * is_memory,
            str(pod.oom_score) * is_memory,
            _name(pod),
        ]
        for rank, pod in enumerate(by_risk(report.residents, resource), 1)
        if report.shows(pod)
    ]
    exposed = sum(pod.risks[resource].exposed for pod in report.residents)
    pressure = "memory" if is_memory else "disk"
    yield from ("", bold(f"Under {pressure} pressure: {counted(exposed, 'pod')} exposed"))
    yield from table(columns, rows, width)


def _reason(risk: Risk, resource: str) -> str:
    excess = amount(resource, (risk.ceiling or 0) - risk.request)
    words = {
        "no-request": "no request",
        "no-limit": "no limit",
        "limit-above-request": f"may exceed by {excess}",
        "within-request": "within request",
        "critical": "never evicted",
    }
    return click.style(words[risk.reason], fg="red" if risk.exposed else "green")


def _fit(fit: Fit, width: int) -> Iterator[str]:
    entry = fit.entry
    yield bold(printable(f"{entry.workload.kind} {entry.namespace}/{entry.name}"))
    needs = [f"{label(r)} {exact(r, n)}" for r, n in fit.requests.items() if r != PODS]
    defaults = ", with the policy's defaults" * fit.patched
    yield from wrapped(f"Each replica requests {listed(needs) or 'nothing'}{defaults}.", width)

    rooms = sorted((room for room in fit.rooms if not room.obstacle), key=lambda r: -r.replicas)
    rows = [
        [f"{room.replicas:,}", ", ".join(map(label, room.limited_by)), printable(room.node)]
        for room in rooms
    ]
    if rows:
        columns = [Column("REPLICAS", right=True), Column("LIMITED BY"), Column("NODE")]
        yield from ("", *table(columns, rows, width), "")
    obstacles = Counter(room.obstacle for room in fit.rooms if room.obstacle)
    for obstacle, nodes in obstacles.most_common():
        yield f"Left out: {counted(nodes, 'node')}, {printable(obstacle)}."

    used = counted(sum(bool(room.replicas) for room in rooms), "node")
    at_most = "at most " * bool(fit.unconsidered)
    total = f"Room for {at_most}{counted(fit.replicas, 'more replica')}, on {used}."
    yield bold(total if fit.replicas else "There is no room for another replica.")
    if limits := [f"{label(name)} on {counted(nodes, 'node')}" for name, nodes in fit.limited_by]:
        yield from wrapped(f"Limited by {listed(limits)}.", width)
    if fit.unconsidered:
        yield from wrapped(f"Fewer may fit, since it has {listed(fit.unconsidered)}.", width)
    if fit.refusals:
        yield click.style("But as it is written, its pods would be refused:", fg="red", bold=True)
        for violation in fit.refusals:
            yield from wrapped(printable(str(violation)), width, "  ")
