"""Gathers every source into each workload's usage, during the audit's one pass over the pods."""

import sys
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime

from webhook.cluster.client import ApiError, Client
from webhook.cluster.inventory.base import StartProgress
from webhook.errors import PlimsollError
from webhook.kube.stored_pod import StoredPod
from webhook.usage.history import HistoryReader
from webhook.usage.kills import kills_of
from webhook.usage.kubelets import KubeletReader
from webhook.usage.metrics_api import read_metrics
from webhook.usage.model import WorkloadKey, WorkloadUsage
from webhook.usage.options import UsageOptions
from webhook.usage.readings import (
    ContainerReading,
    PodReading,
    PresentPod,
    Readings,
    is_just_after,
    pod_key,
)

_NOT_READ = ContainerReading()


class UsageCollector:
    """Call `read_current`, then `add_pod` for each pod, then `read_history`."""

    def __init__(
        self, client: Client | None, options: UsageOptions, progress: StartProgress
    ) -> None:
        """`client` is None for a cluster that was saved in files."""
        self._client = client
        self._options = options
        self._progress = progress
        self._readings = Readings()
        self._present: defaultdict[str, dict[str, PresentPod]] = defaultdict(dict)
        self.sources: list[str] = []
        """Those that gave any reading."""
        self.notes: list[str] = []
        """What could not be read, and why."""

    def read_current(self, nodes: Collection[str], namespace: str | None) -> None:
        """A source that fails leaves a note, and its pods unread."""
        if self._client is None:
            return
        if self._options.kubelets:
            kubelets = KubeletReader(self._client, namespace, self._readings)
            kubelets.read(nodes, self._progress)
            self.notes += kubelets.notes
            if kubelets.nodes_read:
                self.sources.append("kubelets")
            if nodes and kubelets.nodes_read == len(nodes):
                return  # The metrics API only repeats what the kubelets say.
        try:
            if read_metrics(self._client, namespace, self._readings):
                self.sources.append("metrics.k8s.io")
        except PlimsollError as error:
            is_absent = isinstance(error, ApiError) and error.status == 404
            cause = "this cluster does not serve it" if is_absent else error
            self.notes.append(f"no use was read from metrics.k8s.io: {cause}")

    def add_pod(self, pod: StoredPod, usage: WorkloadUsage) -> None:
        """Also for a finished pod, which may have been evicted. It must still hold our patch."""
        for kill in kills_of(pod):
            usage.add_kill(kill)
        reading = self._readings.pop(pod_key(pod.namespace, pod.name))
        unread: tuple[str, ...] = ()
        is_running = pod.status.phase == "Running" and not pod.meta.deletion_timestamp
        if is_running or (reading.containers and not pod.is_finished):
            _mark_starting(pod, reading)
            unread = _add_containers(pod, reading, usage)
            _add_pod_storage(pod, reading, usage)
            _add_memory_volumes(pod, usage)
        if self._options.prometheus:
            self._present[pod.namespace][pod.name] = PresentPod(usage, unread)

    def read_history(self, workloads: Mapping[WorkloadKey, WorkloadUsage]) -> None:
        """Add what Prometheus recorded of these workloads, if there is a Prometheus."""
        self._readings = Readings()
        if self._options.prometheus and workloads:
            history = HistoryReader(self._options.prometheus, workloads, self._present)
            history.read(self._progress)
            self.notes += history.notes
            self._present.clear()
            if history.found_use:
                self.sources.append("Prometheus")


def _mark_starting(pod: StoredPod, reading: PodReading) -> None:
    """For a reading from the metrics API, the pod's status says when each container started."""
    if reading.metrics_time is None:
        return
    for status in pod.status.all_container_statuses:
        read = reading.containers.get(status.name or "")
        if read and status.state and status.state.running:
            with suppress(ValueError):
                started = datetime.fromisoformat(status.state.running.started_at or "")
                read.is_starting |= is_just_after(started, reading.metrics_time)


def _add_containers(pod: StoredPod, reading: PodReading, usage: WorkloadUsage) -> tuple[str, ...]:
    """Returns the names of those whose memory was not read."""
    unread = []
    for container, role in pod.all_containers():
        name = sys.intern(container.name or "")
        read = reading.containers.get(name, _NOT_READ)
        used = usage.container(name)
        if role == "init" and read.memory is None:
            continue  # It has finished, and what it left on disk is not its peak.
        used.memory.add_reading(read.memory, is_starting=read.is_starting)
        used.storage.add_reading(read.storage, is_starting=read.is_starting)
        if read.memory is None:
            unread.append(name)
        elif read.millicores is not None and not read.is_starting:
            # A start can take many times the usual CPU, and no pod should reserve that for good.
            used.add_cpu(read.millicores)
    return tuple(unread)


def _add_memory_volumes(pod: StoredPod, usage: WorkloadUsage) -> None:
    for volume in pod.empty_dirs():
        if volume.medium != "Memory":
            continue
        for index in volume.mounted_by:
            container, _ = pod.all_containers()[index]
            used = usage.container(container.name or "")
            if volume.name not in used.memory_volumes:
                used.memory_volumes += (volume.name,)


def _add_pod_storage(pod: StoredPod, reading: PodReading, usage: WorkloadUsage) -> None:
    parts = [each.storage for each in reading.containers.values() if each.storage is not None]
    is_whole = bool(parts)
    is_starting = any(each.is_starting for each in reading.containers.values())
    for volume in pod.empty_dirs():
        used = reading.volumes.get(volume.name)
        is_early = volume.name in reading.early_volumes
        usage.volume(volume.name).add_reading(used, is_starting=is_early)
        if not volume.medium:
            parts.append(used or 0)
            is_whole = is_whole and used is not None
            is_starting = is_starting or is_early
    if parts and (total := max(sum(parts), reading.storage or 0)):
        usage.storage.add_reading(total, is_starting=is_starting)
    if not is_whole:
        # For up to a minute or two, the kubelet's total leaves out a new pod's volumes.
        usage.storage.add_reading(None)
