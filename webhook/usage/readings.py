"""One reading of each pod, held until the pod's workload is known."""

from datetime import datetime

import msgspec
from msgspec import Struct

from webhook.usage.model import WorkloadUsage

STARTING_SECONDS = 60
"""For so long after its start, a container's use says little of what it will use."""


class ContainerReading(Struct, array_like=True, gc=False):
    millicores: int | None = None
    memory: int | None = None
    """In bytes, like all the amounts of storage here."""
    storage: int | None = None
    is_starting: bool = False


class PodReading(Struct, array_like=True, gc=False):
    containers: dict[str, ContainerReading] = {}
    storage: int | None = None
    volumes: dict[str, int] = {}
    early_volumes: set[str] = set()
    """Those that were last measured while a container was starting."""
    metrics_time: datetime | None = None
    """When the metrics API read it. Unlike a kubelet, that API gives no start times."""


class PresentPod(Struct, gc=False):
    """What is kept of a pod until Prometheus has been read."""

    usage: WorkloadUsage
    unread: tuple[str, ...]
    """Its containers whose memory no other source gave."""


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(PodReading).decode


def is_just_after(started: datetime | None, read: datetime | None) -> bool:
    if started is None or read is None:
        return False
    return read.timestamp() - started.timestamp() < STARTING_SECONDS


def pod_key(namespace: str, name: str) -> str:
    return f"{namespace}/{name}"


class Readings:
    """Each is packed into bytes: as objects, a large cluster's would take five times the memory."""

    def __init__(self) -> None:
        self._packed: dict[str, bytes] = {}

    def add(self, key: str, reading: PodReading) -> None:
        """Where a container was read before, the higher amounts count."""
        if key in self._packed:
            reading = _merged(self.pop(key), reading)
        # The encoder leaves spare room in what it returns.
        self._packed[key] = bytes(memoryview(_encode(reading)))

    def pop(self, key: str) -> PodReading:
        """Empty for a pod that was not read."""
        packed = self._packed.pop(key, None)
        return _decode(packed) if packed else PodReading()


def _merged(first: PodReading, second: PodReading) -> PodReading:
    for name, new in second.containers.items():
        old = first.containers.get(name, new)
        first.containers[name] = ContainerReading(
            _higher(old.millicores, new.millicores),
            _higher(old.memory, new.memory),
            _higher(old.storage, new.storage),
            old.is_starting or new.is_starting,
        )
    for name, used in second.volumes.items():
        first.volumes[name] = max(used, first.volumes.get(name, 0))
    first.early_volumes |= second.early_volumes
    first.metrics_time = second.metrics_time
    first.storage = _higher(first.storage, second.storage)
    return first


def _higher(one: int | None, other: int | None) -> int | None:
    return other if one is None else max(one, other or 0)
