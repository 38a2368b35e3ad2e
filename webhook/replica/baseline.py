"""Records the baseline in a ConfigMap at first start, and restores the ConfigMap if it is lost."""

from dataclasses import dataclass, replace

from webhook.cluster.baseline import STAMP, Baseline
from webhook.cluster.client import Client
from webhook.cluster.health import ComponentHealth, log
from webhook.cluster.objects import NAMESPACES, Json, annotations_of, collection
from webhook.cluster.watch import ObjectWatch
from webhook.kube.config_map import ConfigMap
from webhook.kube.meta import KubeObject
from webhook.kube.workloads import BUILT_IN
from webhook.replica.namespaces import NamespaceCache
from webhook.replica.writer import ObjectWriter


@dataclass
class BaselineReconciler:
    client: Client
    writer: ObjectWriter
    namespaces: NamespaceCache
    config_map: ObjectWatch[ConfigMap]
    validating: ObjectWatch[Json]

    def __post_init__(self) -> None:
        self.health = ComponentHealth("baseline", repairs=("deleted", "corrupted", "moved"))
        self._in_use: ConfigMap | None = None

    def reconcile(self) -> None:
        """A replica uses only what its watch delivers, so replicas that raced to write agree."""
        if not (self.config_map.synced and self.validating.synced and self.namespaces.synced):
            return
        stored = self.config_map.value
        if stored is not None and stored is self._in_use:
            return
        # One that another account owns is from an earlier install, and will be garbage collected.
        is_ours = stored and self.writer.owns(stored)
        baseline = Baseline.from_data(stored.data or {}) if stored and is_ours else None
        if baseline is None:
            self._recreate(stored)
        elif self.namespaces.cluster_created > baseline.until:
            # Restored into another cluster, where every namespace is newer than the baseline.
            until = Baseline.of(self._list_namespaces(), default=True).until
            self._write(replace(baseline, until=until), stored)
            self.health.repaired("moved", "carried the baseline existing from another cluster")
        else:
            self.namespaces.set_baseline(baseline)
            self._in_use = stored

    def _recreate(self, stored: ConfigMap | None) -> None:
        if previous := self.namespaces.baseline or self._from_stamp():
            self._write(previous, stored)
            cause = "deleted" if stored is None else "corrupted"
            self.health.repaired(cause, f"restored the baseline, whose ConfigMap was {cause}")
        else:
            first = Baseline.of(self._list_namespaces(), default=self._default_is_used())
            self._write(first, stored)
            log.info("recorded the baseline", extra={"namespaces": len(first.names)})

    def _write(self, baseline: Baseline, existing: ConfigMap | None) -> None:
        self.writer.put(self.config_map.path, baseline.data, existing, kind="ConfigMap")

    def _from_stamp(self) -> Baseline | None:
        configuration = self.validating.value
        stamp = configuration and annotations_of(configuration).get(STAMP)
        return Baseline.from_stamp(stamp, self._list_namespaces()) if stamp else None

    def _list_namespaces(self) -> list[KubeObject]:
        """Not from the cache: a namespace that the watch had missed would be enforced for good."""
        pages = self.client.pages(NAMESPACES, KubeObject)
        return [each for page in pages for each in page.items or ()]

    def _default_is_used(self) -> bool:
        paths = (collection("default", kind.resource, kind.group) for kind in BUILT_IN)
        return any(page.items for path in paths for page in self.client.pages(path, KubeObject))
