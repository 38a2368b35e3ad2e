"""The sizes that stored pods have now, and which of their limits our patch gave them."""

from webhook.capacity.pod_allocation import PodAllocation
from webhook.engine.annotation import PATCHED, undo_patch
from webhook.kube.pod_resources import PodResources, read_resources
from webhook.kube.resources import STORAGE
from webhook.kube.stored_pod import StoredPod
from webhook.workloads.sizes import SizeKey, Sizes, sizes_of


class StoredSizes:
    """Remembers the latest pod's, since replicas are listed one after another."""

    def __init__(self) -> None:
        self._latest: tuple[PodResources | None, str | None, Sizes] = None, None, ()

    def undo_patch(self, pod: StoredPod, allocation: PodAllocation | None) -> Sizes:
        """Take our patch off the pod, and return the sizes that it had."""
        stored = allocation.pod if allocation else read_resources(pod)
        annotation = pod.annotations.get(PATCHED)
        undo_patch(pod)
        latest, latest_annotation, sizes = self._latest
        if stored is not latest or annotation != latest_annotation:
            ours = _limits(stored) - _limits(read_resources(pod)) if annotation else ()
            sizes = sizes_of(stored, ours)
            self._latest = stored, annotation, sizes
        return sizes


def _limits(pod: PodResources) -> set[SizeKey]:
    keys: set[SizeKey] = {("container", c.name, r) for c in pod.containers for r in c.limits}
    keys |= {("volume", v.written.name, STORAGE) for v in pod.empty_dirs if v.size_limit}
    keys |= {("pod", "", r) for r in (pod.pod_level.limits if pod.pod_level else ())}
    return keys
