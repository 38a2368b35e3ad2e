"""Gathers every source into each workload's usage, during the one pass over the pods."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from webhook.cluster.client import Client
from webhook.kube.owners import WorkloadRef
from webhook.kube.stored_pod import StoredPod
from webhook.usage.current import add_readings
from webhook.usage.history import History, PastContainer, PresentPod
from webhook.usage.kubelets import Kubelets
from webhook.usage.metrics_api import MetricsApi
from webhook.usage.model import WorkloadUsage
from webhook.usage.prometheus.source import PrometheusSource
from webhook.usage.sizes import SizeKey, Sizes
from webhook.usage.sources import PodReading, ReadRequest, UsageOptions, UsageSource

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(PodReading).decode


def usage_sources(client: Client | None, options: UsageOptions) -> list[UsageSource]:
    """The best comes first. `client` is None for a cluster that was saved in files."""
    sources: list[UsageSource] = (
        [Kubelets(client, options.direct)] if client and options.kubelets else []
    )
    sources += [MetricsApi(client)] if client and options.metrics_api else []
    return sources + ([PrometheusSource(options.prometheus)] if options.prometheus else [])


class UsageCollector:
    """Call `read_current`, then `add_pod` for each pod, then `read_history`."""

    def __init__(self, sources: list[UsageSource], request: ReadRequest) -> None:
        self._current = [each for each in sources if not each.has_history]
        self._histories = [each for each in sources if each.has_history]
        self._request = request
        self._started = time.time()
        self._readings: dict[str, bytes] = {}
        """Packed, since as objects a large cluster's would take five times the memory."""
        self._present: defaultdict[str, dict[str, PresentPod]] = defaultdict(dict)
        self._delivered = False
        self.sources: list[str] = []
        """Those that gave any reading."""
        self.has_history = False
        self.past_containers: dict[str, list[PastContainer]] = {}
        self.notes: list[str] = []
        """What could not be read, and why."""

    def read_current(self) -> None:
        """A source that fails leaves a note, and its pods unread."""
        for source in self._current:
            self._delivered = False
            notes = source.read(self._request, self._keep)
            self.notes += notes
            self.sources += [source.name] if self._delivered else []
            if self._delivered and not notes:
                return

    def add_pod(self, pod: StoredPod, sizes: Sizes, ref: WorkloadRef, usage: WorkloadUsage) -> None:
        """`sizes` are those that it runs with."""
        reading = self._take(f"{pod.namespace}/{pod.name}")
        unread: tuple[SizeKey, ...] = ()
        is_running = pod.status.phase == "Running" and not pod.meta.deletion_timestamp
        if is_running or (reading.containers and not pod.is_finished):
            unread = add_readings(pod, sizes, reading, usage, self._started)
        if self._histories:
            self._present[pod.namespace][pod.name] = PresentPod(ref, unread, sizes)

    def read_history(
        self,
        workloads: Mapping[WorkloadRef, tuple[WorkloadUsage, Sizes]],
        namespaces: Iterable[str] = (),
    ) -> None:
        """Each comes with the sizes that its source gives it. `namespaces` may have none."""
        self._readings = {}
        sizes = Counter([*namespaces, *(ref.namespace for ref in workloads)])
        sizes.update({name: len(self._present[name]) for name in sizes})
        for source in self._histories if sizes else ():
            history = History(workloads, self._present)
            self.notes += source.read(replace(self._request, namespace_sizes=sizes), history.add)
            self.notes += history.notes(source.name)
            self.past_containers = history.past_containers
            if history.found_use or history.past_containers:
                self.sources.append(source.name)
                self.has_history = True
        self._present.clear()

    def _keep(self, readings: list[PodReading]) -> None:
        self._delivered = True
        for reading in readings:
            if self._request.namespace in (None, reading.namespace):
                key = f"{reading.namespace}/{reading.name}"
                nameless = replace(_merged(self._take(key), reading), namespace="", name="")
                with suppress(OverflowError):
                    # The copy leaves behind the spare room in the encoder's buffer.
                    self._readings[key] = bytes(memoryview(_encode(nameless)))

    def _take(self, key: str) -> PodReading:
        """Empty for a pod that was not read, or that was given an impossible amount."""
        packed = self._readings.pop(key, None)
        try:
            return _decode(packed) if packed else PodReading("", "")
        except msgspec.ValidationError:
            return PodReading("", "")


def _merged(first: PodReading, second: PodReading) -> PodReading:
    """Where a container was read before, the higher amounts count."""
    if not first.containers:
        return second
    for name, new in second.containers.items():
        old = first.containers.setdefault(name, new)
        old.millicores = max(old.millicores, new.millicores, key=lambda each: each or -1)
        old.memory = max(old.memory, new.memory, key=lambda each: each or -1)
    return first
