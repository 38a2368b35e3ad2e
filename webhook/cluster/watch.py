"""List and watch, as a Kubernetes informer does. After any error, it lists again."""

import random
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from threading import Event
from typing import Generic, TypeVar

import msgspec
from msgspec import Raw

from webhook.cluster.client import ApiError, Client
from webhook.cluster.health import ComponentHealth
from webhook.kube.decoding import decode_stored
from webhook.kube.meta import KubeObject

T = TypeVar("T")
ObjectKey = tuple[str, str]
"""Namespace and name."""

WATCH_SECONDS = 20
"""The API server is asked to end each watch after this long, so a longer silence is a failure."""
_GRACE_SECONDS = 5
_RELIST_SECONDS = 600
_MAX_BACKOFF_SECONDS = 4.0


class WatchEvent(msgspec.Struct):
    type: str
    object: Raw


def yield_gil(items: Iterable[T]) -> Iterator[T]:
    """Release the GIL now and then, because a busy thread delays every review."""
    for count, item in enumerate(items, 1):
        yield item
        if count % 50 == 0:
            time.sleep(0.001)


@dataclass
class Watch(Generic[T]):
    client: Client
    component: str
    collection: str
    into: type[T]
    on_change: Callable[[ObjectKey, T | None], None]
    """Called with each object that is added or modified, or with None for one that is deleted."""
    query: dict[str, str] = field(default_factory=dict)
    synced: bool = False
    """True once the first list has been delivered."""

    def __post_init__(self) -> None:
        self.health = ComponentHealth(f"watch-{self.component}")
        self._versions: dict[ObjectKey, tuple[str, str | None]] = {}

    def run(self, stop: Event) -> None:
        backoff = 0.0
        while not stop.wait(backoff * random.uniform(0.5, 1)):
            backoff = min(2 * backoff + 0.25, _MAX_BACKOFF_SECONDS)
            with self.health.report_errors():
                version: str | None = self._list()
                relist_at = time.monotonic() + _RELIST_SECONDS
                while time.monotonic() < relist_at and not stop.is_set():
                    version, backoff = self._watch(version), 0.0

    def _list(self) -> str:
        deleted = set(self._versions)
        for page in self.client.pages(self.collection, Raw, **self.query):  # type: ignore[arg-type]
            for raw in yield_gil(page.items or ()):
                deleted.discard(self._update(msgspec.json.decode(raw, type=KubeObject), raw))
        for key in yield_gil(deleted):
            self._delete(key)
        self.synced = True
        return page.metadata.resource_version

    def _watch(self, version: str | None) -> str | None:
        started = time.monotonic()
        with self.client.stream(
            self.collection,
            timeout=WATCH_SECONDS + _GRACE_SECONDS,
            watch="true",
            resourceVersion=version,
            allowWatchBookmarks="true",
            timeoutSeconds=WATCH_SECONDS,
            **self.query,
        ) as lines:
            self.health.recover()
            for line in yield_gil(lines):
                version = self._handle(decode_stored(line, WatchEvent))
        if time.monotonic() - started < 1:
            raise ApiError(f"the watch of {self.collection} was closed at once")
        return version

    def _handle(self, event: WatchEvent) -> str | None:
        if event.type == "ERROR":
            status = msgspec.json.decode(event.object)
            message = f"the watch of {self.collection} ended: {status.get('message', '')}"
            raise ApiError(message, status.get("code", 500))
        header = msgspec.json.decode(event.object, type=KubeObject)
        if event.type in ("ADDED", "MODIFIED"):
            self._update(header, event.object)
        elif event.type == "DELETED":
            self._delete((header.namespace, header.name))
        return header.meta.resource_version

    def _update(self, header: KubeObject, raw: Raw) -> ObjectKey:
        key, version = (header.namespace, header.name), (header.uid, header.meta.resource_version)
        if self._versions.get(key) != version:
            self.on_change(key, msgspec.json.decode(raw, type=self.into))
            self._versions[key] = version
        return key

    def _delete(self, key: ObjectKey) -> None:
        self.on_change(key, None)
        self._versions.pop(key, None)


class ObjectWatch(Watch[T]):
    """Watches one object by name. `value` is None while it does not exist."""

    def __init__(
        self, client: Client, component: str, path: str, into: type[T], notify: Callable[[], None]
    ) -> None:
        self.path = path
        collection, _, self.name = path.rpartition("/")
        self.value: T | None = None
        self._notify = notify
        # RBAC can limit a list or a watch to one name only if it has this field selector.
        query = {"fieldSelector": f"metadata.name={self.name}"}
        super().__init__(client, component, collection, into, self._store, query)

    def _store(self, _: ObjectKey, value: T | None) -> None:
        self.value = value
        self._notify()
