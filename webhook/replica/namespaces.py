"""An in-memory cache of every namespace, with its labels, LimitRanges and pod overheads."""

from collections.abc import Collection, Iterable
from threading import Lock

from msgspec.structs import astuple, replace
from prometheus_client import Gauge

from webhook.cluster.baseline import Baseline
from webhook.cluster.client import Client
from webhook.cluster.health import log
from webhook.cluster.installation import namespace_of
from webhook.cluster.objects import NAMESPACES, RUNTIME_CLASSES, Json, collection
from webhook.cluster.sizes import LABEL, PREFIX, VERSION, NamespaceStore
from webhook.cluster.watch import ObjectKey, Watch, yield_gil
from webhook.errors import InputError
from webhook.kube.config_map import ConfigMap
from webhook.kube.limit_range import LimitRange, read_limit_range
from webhook.kube.meta import KubeObject, ObjectMeta
from webhook.kube.namespace import FailOpen, LearnedSizes, Namespace, Overheads, is_namespace_name

_IN_BASELINE = Gauge(
    "plimsoll_baseline_namespaces", "Namespaces that only get warnings until they are labelled."
)


class NamespaceCache:
    def __init__(
        self, client: Client, excluded: Collection[str], fail_open: FailOpen, home: str
    ) -> None:
        self.fail_open = fail_open
        self.by_name: dict[str, Namespace] = {}
        """For any thread to read. A value is replaced only when something in it has changed."""
        self.baseline: Baseline | None = None
        """Set once `by_name` reflects it."""
        self._required_watches = (
            Watch(client, "namespaces", NAMESPACES, KubeObject, self._namespace_changed),
            Watch(client, "limitranges", "/api/v1/limitranges", dict, self._limit_range_changed),
        )
        # A replica serves without this one, whose permission may be missing during an upgrade or
        # a rollback. Only templates need it: a pod arrives with its overhead filled in.
        classes = Watch(client, "runtimeclasses", RUNTIME_CLASSES, dict, self._class_changed)
        stores, query = collection(home, "configmaps"), {"labelSelector": f"{LABEL}={VERSION}"}
        self._sizes = Watch(client, "sizes", stores, ConfigMap, self._sizes_changed, query)
        self.watches = (classes, self._sizes, *self._required_watches)
        self._client = client
        self._excluded = excluded
        self._lock = Lock()
        self._baseline = Baseline()
        self._objects: dict[str, KubeObject] = {}
        self._limit_ranges: dict[str, dict[str, LimitRange]] = {}
        self._learned: dict[str, LearnedSizes] = {}
        self._overheads: Overheads = {}
        """Shared by every Namespace, so it is replaced and never changed."""
        _IN_BASELINE.set_function(
            lambda: sum(ns.in_baseline and not ns.excluded for ns in self.by_name.copy().values())
        )

    @property
    def synced(self) -> bool:
        # Without its sizes, a workload would be killed. But a rollback takes the right to them.
        has_sizes = self._sizes.synced or self._sizes.health.cause == "forbidden"
        return has_sizes and all(watch.synced for watch in self._required_watches)

    @property
    def cluster_created(self) -> str:
        return self._objects["kube-system"].created

    def set_baseline(self, baseline: Baseline) -> None:
        if baseline == self.baseline:
            return
        with self._lock:
            self._baseline = baseline
            self._rebuild_all()
        self.baseline = baseline

    def new(self, name: str) -> Namespace:
        namespace = Namespace.named(name, excluded=name in self._excluded)
        return replace(namespace, runtime_overheads=self._overheads, fail_open=self.fail_open)

    def fetch(self, name: str, timeout: float) -> Namespace:
        """Ask the API server. A namespace that does not exist is treated as a new one."""
        path = f"{NAMESPACES}/{name}"
        found = (
            self._client.find(path, KubeObject, timeout=timeout)
            if is_namespace_name(name)
            else None
        )
        if not found:
            return self.new(name)
        listed = self._client.get(collection(name, "limitranges"), dict, timeout=timeout)
        return self._build(found, filter(None, map(_read_or_skip, listed["items"])))

    def _namespace_changed(self, key: ObjectKey, value: KubeObject | None) -> None:
        _, name = key
        with self._lock:
            if value is None:
                self._objects.pop(name, None)
            else:
                # Only what decisions need: the annotations of thousands of namespaces add up.
                meta = ObjectMeta(name, creation_timestamp=value.created, labels=value.meta.labels)
                self._objects[name] = KubeObject(metadata=meta)
            self._rebuild(name)

    def _limit_range_changed(self, key: ObjectKey, value: Json | None) -> None:
        namespace, name = key
        with self._lock:
            limit_ranges = self._limit_ranges.pop(namespace, {})
            limit_ranges.pop(name, None)
            if limit_range := value and _read_or_skip(value):
                limit_ranges[name] = limit_range
            if limit_ranges:
                self._limit_ranges[namespace] = limit_ranges
            self._rebuild(namespace)

    def _sizes_changed(self, key: ObjectKey, value: ConfigMap | None) -> None:
        namespace = key[1].removeprefix(PREFIX)
        if namespace != key[1]:
            learned = NamespaceStore.read(value).learned if value else LearnedSizes()
            with self._lock:
                self._learned.pop(namespace, None)
                if learned.sizes:
                    self._learned[namespace] = learned
                self._rebuild(namespace)

    def _class_changed(self, key: ObjectKey, value: Json | None) -> None:
        _, name = key
        with self._lock:
            overheads = {other: each for other, each in self._overheads.items() if other != name}
            if overhead := value and value.get("overhead", {}).get("podFixed"):
                overheads[name] = overhead
            if overheads != self._overheads:
                self._overheads = overheads
                self._rebuild_all()

    def _build(self, stored: KubeObject, limit_ranges: Iterable[LimitRange]) -> Namespace:
        namespace = namespace_of(stored, limit_ranges, self._baseline, self._excluded)
        namespace = replace(namespace, learned=self._learned.get(stored.name, LearnedSizes()))
        return replace(namespace, runtime_overheads=self._overheads, fail_open=self.fail_open)

    def _rebuild_all(self) -> None:
        for name in yield_gil(self._objects):
            self._rebuild(name)

    def _rebuild(self, name: str) -> None:
        if name not in self._objects:
            self.by_name.pop(name, None)
            return
        new = self._build(self._objects[name], self._limit_ranges.get(name, {}).values())
        if name not in self.by_name or astuple(new) != astuple(self.by_name[name]):
            self.by_name[name] = new


def _read_or_skip(value: Json) -> LimitRange | None:
    """One tenant's unreadable quantity must not stop the watch for all the others."""
    try:
        return read_limit_range(value)
    except InputError as error:
        where = {key: value["metadata"][key] for key in ("namespace", "name")}
        log.warning(f"ignoring a LimitRange: {error}", extra={"limit_range": where})
        return None
