"""Adds what Prometheus recorded of each pod, present or gone, to the usage of its workload."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from msgspec import Struct
from msgspec.structs import replace

from webhook.cluster.inventory.base import StartProgress
from webhook.kube.quantity import Quantity
from webhook.kube.resources import MEMORY
from webhook.text import counted, listed, quoted
from webhook.usage import queries
from webhook.usage.model import ContainerUsage, Kill, WorkloadKey, WorkloadUsage
from webhook.usage.options import PrometheusOptions
from webhook.usage.past_owners import OWNER_METRICS, PastOwners
from webhook.usage.prometheus import Prometheus, PrometheusError, Sample
from webhook.usage.queries import STEP, Scope
from webhook.usage.readings import PresentPod

MAX_CONCURRENT = 4
MAX_BATCH_SIZE = 2000
"""Namespaces are queried together, up to about this many pods and workloads."""

_SeriesKey = tuple[str, str, str]
"""Namespace, pod and container."""


class _Recorded(Struct, gc=False):
    """One container of one pod."""

    memory: int
    layer: int | None
    millicores: int | None
    seconds: int
    end: int
    killed_at: Quantity | None


class HistoryReader:
    def __init__(
        self,
        options: PrometheusOptions,
        workloads: Mapping[WorkloadKey, WorkloadUsage],
        present: Mapping[str, Mapping[str, PresentPod]],
    ) -> None:
        """`present` holds the pods by namespace and name."""
        self._options = options
        self._workloads = workloads
        self._present = present
        self.found_use = False
        self._found_owners = False
        self._found_present_pod = False
        self._pods_without_owner = 0

    def read(self, progress: StartProgress) -> None:
        with (
            closing(Prometheus(self._options)) as prometheus,
            ThreadPoolExecutor(MAX_CONCURRENT) as pool,
            progress("Reading Prometheus") as bar,
        ):
            batches = list(self._batches())
            bar.total = len(batches)
            # By Prometheus' clock, since ours may be behind.
            clock = prometheus.query("vector(time())")
            now = math.ceil(clock[0].amount) if clock else 0
            for namespaces in batches if now else ():
                scope = Scope(self._options.labels, namespaces, now, self._options.history)
                self._add_batch(*self._query_batch(prometheus, pool, scope), now)
                bar.advance()

    @property
    def notes(self) -> Iterator[str]:
        if not self.found_use:
            yield (
                "Prometheus has no container_memory_working_set_bytes for these workloads; check "
                "that it scrapes cAdvisor, and any --prometheus-label"
            )
            return
        if any(self._present.values()) and not self._found_present_pod:
            yield "Prometheus has none of the present pods; check that it scrapes this cluster"
        if not self._found_owners:
            yield (
                "Prometheus has no kube_pod_owner series from kube-state-metrics, so the peaks of "
                "pods that are gone are not counted"
            )
        elif self._pods_without_owner:
            pods = counted(self._pods_without_owner, "past pod")
            yield f"the peaks of {pods} with no kube_pod_owner series are not counted"

    def _batches(self) -> Iterator[tuple[str, ...]]:
        batch: list[str] = []
        size = 0
        for namespace, count in sorted(Counter(key[0] for key in self._workloads).items()):
            batch.append(namespace)
            size += count + len(self._present.get(namespace, ()))
            if size >= MAX_BATCH_SIZE:
                yield tuple(batch)
                batch, size = [], 0
        if batch:
            yield tuple(batch)

    def _query_batch(
        self, prometheus: Prometheus, pool: ThreadPoolExecutor, scope: Scope
    ) -> tuple[dict[_SeriesKey, _Recorded], PastOwners]:
        owner_queries = {kind: queries.owners_query(*each) for kind, each in OWNER_METRICS.items()}
        all_queries = [
            queries.CPU_PERCENTILE, queries.MEMORY_PEAK, queries.RECORDED_STEPS,
            queries.LAST_RECORDED, queries.LAYER_PEAK, queries.OOM_KILLS, *owner_queries.values(),
        ]  # fmt: skip
        results = pool.map(lambda q: list(queries.run_query(prometheus, q, scope)), all_queries)
        samples = dict(zip(all_queries, results, strict=True))
        self._require_one_cluster(samples[queries.MEMORY_PEAK])

        owners = PastOwners()
        for kind, query in owner_queries.items():
            owners.add(kind, samples[query])
        self._found_owners |= bool(samples[owner_queries["Pod"]])

        limits = _limits_at_kills(prometheus, scope, _highest(samples[queries.OOM_KILLS]))
        peaks = _highest(samples[queries.MEMORY_PEAK])
        cpu = _highest(samples[queries.CPU_PERCENTILE])
        layers = _highest(samples[queries.LAYER_PEAK])
        ends = _highest(samples[queries.LAST_RECORDED])
        steps: Counter[_SeriesKey] = Counter()
        for sample in samples[queries.RECORDED_STEPS]:
            steps[_series_key(sample)] += int(sample.amount)
        recorded = {
            key: _Recorded(
                math.ceil(peak),
                math.ceil(layers[key]) if key in layers else None,
                math.ceil(round(cpu[key] * 1000, 3)) if key in cpu else None,
                steps[key] * STEP,
                int(ends.get(key, scope.end)),
                limits.get(key),
            )
            # A container may have been killed before it was ever scraped.
            for key, peak in (dict.fromkeys(limits, 0) | peaks).items()
            if peak > 0 or key in limits
        }
        return recorded, owners

    def _require_one_cluster(self, samples: Iterable[Sample]) -> None:
        """Another cluster's history must not pass for this one's."""
        clusters = sorted({sample.metric.get("cluster", "") for sample in samples} - {""})
        if len(clusters) > 1 and not self._options.labels:
            raise PrometheusError(
                f"Prometheus holds several clusters ({listed([*map(quoted, clusters[:5])])}); "
                "choose one with --prometheus-label cluster=NAME"
            )

    def _add_batch(
        self, recorded: Mapping[_SeriesKey, _Recorded], owners: PastOwners, now: int
    ) -> None:
        by_container: dict[int, tuple[ContainerUsage, list[_Recorded]]] = {}
        without_owner = set()
        for (namespace, pod, name), record in recorded.items():
            keys = owners.workloads_of(namespace, pod)
            usages = {id(u): u for key in keys if (u := self._workloads.get(key))}
            if present := self._present.get(namespace, {}).get(pod):
                usages[id(present.usage)] = present.usage
                self._found_present_pod = True
                if name in present.unread and record.memory and record.end >= now - 2 * STEP:
                    present.usage.container(name).memory.unread_pods -= 1
            elif not keys:
                without_owner.add((namespace, pod))
            # If several workloads had the name, the peak may be any one's, and so may the time.
            is_reused = len(usages) > 1 or owners.was_reused(namespace, pod)
            for usage in usages.values():
                self.found_use = True
                _add_peaks(usage, pod, name, record)
                if not is_reused:
                    container = usage.container(name)
                    by_container.setdefault(id(container), (container, []))[1].append(record)
        self._pods_without_owner += len(without_owner)
        for container, records in by_container.values():
            container.memory.history = min(_recorded_seconds(records), self._options.history)
            if (millicores := _cpu_percentile(records)) is not None:
                if container.memory.has_long_history:
                    container.millicores = None  # One reading says less than days of them.
                container.add_cpu(millicores)
                container.has_cpu_history = container.memory.has_long_history


def _limits_at_kills(
    prometheus: Prometheus, scope: Scope, killed: Iterable[_SeriesKey]
) -> dict[_SeriesKey, Quantity]:
    if not (pods := sorted({queries.escape(pod) for _, pod, _ in killed})):
        return {}
    samples = queries.run_query(prometheus, queries.MEMORY_LIMITS, replace(scope, pods=tuple(pods)))
    limits = _highest(samples)
    return {
        key: Quantity.of(int(limits[key]) * 1000, "binary") for key in killed if limits.get(key)
    }


def _add_peaks(usage: WorkloadUsage, pod: str, name: str, record: _Recorded) -> None:
    container = usage.container(name)
    if record.memory:
        container.memory.add_reading(record.memory, is_starting=record.seconds <= STEP)
    for storage in (container.storage, usage.storage) if record.layer else ():
        # cAdvisor counts neither logs nor emptyDirs, so this is only a part of a reading.
        if storage.peak_bytes is None and not storage.unread_pods:
            storage.add_reading(None)
        storage.add_reading(record.layer, is_starting=storage.only_at_start)
    known = ((kill.name, kill.limit) for kill in usage.kills)
    if record.killed_at and (name, record.killed_at) not in known:
        usage.add_kill(Kill("OOMKilled", "container", name, MEMORY, record.killed_at, pod))


def _recorded_seconds(records: Iterable[_Recorded]) -> int:
    """The time in which any pod was recorded. A pod's gaps are taken off its start."""
    total, covered_until = 0, 0
    for start, end in sorted((each.end - each.seconds, each.end) for each in records):
        total += max(0, end - max(start, covered_until))
        covered_until = max(covered_until, end)
    return total


def _cpu_percentile(records: Iterable[_Recorded]) -> int | None:
    """The busiest pod's, leaving out pods that together ran for under 5% of the time."""
    pods = [(each.millicores, each.seconds) for each in records if each.millicores is not None]
    spare = sum(seconds for _, seconds in pods) / 20
    for millicores, seconds in sorted(pods, reverse=True):
        spare -= seconds
        if spare <= 0:
            return millicores
    return None


def _series_key(sample: Sample) -> _SeriesKey:
    labels = sample.metric
    return labels.get("namespace", ""), labels.get("pod", ""), labels.get("container", "")


def _highest(samples: Iterable[Sample]) -> dict[_SeriesKey, float]:
    highest: defaultdict[_SeriesKey, float] = defaultdict(float)
    for sample in samples:
        key = _series_key(sample)
        highest[key] = max(highest[key], sample.amount)
    return dict(highest)
