"""The sources of use: which to read, and the readings of pods that each gives, with their times."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Protocol

from msgspec import Meta, Struct

from webhook.kube.meta import OwnerReference
from webhook.kube.owners import FindController
from webhook.usage.model import DAY

if TYPE_CHECKING:
    from webhook.cluster.kubelet import KubeletClient

TOKEN_VARIABLE = "PLIMSOLL_PROMETHEUS_TOKEN"
HEADER_VARIABLE = "PLIMSOLL_PROMETHEUS_HEADER"

_Bytes = Annotated[int, Meta(ge=0, le=1 << 56)]
"""Any other is no true reading, and the store of learned sizes might not hold it."""


class PrometheusOptions(Struct, frozen=True):
    url: str
    """With any path prefix."""
    history: int = 14 * DAY
    """In seconds."""
    token_file: str | None = None
    """The files are read each time, so that their contents can be rotated."""
    header_file: str | None = None
    ca_file: str | None = None
    labels: tuple[tuple[str, str], ...] = ()
    """Names and values that pick this cluster's series from those of others."""


class UsageOptions(Struct, frozen=True):
    kubelets: bool = True
    """Reading them takes the right to `nodes/proxy`."""
    prometheus: PrometheusOptions | None = None
    metrics_api: bool = True
    direct: "KubeletClient | None" = None
    """With this, kubelets are read directly, which takes far lesser rights."""


class PodName(Struct, gc=False):
    name: str
    namespace: str


class ContainerReading(Struct, array_like=True, gc=False):
    """Amounts of memory and storage are in bytes, and times in seconds since 1970.

    In a history, the amounts are the peaks between the two times.
    """

    millicores: int | None = None
    memory: _Bytes | None = None
    storage: _Bytes | None = None
    started: float | None = None
    time: float | None = None
    unreclaimable: _Bytes | None = None
    """The part of `memory` that is not cache."""
    mark: _Bytes | None = None
    """The most memory that it has had since its start, page cache included."""
    limit: int | None = None
    """The memory limit that a history recorded. It is 0 if there was none."""
    killed_at: int | None = None
    """The memory limit at which a history last saw it OOMKilled. It is 0 if none is known."""
    kill_time: int = 0
    restarts: int = 0
    had_exit_137: bool = False
    """It was restarted after that exit code, and not recorded as OOMKilled."""
    has_failed: bool = False
    """It stopped with an error of unknown exit code, as many do when their pod is deleted."""
    earlier_memory: int = 0
    """Its peak without the last two days."""
    unsound_seconds: int = 0
    """For how long its samples were zero or NaN."""

    @property
    def seconds(self) -> int:
        return int((self.time or 0) - (self.started or 0))


class PodReading(Struct, array_like=True, gc=False):
    namespace: str
    name: str
    containers: dict[str, ContainerReading] = {}
    storage: _Bytes | None = None
    volumes: dict[str, _Bytes] = {}
    mark: _Bytes | None = None
    """Of the whole pod, so it also covers init containers that have ended."""
    time: float | None = None
    """When a history was read, by its own clock."""
    workloads: list[OwnerReference] = []
    """Those that a history says had a pod of this name. It does not know their API groups."""


class ReadRequest(Struct):
    namespace: str | None
    nodes: Mapping[str, str]
    """The address of each one's kubelet."""
    find_controller: FindController
    namespace_sizes: Mapping[str, int] = {}
    """How many pods and workloads each has. Only a history is given these."""


Deliver = Callable[[list[PodReading]], None]
"""Any thread may call it. A history delivers each namespace in one call."""


class UsageSource(Protocol):
    name: str
    has_history: bool
    """It knows pods that are gone, and so is read once the workloads are known."""

    def read(self, request: ReadRequest, deliver: Deliver) -> list[str]:
        """Returns what it could not read, and why."""
