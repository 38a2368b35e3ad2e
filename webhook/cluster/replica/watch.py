"""List and watch, as a Kubernetes informer does. After any error, it lists again."""

import random
import time
from collections.abc import Callable, Iterable, Iterator
from threading import Event
from typing import Generic, TypeVar

import msgspec
from msgspec import Raw

from webhook.cluster.client import ApiError, Client
from webhook.cluster.replica.health import ComponentHealth
from webhook.kube.meta import KubeObject

T = TypeVar("T")
ObjectKey = tuple[str, str]
"""Namespace and name."""

WATCH_SECONDS = 20
"""The API server is asked to end each watch after this long, so a longer silence is a failure."""
_GRACE_SECONDS = 5
_RELIST_SECONDS = 600
_MAX_BACKOFF_SECONDS = 4.0


class _WatchEvent(msgspec.Struct):
    type: str
    object: Raw


def yield_gil(items: Iterable[T]) -> Iterator[T]:
    """Release the GIL now and then, because a busy thread delays every review."""
    for count, item in enumerate(items, 1):
        yield item
        if count % 50 == 0:
            time.sleep(0.001)


class Watch(Generic[T]):
    """Calls `on_change` with each object that is added or modified, or with None if deleted."""

    def __init__(
        self,
        client: Client,
        component: str,
        path: str,
        into: type[T],
        on_change: Callable[[ObjectKey, T | None], None],
        **query: str,
    ) -> None:
        self.synced = False
        """True once the first list has been delivered."""
        self._client = client
        self._health = ComponentHealth(f"watch-{component}")
        self._path = path
        self._into = into
        self._on_change = on_change
        self._query = query
        self._versions: dict[ObjectKey, tuple[str, str | None]] = {}
        """The UID and resource version of each object that has been delivered."""

    def run(self, stop: Event) -> None:
        backoff = 0.0
        while not stop.wait(backoff * random.uniform(0.5, 1)):
            backoff = min(2 * backoff + 0.25, _MAX_BACKOFF_SECONDS)
            with self._health.report_errors():
                version: str | None = self._list()
                relist_at = time.monotonic() + _RELIST_SECONDS
                while time.monotonic() < relist_at and not stop.is_set():
                    version, backoff = self._watch(version), 0.0

    def _list(self) -> str:
        deleted = set(self._versions)
        for page in self._client.pages(self._path, Raw, **self._query):  # type: ignore[arg-type]
            for raw in yield_gil(page.items or ()):
                deleted.discard(self._update(msgspec.json.decode(raw, type=KubeObject), raw))
        for key in yield_gil(deleted):
            self._delete(key)
        self.synced = True
        return page.metadata.resource_version

    def _watch(self, version: str | None) -> str | None:
        started = time.monotonic()
        with self._client.stream(
            self._path,
            timeout=WATCH_SECONDS + _GRACE_SECONDS,
            watch="true",
            resourceVersion=version,
            allowWatchBookmarks="true",
            timeoutSeconds=WATCH_SECONDS,
            **self._query,
        ) as lines:
            self._health.recover()
            for line in yield_gil(lines):
                version = self._handle(msgspec.json.decode(line, type=_WatchEvent))
        if time.monotonic() - started < 1:
            raise ApiError(f"the watch of {self._path} was closed at once")
        return version

    def _handle(self, event: _WatchEvent) -> str | None:
        if event.type == "ERROR":
            status = msgspec.json.decode(event.object)
            message = f"the watch of {self._path} ended: {status.get('message', '')}"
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
            self._on_change(key, msgspec.json.decode(raw, type=self._into))
            self._versions[key] = version
        return key

    def _delete(self, key: ObjectKey) -> None:
        self._on_change(key, None)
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
        selector = f"metadata.name={self.name}"
        super().__init__(client, component, collection, into, self._store, fieldSelector=selector)

    def _store(self, _: ObjectKey, value: T | None) -> None:
        self.value = value
        self._notify()
