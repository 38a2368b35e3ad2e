"""The continuous audit's Prometheus metrics. Their number does not grow past a stated bound."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, time
from threading import Lock
from time import time as clock

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from webhook.continuous.events import exception_name
from webhook.continuous.unanswered import RecentKills
from webhook.kube.resources import STANDARD
from webhook.usage.model import DAY, HOUR, Kill
from webhook.workloads.report import AuditReport, NamespaceResult

MAX_NAMESPACES = 500
OTHER = "_other"
"""Stands for all further namespaces. No namespace can have this name."""

_MAX_AMOUNT = 10**300
"""A request of 1e400 is legal, and is more than a float holds."""
_KILL_REASONS = ("OOMKilled", "Evicted")
_GAUGES = {
    "plimsoll_audit_namespaces": ("Namespaces by readiness.", "namespace", "state", "enforced"),
    "plimsoll_audit_workloads": ("Workloads by what admission does.", "namespace", "outcome"),
    "plimsoll_audit_risks": ("Workloads that have each risk.", "namespace", "type"),
    "plimsoll_audit_learned_sizes": ("Limits that have a learned size.", "namespace", "resource"),
    "plimsoll_audit_raises_withheld": ("Limits that a bound holds below their need.", "namespace"),
    "plimsoll_audit_unanswered_kills": ("Recent kills that no raise has answered.", "namespace"),
    "plimsoll_audit_reservations": (
        "What running pods will request once they are recreated, in cores or bytes.",
        "namespace",
        "resource",
    ),
    "plimsoll_audit_cluster_reservations": (
        "What nodes can allocate, what pods request now, and what patches will add.",
        "resource",
        "amount",
    ),
    "plimsoll_audit_exception_expiry_timestamp_seconds": ("When it ends.", "exception", "index"),
    "plimsoll_audit_exception_workloads": ("Workloads that it matches.", "exception", "index"),
    "plimsoll_audit_events_omitted": ("Events that the last pass left out for being too many.",),
    "plimsoll_audit_last_success_timestamp_seconds": ("When a pass last succeeded, or 0.",),
    "plimsoll_audit_pass_duration_seconds": ("How long that pass took.",),
    "plimsoll_audit_interval_seconds": ("The wait between passes.",),
}
"""The help text and labels of each."""

_Samples = defaultdict[str, Counter[tuple[str, ...]]]
"""By metric and label values."""


class AuditMetrics(Collector):
    """Threads may share it. It keeps the numbers of the last pass, and not its report."""

    def __init__(self, interval: int) -> None:
        self._interval = interval
        self._gauges = self._gauge_families(defaultdict(Counter), last_success=0, duration=0)
        self._kills: dict[str, Counter[str]] = {OTHER: Counter()}
        self._last_kill: dict[str, int] = {}
        self._recent = RecentKills()
        self._lock = Lock()

    def add_kill(self, namespace: str, kill: Kill, *, is_new: bool) -> None:
        """A kill that is not new is not counted again, but still sets the time of the last kill."""
        with self._lock:
            self._recent.add(namespace, kill, int(clock()))
            if namespace not in self._last_kill and len(self._last_kill) >= MAX_NAMESPACES:
                namespace = OTHER
            counts = self._kills.setdefault(namespace, Counter())
            if is_new:
                counts[kill.reason] += 1
            self._last_kill[namespace] = max(kill.time, self._last_kill.get(namespace, 0))

    def set_pass(self, report: AuditReport, now: int, duration: int, events_omitted: int) -> None:
        samples: _Samples = defaultdict(Counter)
        worst_first = sorted(report.namespaces, key=_order)
        with self._lock:
            unanswered = self._recent.unanswered(report, now - duration)
        for rank, group in enumerate(worst_first):
            label = group.namespace.name if rank < MAX_NAMESPACES else OTHER
            _add_namespace(samples, group, label)
            if kills := unanswered[group.namespace.name]:
                samples["plimsoll_audit_unanswered_kills"][(label,)] += kills
        _add_cluster(samples, report)
        samples["plimsoll_audit_events_omitted"][()] = events_omitted
        self._gauges = self._gauge_families(samples, last_success=now, duration=duration)
        self._reset_namespaces([each.namespace.name for each in worst_first[:MAX_NAMESPACES]], now)

    def collect(self) -> Iterator[Metric]:
        yield from self._gauges
        kills = CounterMetricFamily(
            "plimsoll_audit_kills", "Kills at limits that we set.", labels=["namespace", "reason"]
        )
        latest = GaugeMetricFamily(
            "plimsoll_audit_last_kill_timestamp_seconds", "The latest one.", labels=["namespace"]
        )
        with self._lock:
            for namespace, counts in self._kills.items():
                for reason in _KILL_REASONS:
                    kills.add_metric([namespace, reason], counts[reason])
            for namespace, seconds in self._last_kill.items():
                latest.add_metric([namespace], seconds)
        yield from (kills, latest)

    def _reset_namespaces(self, names: Iterable[str], now: int) -> None:
        """Prometheus sees no increase in a counter that first appears at 1, so each starts at 0."""
        with self._lock:
            self._last_kill = {n: at for n, at in self._last_kill.items() if at > now - HOUR}
            kept = (OTHER, *names, *self._last_kill)
            self._kills = {name: self._kills.get(name, Counter()) for name in kept}

    def _gauge_families(self, samples: _Samples, last_success: int, duration: int) -> list[Metric]:
        samples["plimsoll_audit_pass_duration_seconds"][()] = duration
        samples["plimsoll_audit_last_success_timestamp_seconds"][()] = last_success
        samples["plimsoll_audit_interval_seconds"][()] = self._interval
        families: list[Metric] = []
        for name, (text, *labels) in _GAUGES.items():
            family = GaugeMetricFamily(name, text, labels=labels)
            # Amounts are counted in thousandths.
            unit = 1000 if name.endswith("reservations") else 1
            for values, amount in samples[name].items():
                family.add_metric(values, min(amount, _MAX_AMOUNT) / unit)
            families.append(family)
        return families


def _order(group: NamespaceResult) -> tuple[bool, bool, str]:
    """Not ready first, the enforced ones leading. Then by name, to keep the order stable."""
    is_not_ready = group.state == "not ready"
    return not (is_not_ready and group.is_enforced), not is_not_ready, group.namespace.name


def _add_namespace(samples: _Samples, group: NamespaceResult, label: str) -> None:
    enforced = str(group.is_enforced).lower()
    samples["plimsoll_audit_namespaces"][label, group.state, enforced] += 1
    reservations = samples["plimsoll_audit_reservations"]
    for workload in group.workloads:
        samples["plimsoll_audit_workloads"][label, workload.outcome] += 1
        samples["plimsoll_audit_risks"].update({(label, risk.type) for risk in workload.risks})
        for _, resource, _ in workload.learned.sizes if workload.learned else ():
            samples["plimsoll_audit_learned_sizes"][label, resource] += 1
        samples["plimsoll_audit_raises_withheld"].update((label,) for _ in workload.withheld)
        for decisions, pods in workload.running:
            for resource in STANDARD:
                reservations[label, resource] += decisions.audited.requests.get(resource, 0) * pods


def _add_cluster(samples: _Samples, report: AuditReport) -> None:
    reservations = samples["plimsoll_audit_cluster_reservations"]
    for each in (each for each in report.impact if each.resource in STANDARD):
        reservations[each.resource, "allocatable"] = each.allocatable
        reservations[each.resource, "requested"] = each.requested
        reservations[each.resource, "added"] = each.added
    for result in report.exceptions:
        labels = exception_name(result), str(result.index)
        samples["plimsoll_audit_exception_workloads"][labels] = result.workloads
        if last_day := result.exception.expires:
            end = int(datetime.combine(last_day, time(), UTC).timestamp()) + DAY
            samples["plimsoll_audit_exception_expiry_timestamp_seconds"][labels] = end
