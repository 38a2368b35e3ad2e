"""A watch of every pod that keeps none of them."""

import time
from collections.abc import Callable

import msgspec
from msgspec import Raw

from webhook.cluster.client import ApiError, Client
from webhook.cluster.watch import Watch, WatchEvent
from webhook.kube.meta import KubeObject

_RELIST_SECONDS = 1800
"""In case a watch has silently stopped delivering, as it can after etcd is restored."""
_TOO_OLD = (410, 504)
"""The API server no longer has the version that we ask for or, after a restore, not yet."""


class PodWatch(Watch[Raw]):
    """Passes each pod's JSON to `on_pod` whenever it changes, and perhaps more often.

    After a failure it resumes where it was, and so still sees a pod that has since been deleted.
    """

    def __init__(self, client: Client, on_pod: Callable[[Raw], None]) -> None:
        super().__init__(client, "pods", "/api/v1/pods", Raw, lambda *_: None)
        self._on_pod = on_pod
        self._resume_at: str | None = None
        self._relist_at = 0.0

    def _list(self) -> str:
        # After an outage, it first catches up on the pods that a list would no longer show.
        is_due = time.monotonic() > self._relist_at and not self.health.failing
        if self._resume_at is None:
            for page in self.client.pages(self.collection, Raw):
                for raw in page.items or ():
                    self._on_pod(raw)
        elif is_due:
            # Kills would wait for a whole list, and any that were missed are found by the passes.
            page = next(self.client.pages(self.collection, Raw, limit=1))
        else:
            return self._resume_at
        self._resume_at, self.synced = page.metadata.resource_version, True
        self._relist_at = time.monotonic() + _RELIST_SECONDS
        return self._resume_at

    def _watch(self, version: str | None) -> str | None:
        try:
            return super()._watch(version)
        except ApiError as error:
            if error.status in _TOO_OLD:
                self._resume_at = None
            raise

    def _handle(self, event: WatchEvent) -> str | None:
        if event.type in ("ERROR", "BOOKMARK"):
            self._resume_at = super()._handle(event)
        else:
            self._on_pod(event.object)
            header = msgspec.json.decode(event.object, type=KubeObject)
            self._resume_at = header.meta.resource_version
        return self._resume_at
