"""Each kubelet's `stats/summary` and high-water marks, directly or through the API server."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from urllib.parse import quote

import msgspec
from msgspec import Struct

from webhook.cluster.client import ApiError, Client
from webhook.cluster.kubelet import KubeletClient
from webhook.errors import ClusterError
from webhook.kube.decoding import DECODE_ERRORS
from webhook.reports.progress import Progress
from webhook.text import counted, quoted
from webhook.usage.sources import ContainerReading, Deliver, PodName, PodReading, ReadRequest

MAX_CONCURRENT = 32
MAX_SECONDS_PER_NODE = 10.0
MAX_SECONDS = 40.0
"""No request starts later than this."""
MAX_REFUSALS = 2 * MAX_CONCURRENT
"""If so many fail alike before any succeeds, the other nodes are not tried."""

_MARK = b"\ncontainer_memory_max_usage_bytes{"
_SAMPLE = re.compile(re.escape(_MARK) + rb"(.*)\} ([0-9]{1,19}(?:\.[0-9]+)?(?:e\+[01][0-9])?)\b")
_LABEL = re.compile(r', ?(container|namespace|pod)="([^"]*)"')
_REFUSED = "reading a kubelet needs `get` on nodes/proxy"


class _Stats(Struct, rename="camel", frozen=True, gc=False):
    name: str = ""
    """Only a volume's have one."""
    time: datetime | None = None
    usage_nano_cores: int | None = None
    working_set_bytes: int | None = None
    rss_bytes: int | None = None
    used_bytes: int | None = None


_NO_STATS = _Stats()


class _Container(Struct, rename="camel", gc=False):
    name: str
    start_time: datetime | None = None
    cpu: _Stats = _NO_STATS
    memory: _Stats = _NO_STATS
    rootfs: _Stats = _NO_STATS
    logs: _Stats = _NO_STATS


class _Pod(Struct, rename={"pod": "podRef", "storage": "ephemeral-storage"}, gc=False):
    pod: PodName
    containers: list[_Container] | None = None
    volume: list[_Stats] | None = None
    storage: _Stats = _NO_STATS


class _Summary(Struct, gc=False):
    pods: list[_Pod] | None = None


_decode = msgspec.json.Decoder(_Summary).decode


class Kubelets:
    name = "kubelets"
    has_history = False

    def __init__(self, client: Client, direct: KubeletClient | None) -> None:
        self._client = client
        self._direct = direct
        self._has_succeeded = False
        self._failures: defaultdict[str, list[str]] = defaultdict(list)
        """The nodes that were not read, by cause."""

    def read(self, request: ReadRequest, deliver: Deliver) -> list[str]:
        deadline = time.monotonic() + MAX_SECONDS

        def read_node(node: str) -> None:
            """Delivers its readings at once, so that none pile up behind a slow node."""
            try:
                deliver(self._read_node(node, request.nodes[node], deadline))
            except DECODE_ERRORS:
                self._failures["the kubelet's summary could not be read"].append(node)
            except ClusterError as error:
                self._failures[_cause(error)].append(node)

        pool = ThreadPoolExecutor(MAX_CONCURRENT)
        try:
            with Progress("Reading kubelets", len(request.nodes)) as bar:
                for _ in pool.map(read_node, request.nodes):
                    bar.advance()
        finally:
            pool.shutdown(cancel_futures=True)
        return [_note(nodes, cause) for cause, nodes in sorted(self._failures.items())]

    def _read_node(self, node: str, address: str, deadline: float) -> list[PodReading]:
        for cause, nodes in () if self._has_succeeded else list(self._failures.items()):
            if len(nodes) >= MAX_REFUSALS:
                raise ClusterError(cause)
        if (seconds_left := deadline - time.monotonic()) <= 0:
            raise ClusterError(f"the {MAX_SECONDS:g} s for all kubelets ran out")
        timeout = min(MAX_SECONDS_PER_NODE, max(seconds_left, 1))

        def get(path: str) -> Iterator[bytes]:
            if self._direct:
                return self._direct.pieces(address, path, timeout)
            proxy = f"/api/v1/nodes/{quote(node, safe='')}/proxy"
            return self._client.pieces(proxy + path, timeout=timeout)

        if (pods := _decode(b"".join(get("/stats/summary"))).pods) is None:
            raise ClusterError("the kubelet's summary was empty")
        self._has_succeeded = True
        readings = {(each.pod.namespace, each.pod.name): _reading(each) for each in pods}
        with suppress(ClusterError):  # The basis of each size then names no mark.
            _add_marks(readings, get("/metrics/cadvisor"))
        return list(readings.values())


def _note(nodes: list[str], cause: str) -> str:
    which = quoted(min(nodes)) + (" and others" if len(nodes) > 1 else "")
    return f"no use was read from {counted(len(nodes), 'node')} ({which}): {cause}"


def _cause(error: ClusterError) -> str:
    """Without the node's name or address, so that nodes that failed alike share a note."""
    if isinstance(error, ApiError) and error.status == 403:
        return _REFUSED
    if isinstance(error, ApiError) and error.status:
        return f"the API server responded with {error.status}"
    if isinstance(error, ApiError) and error.timed_out:
        return "the kubelet did not respond in time"
    return str(error)


def _add_marks(readings: dict[tuple[str, str], PodReading], metrics: Iterable[bytes]) -> None:
    """Only one family of the megabyte of text is kept and parsed."""
    samples, cut_line = [], b""
    for piece in metrics:
        text, cut_line = cut_line + piece, piece[piece.rfind(b"\n") :]
        if (first := text.find(_MARK)) >= 0:
            samples += _SAMPLE.findall(text, first, text.rfind(b"\n"))
    for labels, value in samples:
        named, mark = dict(_LABEL.findall("," + labels.decode(errors="replace"))), int(float(value))
        pod = readings.get((named.get("namespace", ""), named.get("pod", "")))
        if pod and not named.get("container"):
            pod.mark = max(mark, pod.mark or 0)
        elif container := pod and pod.containers.get(named["container"]):
            container.mark = max(mark, container.mark or 0)


def _reading(pod: _Pod) -> PodReading:
    reading = PodReading(pod.pod.namespace, pod.pod.name, storage=pod.storage.used_bytes)
    for each in pod.containers or ():
        nanocores, layer = each.cpu.usage_nano_cores, each.rootfs.used_bytes
        reading.containers[each.name] = ContainerReading(
            None if nanocores is None else -(-nanocores // 1_000_000),
            # A container that is stopped, or not yet measured, is listed with a working set of 0.
            each.memory.working_set_bytes or None,
            None if layer is None else layer + (each.logs.used_bytes or 0),
            unreclaimable=each.memory.rss_bytes,
            started=each.start_time.timestamp() if each.start_time else None,
            time=each.memory.time.timestamp() if each.memory.time else None,
        )
    for volume in pod.volume or ():
        # Nearly every pod has this projected volume, and it is never an emptyDir.
        if volume.used_bytes is not None and not volume.name.startswith("kube-api-access-"):
            reading.volumes[volume.name] = volume.used_bytes
    return reading
