"""Adds what a history recorded of each pod, present or gone, to the usage of its workload."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from webhook.kube.owners import WorkloadRef
from webhook.kube.quantity import Quantity
from webhook.kube.resources import MEMORY
from webhook.text import counted
from webhook.usage.model import MINUTE, Kill, WorkloadUsage
from webhook.usage.sources import ContainerReading, PodReading

STEP = 5 * MINUTE
"""The resolution of a history. Prometheus looks back this long, so no pod falls between steps."""


class PresentPod(NamedTuple):
    """What is kept of a pod until the history has been read."""

    workload: WorkloadRef
    unread: tuple[str, ...]
    """Its containers whose memory no other source gave."""


class History:
    def __init__(
        self,
        workloads: Mapping[WorkloadRef, WorkloadUsage],
        present: Mapping[str, Mapping[str, PresentPod]],
    ) -> None:
        """`present` holds the pods by namespace and name."""
        self._workloads = workloads
        self._present = present
        self._in_any_group: defaultdict[WorkloadRef, list[WorkloadRef]] = defaultdict(list)
        for ref in workloads:
            self._in_any_group[ref._replace(group="")].append(ref)
        self.found_use = False
        self._found_present_pod = False
        self._found_owners = False
        self._pods_without_owner = 0

    def notes(self, source: str) -> Iterator[str]:
        if not self.found_use:
            yield (
                f"{source} has no container_memory_working_set_bytes for these workloads; check "
                "that it scrapes cAdvisor, and any --prometheus-label"
            )
            return
        if any(self._present.values()) and not self._found_present_pod:
            yield f"{source} has none of the present pods; check that it scrapes this cluster"
        if not self._found_owners:
            yield (
                f"{source} has no kube_pod_owner series from kube-state-metrics, so the peaks of "
                "pods that are gone are not counted"
            )
        elif self._pods_without_owner:
            pods = counted(self._pods_without_owner, "past pod")
            yield f"the peaks of {pods} whose owner was not recorded are not counted"

    def add(self, pods: list[PodReading]) -> None:
        spans: defaultdict[tuple[WorkloadRef, str], list[ContainerReading]] = defaultdict(list)
        for pod in pods:
            refs = self._workloads_of(pod)
            for ref in refs:
                self.found_use = True
                for name, reading in pod.containers.items():
                    _add_peaks(self._workloads[ref], pod.name, name, reading)
                    # If several had the name, the peak may be any one's, and so may the time.
                    if len(refs) == 1 and len(pod.workloads) < 2:
                        spans[ref, name].append(reading)
        for (ref, name), readings in spans.items():
            container = self._workloads[ref].container(name)
            container.memory.history = _recorded_seconds(readings)
            if (millicores := _cpu_percentile(readings)) is not None:
                if container.memory.has_long_history:
                    container.millicores = None  # One reading says less than days of them.
                container.add_cpu(millicores)
                container.has_cpu_history = container.memory.has_long_history

    def _workloads_of(self, pod: PodReading) -> set[WorkloadRef]:
        named = {WorkloadRef(pod.namespace, each.kind, each.name, "") for each in pod.workloads}
        self._found_owners |= bool(named)
        refs = set()
        if present := self._present.get(pod.namespace, {}).get(pod.name):
            self._found_present_pod = True
            named.discard(present.workload._replace(group=""))
            refs = {present.workload} & self._workloads.keys()
            for name in present.unread if refs else ():
                reading = pod.containers.get(name)
                if reading and reading.memory and _end(reading) >= (pod.time or 0) - 2 * STEP:
                    self._workloads[present.workload].container(name).memory.unread_pods -= 1
        elif not named:
            self._pods_without_owner += 1
        return refs.union(*(self._in_any_group.get(each, ()) for each in named))


def _end(reading: ContainerReading) -> int:
    return int(reading.time or 0)


def _seconds(reading: ContainerReading) -> int:
    return _end(reading) - int(reading.started or 0)


def _add_peaks(usage: WorkloadUsage, pod: str, name: str, reading: ContainerReading) -> None:
    container = usage.container(name)
    if reading.memory:
        container.memory.add_reading(reading.memory, is_starting=_seconds(reading) <= STEP)
    for storage in (container.storage, usage.storage) if reading.storage else ():
        # cAdvisor counts neither logs nor emptyDirs, so this is only a part of a reading.
        if storage.peak_bytes is None and not storage.unread_pods:
            storage.add_reading(None)
        storage.add_reading(reading.storage, is_starting=storage.only_at_start)
    limit = Quantity.of((reading.killed_at or 0) * 1000, "binary")
    if limit and (name, limit) not in ((kill.name, kill.limit) for kill in usage.kills):
        usage.add_kill(Kill("OOMKilled", "container", name, MEMORY, limit, pod))


def _recorded_seconds(readings: Iterable[ContainerReading]) -> int:
    """The time in which any pod was recorded. A pod's gaps are taken off its start."""
    total, covered_until = 0, 0
    for start, end in sorted((_end(each) - _seconds(each), _end(each)) for each in readings):
        total += max(0, end - max(start, covered_until))
        covered_until = max(covered_until, end)
    return total


def _cpu_percentile(readings: Iterable[ContainerReading]) -> int | None:
    """The busiest pod's, leaving out pods that together ran for under 5% of the time."""
    pods = [(each.millicores, _seconds(each)) for each in readings if each.millicores is not None]
    spare = sum(seconds for _, seconds in pods) / 20
    for millicores, seconds in sorted(pods, reverse=True):
        spare -= seconds
        if spare <= 0:
            return millicores
    return None
