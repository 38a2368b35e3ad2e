"""Following a collection: list it, watch it, and list it again whenever in doubt."""

import random
import time
from collections.abc import Callable, Iterable, Iterator
from threading import Event
from typing import Generic, TypeVar

import msgspec

from webhook.cluster.client import ApiError, Client
from webhook.cluster.objects import Meta, Object
from webhook.cluster.replica.faults import Part

T = TypeVar("T")

WATCH_SECONDS = 20
"""The API server is asked to end each watch this soon, so a longer silence is a dead one."""
_GRACE_SECONDS = 5
_RELIST_SECONDS = 600
_LONGEST_PAUSE = 4.0


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Failure(msgspec.Struct):
    code: int = 500
    message: str = ""


def gently(items: Iterable[T]) -> Iterator[T]:
    """Let go of the interpreter now and then: a busy thread makes every review wait its turn."""
    for count, item in enumerate(items, 1):
        yield item
        if count % 50 == 0:
            time.sleep(0.001)


class Watch(Generic[T]):
    """Tells `changed` of each object that appears or changes and, with None, that disappears."""

    def __init__(
        self,
        client: Client,
        subject: str,
        path: str,
        item: type[T],
        changed: Callable[[Meta, T | None], None],
        **query: str,
    ) -> None:
        self.synced = False
        """True once the first list has been passed on."""
        self._client = client
        self._part = Part(f"watch-{subject}")
        self._path = path
        self._item = item
        self._changed = changed
        self._query = query
        self._known: dict[tuple[str, str], Meta] = {}
        self._pause = 0.0

    def run(self, stop: Event) -> None:
        while not stop.wait(self._pause * random.uniform(0.5, 1)):
            self._pause = min(2 * self._pause + 0.25, _LONGEST_PAUSE)
            with self._part.attempt():
                version = self._list()
                relist_at = time.monotonic() + _RELIST_SECONDS
                while time.monotonic() < relist_at and not stop.is_set():
                    version = self._watch(version)

    def _list(self) -> str:
        gone = dict(self._known)
        for page in self._client.pages(self._path, msgspec.Raw, **self._query):  # type: ignore[arg-type]
            for raw in gently(page.items or ()):
                meta = self._take(raw)
                gone.pop((meta.namespace, meta.name), None)
        for meta in gently(gone.values()):
            self._drop(meta)
        self.synced = True
        return page.metadata.resource_version

    def _watch(self, version: str) -> str:
        began = time.monotonic()
        with self._client.stream(
            self._path,
            timeout=WATCH_SECONDS + _GRACE_SECONDS,
            watch="true",
            resourceVersion=version,
            allowWatchBookmarks="true",
            timeoutSeconds=WATCH_SECONDS,
            **self._query,
        ) as lines:
            self._part.recover()
            for line in gently(lines):
                version = self._handle(msgspec.json.decode(line, type=_Event))
        if time.monotonic() - began < 1:
            raise ApiError(f"the watch of {self._path} was closed at once")
        self._pause = 0.0
        return version

    def _handle(self, event: _Event) -> str:
        if event.type == "ERROR":
            failure = msgspec.json.decode(event.object, type=_Failure)
            raise ApiError(f"the watch of {self._path} ended: {failure.message}", failure.code)
        if event.type in ("ADDED", "MODIFIED"):
            return self._take(event.object).resource_version
        meta = msgspec.json.decode(event.object, type=Object).metadata
        if event.type == "DELETED":
            self._drop(meta)
        return meta.resource_version

    def _take(self, raw: msgspec.Raw) -> Meta:
        meta = msgspec.json.decode(raw, type=Object).metadata
        if self._known.get((meta.namespace, meta.name)) != meta:
            self._changed(meta, msgspec.json.decode(raw, type=self._item))
            self._known[meta.namespace, meta.name] = meta
        return meta

    def _drop(self, meta: Meta) -> None:
        self._changed(meta, None)
        self._known.pop((meta.namespace, meta.name), None)


class Watched(Watch[T]):
    """One object by name. `value` is None while it does not exist."""

    def __init__(
        self,
        client: Client,
        subject: str,
        path: str,
        name: str,
        item: type[T],
        wake: Callable[[], None],
    ) -> None:
        # RBAC holds a list or a watch to a name only when it is asked for in this way.
        super().__init__(
            client, subject, path, item, self._hold, fieldSelector=f"metadata.name={name}"
        )
        self.name = name
        self.path = f"{path}/{name}"
        self.value: T | None = None
        self._wake = wake

    def _list(self) -> str:
        version = super()._list()
        self._wake()
        return version

    def _hold(self, _: Meta, value: T | None) -> None:
        self.value = value
        self._wake()
