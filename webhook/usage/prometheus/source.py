"""Each pod's peaks from cAdvisor's series, and its owners and kills from kube-state-metrics'."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from multiprocessing.pool import ThreadPool

from webhook.kube.meta import OwnerReference
from webhook.kube.owners import INTERMEDIATE, FindController, WorkloadRef, workload_above
from webhook.reports.progress import Progress
from webhook.text import listed, quoted
from webhook.usage.prometheus.client import Prometheus, PrometheusError, Sample
from webhook.usage.prometheus.queries import MEMORY_PEAK, OWNERS, QueryRange, run_query
from webhook.usage.prometheus.readings import Question, Results, read_pods
from webhook.usage.sources import Deliver, PodReading, PrometheusOptions, ReadRequest

MAX_CONCURRENT = 4
MAX_BATCH_SIZE = 2000
"""Namespaces are queried together, up to about this many pods and workloads."""

_VERSIONS = {kind: f"{group}/v1" for group, kind in INTERMEDIATE}
_KINDS = {kind.lower(): kind for kind in OWNERS}


class PrometheusSource:
    name = "Prometheus"
    has_history = True

    def __init__(self, options: PrometheusOptions) -> None:
        self._options = options

    def read(self, request: ReadRequest, deliver: Deliver) -> list[str]:
        batches = list(_batches(request.namespace_sizes))
        with (
            closing(Prometheus(self._options)) as prometheus,
            # Unlike an executor's, its threads are not waited for after Ctrl-C or an error.
            ThreadPool(MAX_CONCURRENT) as pool,
            Progress("Reading Prometheus", len(batches)) as bar,
        ):
            # By Prometheus' clock, since ours may be behind.
            clock = prometheus.query("vector(time())")
            if not (clock and 1 < clock[0].amount < 1 << 40):
                raise PrometheusError("Prometheus did not tell its time; check the URL")
            now = math.ceil(clock[0].amount)
            for namespaces in batches:
                covered = QueryRange(self._options.labels, namespaces, now, self._options.history)
                pods, results = read_pods(partial(_ask, prometheus, pool), covered)
                self._require_one_cluster(results[MEMORY_PEAK])
                _add_workloads(pods, results, request.find_controller)
                deliver(list(pods.values()))
                bar.advance()
        return []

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


def _ask(prometheus: Prometheus, pool: ThreadPool, questions: Mapping[str, Question]) -> Results:
    def run(name: str) -> tuple[str, list[Sample]]:
        return name, run_query(prometheus, *questions[name])

    return defaultdict(list, pool.imap_unordered(run, questions))


def _add_workloads(
    pods: Mapping[tuple[str, str], PodReading], results: Results, in_cluster: FindController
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
        workloads = (workload_above(namespace, owner, find_controller) for owner in owners)
        pod.workloads += filter(None, workloads)


def _reference(kind: str, name: str) -> OwnerReference:
    kind = _KINDS.get(kind, kind)
    return OwnerReference(_VERSIONS.get(kind, "v1"), kind, name, controller=True)
