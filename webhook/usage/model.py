"""A workload's measured use, and the need that follows from it. None is unmeasured, never zero."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from webhook.kube.quantity import Quantity
from webhook.text import counted
from webhook.usage.sizes import Scope, SizeKey

MINUTE, HOUR, DAY = 60, 3600, 86400
MEBIBYTE = 1000 << 20
"""In thousandths, as a Quantity counts."""

# docs/recommend.md says where these margins come from.
LONG_HISTORY = 3 * DAY
LONG_HISTORY_PERCENT = 115
SHORT_HISTORY_PERCENT = 200
KILLED_PERCENT = 125


def round_up(amount: int, step: int = MEBIBYTE) -> Quantity:
    """An amount of memory or storage, as a whole number of steps."""
    return Quantity.of(-(-amount // step) * step, "binary")


class Measurement(Struct, gc=False):
    """The memory or storage of one container, volume or pod, over all of a workload's pods."""

    peak_bytes: int | None = None
    history: int = 0
    """For how many seconds Prometheus recorded it."""
    killed_at: Quantity | None = None
    """The highest limit at which it was OOMKilled or evicted."""
    unread_pods: int = 0
    """How many pods should have given a reading, and did not."""
    only_at_start: bool = False
    """Every reading was taken just after a start, when it may use far less than it will."""

    def add_reading(self, used_bytes: int | None, *, is_starting: bool = False) -> None:
        if used_bytes is None:
            self.unread_pods += 1
        elif self.peak_bytes is None:
            self.peak_bytes, self.only_at_start = used_bytes, is_starting
        else:
            self.peak_bytes = max(self.peak_bytes, used_bytes)
            self.only_at_start = self.only_at_start and is_starting

    @property
    def peak(self) -> Quantity | None:
        """Rounded up to whole Mi."""
        return None if self.peak_bytes is None else round_up(self.peak_bytes * 1000)

    @property
    def has_long_history(self) -> bool:
        return self.history >= LONG_HISTORY

    @property
    def is_complete(self) -> bool:
        """If not, the real need may be higher than `need`."""
        return self.peak_bytes is not None and not self.unread_pods and not self.only_at_start

    @property
    def need(self) -> Quantity | None:
        """The least limit that it can be expected to stay under, in whole Mi."""
        needs = []
        if self.peak_bytes is not None:
            percent = LONG_HISTORY_PERCENT if self.has_long_history else SHORT_HISTORY_PERCENT
            needs.append(self.peak_bytes * 1000 * percent // 100)
        if self.killed_at is not None:
            needs.append(self.killed_at * KILLED_PERCENT // 100)
        return round_up(max(needs)) if needs else None

    @property
    def basis(self) -> str:
        """What the need rests on, in words."""
        if self.peak_bytes is None:
            basis = "no reading"
        else:
            basis = f"{_duration(self.history)} of history" if self.history else "one reading"
            if self.only_at_start:
                basis += ", just after its start"
            if self.unread_pods:
                basis += f", {counted(self.unread_pods, 'pod')} not read"
        return basis if self.killed_at is None else f"{basis}, killed at {self.killed_at}"


class ContainerUsage(Struct, gc=False):
    memory: Measurement
    """Its working set."""
    storage: Measurement
    """Its writable layer and its logs."""
    millicores: int | None = None
    """The 95th percentile of its busiest pod or, without history, the highest reading."""
    has_cpu_history: bool = False
    """Whether that percentile is of a long history."""
    memory_volumes: tuple[str, ...] = ()
    """The emptyDirs in memory that it mounts."""

    @property
    def cpu(self) -> Quantity | None:
        return None if self.millicores is None else Quantity.of(self.millicores)

    def add_cpu(self, millicores: int) -> None:
        self.millicores = max(millicores, self.millicores or 0)


class Kill(Struct, frozen=True, gc=False):
    """An OOM kill, or an eviction for passing a storage limit."""

    reason: Literal["OOMKilled", "Evicted"]
    scope: Scope
    """Whose limit it was."""
    name: str
    """Of the container or the volume. Empty for a whole pod's storage."""
    resource: str
    limit: Quantity | None
    """None if it had none, so that it was the node that ran out of memory."""
    pod: str
    limit_is_ours: bool = False
    """As `Size.is_ours`."""

    @property
    def key(self) -> SizeKey:
        return self.scope, "" if self.scope == "pod" else self.name, self.resource


class WorkloadUsage(Struct, gc=False):
    containers: dict[str, ContainerUsage] = {}
    """Injected containers too."""
    pod_storage: Measurement | None = None
    volumes: dict[str, Measurement] | None = None
    kills: tuple[Kill, ...] = ()
    """One for each limit, however many pods met it."""

    def container(self, name: str) -> ContainerUsage:
        if name not in self.containers:
            self.containers[name] = ContainerUsage(Measurement(), Measurement())
        return self.containers[name]

    @property
    def storage(self) -> Measurement:
        """Layers, logs and emptyDirs on disk. The containers' limits together cap it."""
        if self.pod_storage is None:
            self.pod_storage = Measurement()
        return self.pod_storage

    def volume(self, name: str) -> Measurement:
        """One emptyDir, which its sizeLimit caps."""
        if self.volumes is None:
            self.volumes = {}
        return self.volumes.setdefault(name, Measurement())

    def files_in_memory(self, container: str) -> Measurement:
        """The fullest emptyDir in memory that it mounts, which its memory limit must hold too.

        Files that an earlier container wrote are in no working set, but count for the pod.
        """
        volumes = map(self.volume, self.container(container).memory_volumes)
        return max(volumes, key=lambda each: each.need or 0, default=Measurement())

    def add_kill(self, kill: Kill) -> None:
        if any(replace(kill, pod=each.pod) == each for each in self.kills):
            return
        self.kills += (kill,)
        if kill.reason == "OOMKilled":
            measurement = self.container(kill.name).memory
        elif kill.scope == "container":
            measurement = self.container(kill.name).storage
        else:
            measurement = self.volume(kill.name) if kill.scope == "volume" else self.storage
        if kill.limit is None:
            # Nothing tells how much it held when it died.
            measurement.unread_pods += 1
        else:
            measurement.killed_at = max(kill.limit, measurement.killed_at or kill.limit)


def _duration(seconds: int) -> str:
    if seconds >= 2 * DAY:
        return counted(seconds // DAY, "day")
    if seconds >= 2 * HOUR:
        return counted(seconds // HOUR, "hour")
    return counted(seconds // MINUTE, "minute")
