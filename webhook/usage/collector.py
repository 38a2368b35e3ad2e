"""Gathers every source into each workload's usage, during the one pass over the pods."""

import sys
from collections import Counter, defaultdict
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from webhook.cluster.client import Client
from webhook.kube.meta import seconds_of
from webhook.kube.owners import WorkloadRef
from webhook.kube.stored_pod import StoredPod
from webhook.usage.history import History, PresentPod
from webhook.usage.kubelets import Kubelets
from webhook.usage.metrics_api import MetricsApi
from webhook.usage.model import Kill, WorkloadUsage
from webhook.usage.prometheus.source import PrometheusSource
from webhook.usage.sources import (
    ContainerReading,
    PodReading,
    ReadRequest,
    UsageOptions,
    UsageSource,
)

STARTING_SECONDS = 60
"""For so long after its start, a container's use says little of what it will use."""

_NOT_READ = ContainerReading()
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(PodReading).decode


def usage_sources(client: Client | None, options: UsageOptions) -> list[UsageSource]:
    """The best comes first. `client` is None for a cluster that was saved in files."""
    sources: list[UsageSource] = [Kubelets(client)] if client and options.kubelets else []
    sources += [MetricsApi(client)] if client else []
    return sources + ([PrometheusSource(options.prometheus)] if options.prometheus else [])


class UsageCollector:
    """Call `read_current`, then `add_pod` for each pod, then `read_history`."""

    def __init__(self, sources: list[UsageSource], request: ReadRequest) -> None:
        self._current = [each for each in sources if not each.has_history]
        self._histories = [each for each in sources if each.has_history]
        self._request = request
        self._readings: dict[str, bytes] = {}
        """Packed, since as objects a large cluster's would take five times the memory."""
        self._present: defaultdict[str, dict[str, PresentPod]] = defaultdict(dict)
        self._delivered = False
        self.sources: list[str] = []
        """Those that gave any reading."""
        self.has_history = False
        self.notes: list[str] = []
        """What could not be read, and why."""

    def read_current(self) -> None:
        """A source that fails leaves a note, and its pods unread."""
        for source in self._current:
            self._delivered = False
            is_complete = source.read(self._request, self._keep)
            self.notes += source.notes
            self.sources += [source.name] if self._delivered else []
            if is_complete:
                return

    def add_pod(
        self, pod: StoredPod, ref: WorkloadRef, usage: WorkloadUsage, kills: list[Kill]
    ) -> None:
        """Also for a finished pod, which may have been evicted."""
        for kill in kills:
            usage.add_kill(kill)
        reading = self._take(pod.namespace, pod.name)
        unread: tuple[str, ...] = ()
        is_running = pod.status.phase == "Running" and not pod.meta.deletion_timestamp
        if is_running or (reading.containers and not pod.is_finished):
            _add_start_times(pod, reading)
            unread = _add_containers(pod, reading, usage)
            _add_volumes(pod, reading, usage)
        if self._histories:
            self._present[pod.namespace][pod.name] = PresentPod(ref, unread)

    def read_history(self, workloads: Mapping[WorkloadRef, WorkloadUsage]) -> None:
        self._readings = {}
        sizes = Counter(ref.namespace for ref in workloads)
        sizes.update({name: len(self._present[name]) for name in sizes})
        for source in self._histories if workloads else ():
            history = History(workloads, self._present)
            source.read(replace(self._request, namespace_sizes=sizes), history.add)
            self.notes += [*source.notes, *history.notes(source.name)]
            if history.found_use:
                self.sources.append(source.name)
                self.has_history = True
        self._present.clear()

    def _keep(self, readings: list[PodReading]) -> None:
        self._delivered = True
        for reading in readings:
            if self._request.namespace in (None, reading.namespace):
                reading = _merged(self._take(reading.namespace, reading.name), reading)
                # The copy leaves behind the spare room in the encoder's buffer.
                packed = bytes(memoryview(_encode(replace(reading, namespace="", name=""))))
                self._readings[f"{reading.namespace}/{reading.name}"] = packed

    def _take(self, namespace: str, name: str) -> PodReading:
        """Empty for a pod that was not read."""
        packed = self._readings.pop(f"{namespace}/{name}", None)
        return _decode(packed) if packed else PodReading(namespace, name)


def _merged(first: PodReading, second: PodReading) -> PodReading:
    """Where a container was read before, the higher amounts count."""
    if not first.containers:
        return second
    for name, new in second.containers.items():
        old = first.containers.setdefault(name, new)
        old.millicores = max(old.millicores, new.millicores, key=lambda each: each or -1)
        old.memory = max(old.memory, new.memory, key=lambda each: each or -1)
    return replace(first, namespace=second.namespace, name=second.name)


def _add_start_times(pod: StoredPod, reading: PodReading) -> None:
    """Not every source gives them."""
    for status in pod.status.all_container_statuses:
        read = reading.containers.get(status.name or "")
        if read and read.started is None and status.state and status.state.running:
            read.started = seconds_of(status.state.running.started_at) or None


def _is_just_after(started: float | None, time: float | None) -> bool:
    return started is not None and time is not None and time - started < STARTING_SECONDS


def _add_containers(pod: StoredPod, reading: PodReading, usage: WorkloadUsage) -> tuple[str, ...]:
    """Returns the names of those whose memory was not read."""
    unread = []
    for container, role in pod.all_containers():
        name = sys.intern(container.name or "")
        read = reading.containers.get(name, _NOT_READ)
        used = usage.container(name)
        if role == "init" and read.memory is None:
            continue  # It has finished, and what it left on disk is not its peak.
        is_starting = _is_just_after(read.started, read.time)
        used.memory.add_reading(read.memory, is_starting=is_starting)
        used.storage.add_reading(read.storage, is_starting=is_starting)
        if read.memory is None:
            unread.append(name)
        elif read.millicores is not None and not is_starting:
            # A start can take many times the usual CPU, and no pod should reserve that for good.
            used.add_cpu(read.millicores)
    return tuple(unread)


def _add_volumes(pod: StoredPod, reading: PodReading, usage: WorkloadUsage) -> None:
    """Each emptyDir, and the whole pod's storage."""
    containers = reading.containers.values()
    parts = [each.storage for each in containers if each.storage is not None]
    is_whole = bool(parts)
    is_starting = any(_is_just_after(each.started, each.time) for each in containers)
    for volume in pod.empty_dirs():
        used, time = reading.volumes.get(volume.name, (None, None))
        # A kubelet repeats a volume's first measurement for a minute or two.
        is_early = any(_is_just_after(each.started, time) for each in containers)
        usage.volume(volume.name).add_reading(used, is_starting=is_early)
        if not volume.medium:
            parts.append(used or 0)
            is_whole = is_whole and used is not None
            is_starting = is_starting or is_early
        for index in volume.mounted_by if volume.medium == "Memory" else ():
            mounting = usage.container(pod.all_containers()[index][0].name or "")
            if volume.name not in mounting.memory_volumes:
                mounting.memory_volumes += (volume.name,)
    if parts and (total := max(sum(parts), reading.storage or 0)):
        usage.storage.add_reading(total, is_starting=is_starting)
    if not is_whole:
        # For up to a minute or two, the kubelet's total leaves out a new pod's volumes.
        usage.storage.add_reading(None)
