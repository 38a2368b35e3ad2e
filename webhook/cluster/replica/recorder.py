"""Recording the baseline at first start, and putting the record back when it is lost."""

from dataclasses import replace

from webhook.cluster.baseline import STAMP, Baseline
from webhook.cluster.client import Client
from webhook.cluster.objects import (
    NAMESPACES,
    ConfigMap,
    Json,
    Meta,
    Object,
    Owner,
    annotations_of,
    collection,
)
from webhook.cluster.replica.faults import Part, log
from webhook.cluster.replica.namespaces import Namespaces
from webhook.cluster.replica.store import Store
from webhook.cluster.replica.watch import Watched
from webhook.kube.workloads import BUILT_IN


class Recorder:
    def __init__(
        self,
        client: Client,
        store: Store,
        namespaces: Namespaces,
        record: Watched[ConfigMap],
        validating: Watched[Json],
    ) -> None:
        self.part = Part("baseline", repairs=("deleted", "corrupted", "moved"))
        self._client = client
        self._store = store
        self._namespaces = namespaces
        self._record = record
        self._validating = validating
        self._adopted: ConfigMap | None = None

    def tend(self) -> None:
        """Only what the watch delivers is adopted, so replicas that raced agree."""
        if not (self._record.synced and self._validating.synced and self._namespaces.synced):
            return
        stored = self._record.value
        if stored is not None and stored is self._adopted:
            return
        ours = Owner(self._store.owner)
        # One that another account owns was left by a former install, and is about to be collected.
        is_ours = stored and all(each == ours for each in stored.metadata.owner_references)
        baseline = Baseline.from_data(stored.data) if stored and is_ours else None
        if baseline is None:
            self._write_anew(stored)
        elif self._namespaces.cluster_created > baseline.until:
            # Restored into another cluster, where every namespace looks newer than the record.
            until = Baseline.of(self._existing(), default=True).until
            self._write(replace(baseline, until=until), stored)
            self.part.repaired("moved", "carried the baseline over from another cluster")
        else:
            self._namespaces.set_baseline(baseline)
            self._adopted = stored

    def _write_anew(self, stored: ConfigMap | None) -> None:
        if former := self._namespaces.baseline or self._from_stamp():
            self._write(former, stored)
            cause = "deleted" if stored is None else "corrupted"
            self.part.repaired(cause, f"restored the baseline, whose record was {cause}")
        else:
            first = Baseline.of(self._existing(), default=self._default_is_used())
            self._write(first, stored)
            log.info("recorded the baseline", extra={"namespaces": len(first.names)})

    def _write(self, baseline: Baseline, over: ConfigMap | None) -> None:
        self._store.put(self._record.path, baseline.data, over, kind="ConfigMap")

    def _from_stamp(self) -> Baseline | None:
        configuration = self._validating.value
        stamp = configuration and annotations_of(configuration).get(STAMP)
        return Baseline.from_stamp(stamp, self._existing()) if stamp else None

    def _existing(self) -> list[Meta]:
        """Listed afresh: whatever the watch had missed would be enforced for good."""
        pages = self._client.pages(NAMESPACES, Object)
        return [each.metadata for page in pages for each in page.items or ()]

    def _default_is_used(self) -> bool:
        paths = (collection("default", kind.resource, kind.group) for kind in BUILT_IN)
        return any(page.items for path in paths for page in self._client.pages(path, Object))
