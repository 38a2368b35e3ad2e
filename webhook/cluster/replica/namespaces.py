"""Every namespace, with its labels and LimitRanges, held in memory."""

import re
from collections.abc import Collection
from threading import Lock

from msgspec.structs import astuple
from prometheus_client import Gauge

from webhook.cluster.baseline import Baseline
from webhook.cluster.client import Client
from webhook.cluster.installation import namespace_of
from webhook.cluster.objects import NAMESPACES, Json, Meta, Object, collection
from webhook.cluster.replica.faults import log
from webhook.cluster.replica.watch import Watch, gently
from webhook.errors import InputError
from webhook.kube.limit_range import LimitRange, read_limit_range
from webhook.kube.namespace import Namespace

_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_IN_BASELINE = Gauge(
    "plimsoll_baseline_namespaces", "Namespaces that only get warnings until they are labelled."
)


class Namespaces:
    def __init__(self, client: Client, excluded: Collection[str]) -> None:
        self.held: dict[str, Namespace] = {}
        """For any thread to read. A value is replaced only when something in it has changed."""
        self.baseline: Baseline | None = None
        """Set once `held` reflects it."""
        self.watches = (
            Watch(client, "namespaces", NAMESPACES, Object, self._namespace_changed),
            Watch(client, "limitranges", "/api/v1/limitranges", dict, self._limit_range_changed),
        )
        self._client = client
        self._excluded = excluded
        self._lock = Lock()
        self._baseline = Baseline()
        self._metas: dict[str, Meta] = {}
        self._limit_ranges: dict[str, dict[str, LimitRange]] = {}
        self._waiting: set[str] = set()
        _IN_BASELINE.set_function(lambda: len(self._waiting))

    @property
    def synced(self) -> bool:
        return all(watch.synced for watch in self.watches)

    @property
    def cluster_created(self) -> str:
        return self._metas["kube-system"].creation_timestamp

    def set_baseline(self, baseline: Baseline) -> None:
        if baseline == self.baseline:
            return
        with self._lock:
            self._baseline = baseline
            for name in gently(self._metas):
                self._rebuild(name)
        self.baseline = baseline

    def fetch(self, name: str, timeout: float) -> Namespace:
        """Ask the API server. A namespace that does not exist is taken for one about to be made."""
        found = _NAME.fullmatch(name) and self._client.find(
            f"{NAMESPACES}/{name}", Object, timeout=timeout
        )
        if not found:
            return Namespace.named(name, excluded=name in self._excluded)
        listed = self._client.get(collection(name, "limitranges"), dict, timeout=timeout)
        limit_ranges = filter(None, map(_read, listed["items"]))
        return namespace_of(found.metadata, limit_ranges, self._baseline, self._excluded)

    def _namespace_changed(self, meta: Meta, value: Object | None) -> None:
        with self._lock:
            if value is None:
                self._metas.pop(meta.name, None)
            else:
                self._metas[meta.name] = meta
            self._rebuild(meta.name)

    def _limit_range_changed(self, meta: Meta, value: Json | None) -> None:
        with self._lock:
            others = self._limit_ranges.pop(meta.namespace, {})
            others.pop(meta.name, None)
            if limit_range := value and _read(value):
                others[meta.name] = limit_range
            if others:
                self._limit_ranges[meta.namespace] = others
            self._rebuild(meta.namespace)

    def _rebuild(self, name: str) -> None:
        self._waiting.discard(name)
        if name not in self._metas:
            self.held.pop(name, None)
            return
        limit_ranges = self._limit_ranges.get(name, {}).values()
        new = namespace_of(self._metas[name], limit_ranges, self._baseline, self._excluded)
        if name not in self.held or astuple(new) != astuple(self.held[name]):
            self.held[name] = new
        if new.in_baseline and not new.excluded:
            self._waiting.add(name)


def _read(value: Json) -> LimitRange | None:
    """One tenant's absurd quantity must not stop the watch for all the others."""
    try:
        return read_limit_range(value)
    except InputError as error:
        where = {key: value["metadata"][key] for key in ("namespace", "name")}
        log.warning(f"ignoring a LimitRange: {error}", extra={"limit_range": where})
        return None
