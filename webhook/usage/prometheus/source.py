"""Each pod's peaks from cAdvisor's series, and its owners and kills from kube-state-metrics'."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from msgspec.structs import replace

from webhook.kube.meta import OwnerReference
from webhook.kube.owners import INTERMEDIATE, FindController, WorkloadRef, workload_above
from webhook.reports.progress import Progress
from webhook.text import listed, quoted
from webhook.usage.history import STEP
from webhook.usage.prometheus import queries
from webhook.usage.prometheus.client import Prometheus, PrometheusError, Sample
from webhook.usage.prometheus.queries import OWNERS, QueryRange, run_query
from webhook.usage.sources import (
    ContainerReading,
    Deliver,
    PodReading,
    PrometheusOptions,
    ReadRequest,
)

MAX_CONCURRENT = 4
MAX_BATCH_SIZE = 2000
"""Namespaces are queried together, up to about this many pods and workloads."""

_VERSIONS = {kind: f"{group}/v1" for group, kind in INTERMEDIATE}

_SeriesKey = tuple[str, str, str]
"""Namespace, pod and container."""
_Results = Mapping[str, list[Sample]]
"""By query."""


class PrometheusSource:
    name = "Prometheus"
    has_history = True

    def __init__(self, options: PrometheusOptions) -> None:
        self._options = options
        self.notes: list[str] = []

    def read(self, request: ReadRequest, deliver: Deliver) -> bool:
        batches = list(_batches(request.namespace_sizes))
        with (
            closing(Prometheus(self._options)) as prometheus,
            ThreadPoolExecutor(MAX_CONCURRENT) as pool,
            Progress("Reading Prometheus", len(batches)) as bar,
        ):
            # By Prometheus' clock, since ours may be behind.
            clock = prometheus.query("vector(time())")
            now = math.ceil(clock[0].amount) if clock else 0
            for namespaces in batches if now else ():
                covered = QueryRange(self._options.labels, namespaces, now, self._options.history)
                running = {q: pool.submit(run_query, prometheus, q, covered) for q in queries.ALL}
                results = {query: future.result() for query, future in running.items()}
                self._require_one_cluster(results[queries.MEMORY_PEAK])
                limits = _limits_at_kills(prometheus, covered, _highest(results[queries.OOM_KILLS]))
                pods = _readings(results, limits, covered)
                _add_workloads(pods, results, request.find_controller)
                deliver(list(pods.values()))
                bar.advance()
        return True

    def _require_one_cluster(self, samples: Iterable[Sample]) -> None:
        """Another cluster's history must not pass for this one's."""
        clusters = sorted({sample.metric.get("cluster", "") for sample in samples} - {""})
        if len(clusters) > 1 and not self._options.labels:
            raise PrometheusError(
                f"Prometheus holds several clusters ({listed([*map(quoted, clusters[:5])])}); "
                "choose one with --prometheus-label cluster=NAME"
            )


def _batches(namespace_sizes: Mapping[str, int]) -> Iterator[tuple[str, ...]]:
    batch: list[str] = []
    size = 0
    for namespace, count in sorted(namespace_sizes.items()):
        batch.append(namespace)
        size += count
        if size >= MAX_BATCH_SIZE:
            yield tuple(batch)
            batch, size = [], 0
    if batch:
        yield tuple(batch)


def _limits_at_kills(
    prometheus: Prometheus, covered: QueryRange, killed: Iterable[_SeriesKey]
) -> dict[_SeriesKey, int]:
    if not (pods := tuple(sorted({queries.escape(pod) for _, pod, _ in killed}))):
        return {}
    limits = _highest(run_query(prometheus, queries.MEMORY_LIMITS, replace(covered, pods=pods)))
    return {key: int(limits[key]) for key in killed if limits.get(key)}


def _readings(
    results: _Results, limits: dict[_SeriesKey, int], covered: QueryRange
) -> dict[tuple[str, str], PodReading]:
    """By namespace and name."""
    cpu, layers = _highest(results[queries.CPU_PERCENTILE]), _highest(results[queries.LAYER_PEAK])
    ends = _highest(results[queries.LAST_RECORDED])
    steps: Counter[_SeriesKey] = Counter()
    for sample in results[queries.RECORDED_STEPS]:
        steps[_series_key(sample)] += int(sample.amount)
    pods: dict[tuple[str, str], PodReading] = {}
    # A container may have been killed before it was ever scraped.
    for key, peak in (dict.fromkeys(limits, 0) | _highest(results[queries.MEMORY_PEAK])).items():
        if peak > 0 or key in limits:
            (namespace, name, container), end = key, ends.get(key, covered.end)
            pod = pods.setdefault((namespace, name), PodReading(namespace, name, time=covered.end))
            pod.containers[container] = ContainerReading(
                math.ceil(round(cpu[key] * 1000, 3)) if key in cpu else None,
                math.ceil(peak),
                math.ceil(layers[key]) if key in layers else None,
                started=end - min(steps[key] * STEP, covered.window),
                time=end,
                killed_at=limits.get(key),
            )
    return pods


def _add_workloads(
    pods: Mapping[tuple[str, str], PodReading], results: _Results, in_cluster: FindController
) -> None:
    """The series outlive the objects. Where a ReplicaSet or a Job has none, it may still exist."""
    recorded: defaultdict[WorkloadRef, list[OwnerReference]] = defaultdict(list)
    for kind, (label, query) in OWNERS.items():
        for labels in (sample.metric for sample in results[query]):
            itself = _reference(kind, labels.get(label, ""))
            owner = _reference(labels.get("owner_kind", ""), labels.get("owner_name", ""))
            # Older releases of kube-state-metrics write "<none>".
            owner = itself if owner.kind in ("", "<none>") else owner
            owners = recorded[WorkloadRef.of(labels.get("namespace", ""), itself)]
            owners += [] if owner in owners else [owner]

    def find_controller(ref: WorkloadRef) -> OwnerReference | None:
        controllers = recorded.get(ref, ())
        return controllers[0] if len(controllers) == 1 else in_cluster(ref)

    for (namespace, name), pod in pods.items():
        owners = recorded.get(WorkloadRef(namespace, "Pod", name, ""), [])
        pod.workloads += filter(
            None, (workload_above(namespace, o, find_controller) for o in owners)
        )


def _reference(kind: str, name: str) -> OwnerReference:
    return OwnerReference(_VERSIONS.get(kind, "v1"), kind, name, controller=True)


def _series_key(sample: Sample) -> _SeriesKey:
    labels = sample.metric
    return labels.get("namespace", ""), labels.get("pod", ""), labels.get("container", "")


def _highest(samples: Iterable[Sample]) -> dict[_SeriesKey, float]:
    highest: defaultdict[_SeriesKey, float] = defaultdict(float)
    for sample in samples:
        key = _series_key(sample)
        highest[key] = max(highest[key], sample.amount)
    return dict(highest)
