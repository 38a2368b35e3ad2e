"""What was measured of a workload's pods. None is unmeasured, never zero."""

from typing import Literal

from msgspec import Struct

from webhook.cluster.sizes import LearnedLimit
from webhook.kube.heap import HeapShare
from webhook.kube.quantity import Quantity
from webhook.usage.sizes import Scope, SizeKey

MINUTE, HOUR, DAY = 60, 3600, 86400
LONG_HISTORY = 3 * DAY
WHOLE_RUN = 1 << 30
"""The seconds that a high-water mark covers, once its container has run to its end."""
NEAR_LIMIT_PERCENT = 90
EXIT_137 = "killed with exit code 137 and no reason (an OOM kill, or a failed probe)"


class Measurement(Struct, gc=False):
    """The memory or storage of one container, volume or pod, over all of a workload's pods.

    Amounts are in bytes. Readings under a limit feed on it, since cache fills it and a runtime may
    size its heap from it, so those that were taken with none are also kept apart.
    """

    peak: int | None = None
    unlimited_peak: int = 0
    mark: int = 0
    """The kubelet's high-water mark, which includes page cache."""
    unlimited_mark: int = 0
    mark_seconds: int = 0
    limit: int = 0
    """The highest under which it was read."""
    near_limit: int = 0
    """Its highest use that was close to its limit, and could not be reclaimed."""
    working_set_near_limit: int = 0
    """The same for a limit of ours, where it is not known how much of that was cache."""
    killed_at: int = 0
    """The highest limit at which it was OOMKilled or evicted."""
    history: int = 0
    """For how many seconds Prometheus recorded it."""
    watched: int = 0
    """For how many seconds the audit pod took readings of it."""
    watched_mark: int = 0
    """The seconds that the marks which the audit pod read cover."""
    is_current: bool = False
    """This pass read it."""
    unread_pods: int = 0
    """How many pods should have given a reading, and did not."""
    has_unseen_peak: bool = False
    """It was OOMKilled at no known limit, so nothing tells how much it held when it died."""
    doubts: tuple[str, ...] = ()
    """Why its history, however long, is no reason to give it less."""

    @property
    def is_fully_read(self) -> bool:
        """This pass read it in every pod."""
        return self.is_current and not self.unread_pods

    def add_reading(self, used: int, limit: int = 0, unreclaimable: int | None = None) -> None:
        self.peak = max(used, self.peak or 0)
        if not limit:
            self.unlimited_peak = max(used, self.unlimited_peak, 1)
            return
        self.limit = max(limit, self.limit)
        if unreclaimable and is_near(unreclaimable, limit):
            self.near_limit = max(unreclaimable, self.near_limit)

    def add_working_set(self, used: int, limit: int) -> None:
        if is_near(used, limit):
            self.working_set_near_limit = max(used, self.working_set_near_limit)

    def add_mark(self, mark: int, limit: int, seconds: int) -> None:
        self.mark = max(min(mark, limit or mark), self.mark)
        self.unlimited_mark = max(0 if limit else mark, self.unlimited_mark)
        self.limit, self.mark_seconds = max(limit, self.limit), max(seconds, self.mark_seconds)

    def add_learned(self, learned: LearnedLimit) -> None:
        """The audit pod has read every pod for that time, whether or not this pass could."""
        if learned.peak:
            self.add_reading(learned.peak)
        if learned.mark:
            self.add_mark(learned.mark, 0, learned.mark_seconds)
        self.near_limit = max(learned.near_limit, self.near_limit)
        # It may be cache, which would soon fill the new limit too, so it counts only once.
        self.working_set_near_limit = learned.working_set_near_limit or self.working_set_near_limit
        self.killed_at = max(learned.killed_at_limit, self.killed_at)
        self.watched, self.watched_mark = learned.watched_seconds, learned.mark_seconds

    def add_doubt(self, doubt: str) -> None:
        self.doubts += () if doubt in self.doubts else (doubt,)


def is_near(used: int, limit: int) -> bool:
    return used * 100 > limit * NEAR_LIMIT_PERCENT > 0


class Kill(Struct, frozen=True, gc=False):
    """An OOM kill, an eviction for passing a storage limit, or a failure of no stated cause."""

    reason: Literal["OOMKilled", "Evicted", "Error"]
    scope: Scope
    """Whose limit it was."""
    name: str
    """Of the container or the volume. Empty for a whole pod's storage."""
    resource: str
    limit: Quantity | None
    """None if it had none, or if it is not known which it had."""
    pod: str
    limit_is_ours: bool = False
    """As `Size.is_ours`."""
    time: int = 0
    exit_code: int = 0
    """Only an `Error` has one."""
    is_at_limit: bool = True
    """False if anything else may have been the cause, such as a node that was short of memory."""

    @property
    def key(self) -> SizeKey:
        return self.scope, "" if self.scope == "pod" else self.name, self.resource

    @property
    def what(self) -> str:
        if self.reason != "Error":
            return "OOMKilled" if self.reason == "OOMKilled" else "evicted"
        return EXIT_137 if self.exit_code == 137 else f"ended with exit code {self.exit_code}"


class WorkloadUsage(Struct, gc=False):
    measurements: dict[SizeKey, Measurement] = {}
    """Of memory and storage, for injected containers too."""
    millicores: dict[str, int] = {}
    """By container: the 95th percentile of its busiest pod or, without history, the highest."""
    cpu_history: dict[str, int] = {}
    """By container: for how many seconds Prometheus recorded its CPU."""
    kills: tuple[Kill, ...] = ()
    memory_volumes: frozenset[tuple[str, str]] = frozenset()
    """Each container that mounts an emptyDir in memory, with that volume."""
    heap_shares: tuple[tuple[str, HeapShare], ...] = ()
    """Each container that may use only a part of its memory limit."""
    period: int = LONG_HISTORY
    """For how long it must be watched."""
    since: int = 0
    """Pods that are older than this do not count."""
    succeeded_at: int = 0
    """When a pod of it last ran to its end."""

    def __getitem__(self, key: SizeKey) -> Measurement:
        return self.measurements.get(key) or self.measurements.setdefault(key, Measurement())

    def add_cpu(self, container: str, millicores: int) -> None:
        self.millicores[container] = max(millicores, self.millicores.get(container, 0))

    def add_kill(self, kill: Kill) -> None:
        self.kills += (kill,)
        measurement = self[kill.key]
        measurement.add_doubt(f"it was {kill.what}".replace("was ended", "ended"))
        if kill.limit and kill.is_at_limit:
            measurement.killed_at = max(kill.limit // 1000, measurement.killed_at)
        elif kill.reason == "OOMKilled" and not kill.limit:
            measurement.has_unseen_peak = True
