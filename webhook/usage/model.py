"""A workload's measured use, and the need that follows from it. None is unmeasured, never zero."""

from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from webhook.kube.quantity import Quantity
from webhook.kube.resources import CPU, STORAGE
from webhook.text import counted, quoted
from webhook.usage.sizes import POD_STORAGE, Scope, SizeKey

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
    storage: Measurement = field(default_factory=Measurement)
    """Layers, logs and emptyDirs on disk. The containers' limits together cap it."""
    volumes: dict[str, Measurement] = {}
    kills: tuple[Kill, ...] = ()
    """One for each limit, however many pods met it."""

    def container(self, name: str) -> ContainerUsage:
        if name not in self.containers:
            self.containers[name] = ContainerUsage(Measurement(), Measurement())
        return self.containers[name]

    def volume(self, name: str) -> Measurement:
        """One emptyDir, which its sizeLimit caps."""
        return self.volumes.setdefault(name, Measurement())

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


class Need(Struct, frozen=True, gc=False):
    peak: Quantity | None = None
    """For CPU, the 95th percentile."""
    amount: Quantity | None = None
    is_complete: bool = False
    """If not, the real need may be higher."""
    basis: str = "no reading"
    only_at_start: bool = False


def need_of(usage: WorkloadUsage, key: SizeKey) -> Need:
    scope, name, resource = key
    if key == POD_STORAGE:
        return _measured(usage.storage)
    if scope == "volume":
        return _measured(usage.volume(name))
    if scope == "pod":
        return _total(
            {each: need_of(usage, ("container", each, resource)) for each in usage.containers}
        )
    if (container := usage.containers.get(name)) is None:
        return Need()
    if resource == STORAGE:
        return _measured(container.storage)
    need = _measured(container.memory)
    if resource == CPU:
        return replace(need, peak=cpu, amount=cpu) if (cpu := container.cpu) is not None else Need()
    # Its limit must also hold the fullest emptyDir in memory that it mounts. Files that an earlier
    # container wrote are in no working set, but count for the pod.
    volumes = map(usage.volume, container.memory_volumes)
    files = max(volumes, key=lambda each: each.need or 0, default=Measurement())
    if (files.need or 0) > (need.amount or 0):
        return replace(need, amount=files.need, basis=f"{files.peak} in an emptyDir in memory")
    return need


def _measured(measurement: Measurement) -> Need:
    return Need(
        measurement.peak,
        measurement.need,
        measurement.is_complete,
        measurement.basis,
        measurement.only_at_start,
    )


def _total(by_container: dict[str, Need]) -> Need:
    """Of the containers that share a pod-level limit."""
    parts = by_container.values()
    peaks = [each.peak for each in parts if each.peak is not None]
    needs = [each.amount for each in parts if each.amount is not None]
    total = replace(next(iter(parts), Need()), peak=_sum(peaks), amount=_sum(needs))
    for name, need in by_container.items():
        if not need.is_complete:
            basis = f"container {quoted(name)}: {need.basis}"
            return replace(need, peak=total.peak, amount=total.amount, basis=basis)
    return total


def _sum(amounts: list[Quantity]) -> Quantity | None:
    return Quantity.of(sum(amounts), amounts[0].notation) if amounts else None
