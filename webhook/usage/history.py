"""Adds what a history recorded of each pod, present or gone, to the usage of its workload."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from webhook.kube.owners import WorkloadRef
from webhook.kube.quantity import Quantity
from webhook.kube.resources import MEMORY, STORAGE
from webhook.text import counted, quoted
from webhook.usage.current import MAX_RESTARTS
from webhook.usage.model import DAY, EXIT_137, HOUR, LONG_HISTORY, MINUTE, Kill, WorkloadUsage
from webhook.usage.need import duration
from webhook.usage.sizes import POD_MEMORY, POD_STORAGE, Size, SizeKey, Sizes, limit_in_bytes
from webhook.usage.sources import ContainerReading, PodReading

STEP = 5 * MINUTE
"""The resolution of a history. Prometheus looks back this long, so no pod falls between steps."""
RECENT = 2 * DAY
RISING_PERCENT = 102
"""Use is rising if its recent peak is above this much of the peak before."""
_RUN_TO_COMPLETION = ("CronJob", "Job", "ScaledJob")


class PastContainer(NamedTuple):
    """One that had no known limit, in a pod of no present workload."""

    peak: int
    pod: str
    name: str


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
            self._in_any_group[_as_recorded(ref)].append(ref)
        self.past_containers: defaultdict[str, list[PastContainer]] = defaultdict(list)
        """By namespace."""
        self.found_use = False
        self._found_present_pod = False
        self._found_owners = False
        self._pods_without_owner = 0

    def notes(self, source: str) -> Iterator[str]:
        if not self._workloads:
            return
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
            yield f"the peaks of {pods} whose owner was not recorded count for no workload"

    def add(self, pods: list[PodReading]) -> None:
        spans: defaultdict[tuple[WorkloadRef, str], list[ContainerReading]] = defaultdict(list)
        unmatched: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for pod in pods:
            refs = self._workloads_of(pod)
            present = self._present.get(pod.namespace, {}).get(pod.name)
            is_static = any(each.kind == "node" for each in pod.workloads)
            for name, reading in () if refs or is_static else pod.containers.items():
                if not (pod.workloads or present):
                    unmatched[pod.namespace, name].append(pod.name)
                if reading.memory and not reading.limit:
                    past = PastContainer(reading.memory, pod.name, name)
                    self.past_containers[pod.namespace].append(past)
            for ref in refs:
                self.found_use |= any(each.memory for each in pod.containers.values())
                usage, sizes = self._workloads[ref]
                if any((each.started or 0) < usage.since for each in pod.containers.values()):
                    continue
                _add_peaks(usage, pod, {s.key: s for s in (present.sizes if present else sizes)})
                # If several had the name, the peak may be any one's, and so may the time.
                if len(refs) == 1 and len(pod.workloads) < 2:
                    for name, reading in pod.containers.items():
                        spans[ref, name].append(reading)
        # Another cluster, such as staging, may have workloads of the same names.
        is_ours = self._found_present_pod or not any(self._present.get(p.namespace) for p in pods)
        for (ref, name), readings in spans.items() if is_ours else ():
            usage, _ = self._workloads[ref]
            measured, is_job = usage["container", name, MEMORY], ref.kind in _RUN_TO_COMPLETION
            seconds = measured.history = _recorded_seconds(readings, with_gaps=is_job)
            marked = (each.seconds for each in readings if each.mark)
            measured.mark_seconds = max([measured.mark_seconds, *marked])
            for doubt in _doubts(readings, int(pods[0].time or 0), is_job):
                measured.add_doubt(doubt)
            # A name is enough for a doubt. Only Kubernetes' own controllers are known to give it.
            prefix = ref.name[:40] if ref.group in ("apps", "batch", "") else ""
            if alike := [p for p in unmatched[ref.namespace, name] if p.startswith(prefix)]:
                measured.add_doubt(f"the owner of past pod {quoted(min(alike))} was not recorded")
            if shared := usage.measurements.get(POD_MEMORY):
                shared.history = max(seconds, shared.history)
            if (millicores := _cpu_percentile(readings)) is not None:
                with_cpu = (each for each in readings if each.millicores is not None)
                usage.cpu_history[name] = _recorded_seconds(with_cpu, with_gaps=is_job)
                if usage.cpu_history[name] >= LONG_HISTORY:
                    usage.millicores[name] = 0  # One reading says less than days of them.
                usage.add_cpu(name, millicores)

    def _workloads_of(self, pod: PodReading) -> set[WorkloadRef]:
        named = {_as_recorded(WorkloadRef.of(pod.namespace, each)) for each in pod.workloads}
        self._found_owners |= bool(named)
        refs = set()
        if present := self._present.get(pod.namespace, {}).get(pod.name):
            self._found_present_pod = True
            named.discard(_as_recorded(present.workload))
            refs = {present.workload} & self._workloads.keys()
            for key in present.unread if refs else ():
                reading = pod.containers.get(key[1]) if key[2] == MEMORY else None
                if reading and reading.memory and _end(reading) >= (pod.time or 0) - 2 * STEP:
                    self._workloads[present.workload][0][key].unread_pods -= 1
        elif not named:
            self._pods_without_owner += 1
        return refs.union(*(self._in_any_group.get(each, ()) for each in named))


def _as_recorded(ref: WorkloadRef) -> WorkloadRef:
    return WorkloadRef(ref.namespace, ref.kind.lower(), ref.name, "")


def _end(reading: ContainerReading) -> int:
    return int(reading.time or 0)


def _doubts(readings: list[ContainerReading], now: int, is_job: bool) -> Iterator[str]:
    """Why the history of one container, in all of a workload's pods, may understate its need."""
    restarts = [each.restarts for each in readings if each.restarts]
    if max(restarts, default=0) > MAX_RESTARTS or len(restarts) > max(len(readings) // 2, 1):
        yield "it keeps restarting"
    if any(each.had_exit_137 for each in readings):
        yield f"it was {EXIT_137}"
    # Some runtimes report an OOM kill as a plain error.
    if is_job and any(each.has_failed for each in readings):
        yield "a run failed, and Prometheus does not say why"
    if is_job and not any(each.seconds for each in readings):
        yield "its runs are too short for Prometheus to sample"
    if any(each.unsound_seconds > max(each.seconds, HOUR) for each in readings):
        yield "most of a pod's samples are zero or NaN"
    ends = sorted(_end(each) for each in readings if each.seconds) or [now]
    pauses = [later - earlier for earlier, later in pairwise(ends) if is_job]
    if now - ends[-1] > HOUR + max(pauses, default=0):
        yield f"its history ended {duration(now - ends[-1])} ago"
    # The peak of a pod that is gone may hide that the present ones grow.
    lasting = [r for r in readings if r.seconds > RECENT + HOUR and _end(r) > now - HOUR]
    for group in filter(None, (readings, lasting)):
        before = max(each.earlier_memory for each in group)
        if max(each.memory or 0 for each in group) * 100 > before * RISING_PERCENT > 0:
            yield "its use is still rising"


def _add_peaks(usage: WorkloadUsage, pod: PodReading, sizes: dict[SizeKey, Size]) -> None:
    """Where no limit was recorded, it is taken to be that of `sizes`, if the peak is within it."""

    def add(key: SizeKey, peak: int, read: ContainerReading) -> None:
        size = sizes.get(key)
        limit = limit_in_bytes(size) if read.limit is None else read.limit
        limit = limit or (limit_in_bytes(sizes.get(POD_MEMORY)) if key[2] == MEMORY else 0)
        if peak:
            usage[key].add_reading(peak, limit if peak <= limit else 0, read.unreclaimable)
        if read.mark:
            usage[key].add_mark(read.mark, limit if peak <= limit else 0, 0)
        if size and size.is_ours and limit_in_bytes(size) == limit and read.unreclaimable is None:
            usage[key].add_working_set(peak, limit)

    for name, reading in pod.containers.items():
        add(("container", name, MEMORY), reading.memory or 0, reading)
        # cAdvisor counts neither logs nor emptyDirs, so this is only a part of a reading.
        layer = ContainerReading(unreclaimable=reading.storage)
        key: SizeKey
        for key in (("container", name, STORAGE), POD_STORAGE):
            add(key, reading.storage or 0, layer)
        # A pod's status has the same kill, and knows more about it.
        known = ((kill.pod, kill.name) for kill in usage.kills if kill.reason == "OOMKilled")
        if reading.killed_at is not None and (pod.name, name) not in known:
            limit = Quantity.of(reading.killed_at * 1000, "binary") or None
            time = reading.kill_time
            usage.add_kill(Kill("OOMKilled", "container", name, MEMORY, limit, pod.name, time=time))
    if POD_MEMORY in sizes:
        total = sum(each.memory or 0 for each in pod.containers.values())
        add(POD_MEMORY, total, ContainerReading())


def _recorded_seconds(readings: Iterable[ContainerReading], *, with_gaps: bool) -> int:
    """The time in which any pod was recorded. A pod's own gaps are taken off its start."""
    spans = sorted((_end(each) - each.seconds, _end(each)) for each in readings if each.seconds)
    if with_gaps and spans:
        return max(end for _, end in spans) - spans[0][0]
    total, covered_until = 0, 0
    for start, end in spans:
        total += max(0, end - max(start, covered_until))
        covered_until = max(covered_until, end)
    return total


def _cpu_percentile(readings: Iterable[ContainerReading]) -> int | None:
    """The busiest pod's, leaving out pods that together ran for under 5% of the time."""
    pods = [(each.millicores, each.seconds) for each in readings if each.millicores is not None]
    spare = sum(seconds for _, seconds in pods) / 20
    for millicores, seconds in sorted(pods, reverse=True):
        spare -= seconds
        if spare <= 0:
            return millicores
    return None
