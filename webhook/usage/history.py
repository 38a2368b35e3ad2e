"""Adds what a history recorded of each pod, present or gone, to the usage of its workload."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from webhook.kube.owners import WorkloadRef
from webhook.kube.quantity import Quantity
from webhook.kube.resources import MEMORY, STORAGE
from webhook.text import counted
from webhook.usage.model import LONG_HISTORY, MINUTE, Kill, WorkloadUsage
from webhook.usage.sizes import POD_MEMORY, POD_STORAGE, Size, SizeKey, Sizes, limit_in_bytes
from webhook.usage.sources import ContainerReading, PodReading

STEP = 5 * MINUTE
"""The resolution of a history. Prometheus looks back this long, so no pod falls between steps."""


class PresentPod(NamedTuple):
    """What is kept of a pod until the history has been read."""

    workload: WorkloadRef
    unread: tuple[SizeKey, ...]
    """What no other source gave."""
    sizes: Sizes


class History:
    def __init__(
        self,
        workloads: Mapping[WorkloadRef, tuple[WorkloadUsage, Sizes]],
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
            refs, present = (
                self._workloads_of(pod),
                self._present.get(pod.namespace, {}).get(pod.name),
            )
            for ref in refs:
                self.found_use = True
                usage, sizes = self._workloads[ref]
                _add_peaks(usage, pod, {s.key: s for s in (present.sizes if present else sizes)})
                # If several had the name, the peak may be any one's, and so may the time.
                if len(refs) == 1 and len(pod.workloads) < 2:
                    for name, reading in pod.containers.items():
                        spans[ref, name].append(reading)
        for (ref, name), readings in spans.items():
            usage, _ = self._workloads[ref]
            seconds = usage["container", name, MEMORY].history = _recorded_seconds(readings)
            if shared := usage.measurements.get(POD_MEMORY):
                shared.history = max(seconds, shared.history)
            if (millicores := _cpu_percentile(readings)) is not None:
                if seconds >= LONG_HISTORY:
                    usage.millicores[name] = 0  # One reading says less than days of them.
                usage.add_cpu(name, millicores)

    def _workloads_of(self, pod: PodReading) -> set[WorkloadRef]:
        named = {WorkloadRef(pod.namespace, each.kind, each.name, "") for each in pod.workloads}
        self._found_owners |= bool(named)
        refs = set()
        if present := self._present.get(pod.namespace, {}).get(pod.name):
            self._found_present_pod = True
            named.discard(present.workload._replace(group=""))
            refs = {present.workload} & self._workloads.keys()
            for key in present.unread if refs else ():
                reading = pod.containers.get(key[1]) if key[2] == MEMORY else None
                if reading and reading.memory and _end(reading) >= (pod.time or 0) - 2 * STEP:
                    self._workloads[present.workload][0][key].unread_pods -= 1
        elif not named:
            self._pods_without_owner += 1
        return refs.union(*(self._in_any_group.get(each, ()) for each in named))


def _end(reading: ContainerReading) -> int:
    return int(reading.time or 0)


def _seconds(reading: ContainerReading) -> int:
    return _end(reading) - int(reading.started or 0)


def _add_peaks(usage: WorkloadUsage, pod: PodReading, sizes: dict[SizeKey, Size]) -> None:
    """Where no limit was recorded, it is taken to be that of `sizes`, if the peak is within it."""

    def add(key: SizeKey, peak: int, read: ContainerReading) -> None:
        limit = limit_in_bytes(sizes.get(key)) if read.limit is None else read.limit
        if peak:
            usage[key].add_reading(peak, limit if peak <= limit else 0, read.unreclaimable)

    for name, reading in pod.containers.items():
        add(("container", name, MEMORY), reading.memory or 0, reading)
        # cAdvisor counts neither logs nor emptyDirs, so this is only a part of a reading.
        layer = ContainerReading(unreclaimable=reading.storage)
        key: SizeKey
        for key in (("container", name, STORAGE), POD_STORAGE):
            add(key, reading.storage or 0, layer)
        limit = Quantity.of((reading.killed_at or 0) * 1000, "binary")
        if limit and (name, limit) not in ((kill.name, kill.limit) for kill in usage.kills):
            usage.add_kill(Kill("OOMKilled", "container", name, MEMORY, limit, pod.name))
    if POD_MEMORY in sizes:
        add(
            POD_MEMORY,
            sum(each.memory or 0 for each in pod.containers.values()),
            ContainerReading(),
        )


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
