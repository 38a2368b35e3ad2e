"""Which workload a pod belongs to: the Deployment, not its ReplicaSet; the CronJob, not its Job."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from webhook.kube.controller import IntermediateController, StoredWorkload
from webhook.kube.meta import OwnerReference
from webhook.kube.stored_pod import StoredPod
from webhook.kube.workloads import group_of
from webhook.workloads.results import WorkloadResult

_Key = tuple[str, str, str, str]
"""Namespace, group, kind and name."""


class OwnerIndex:
    def __init__(self) -> None:
        self.results: dict[_Key, WorkloadResult] = {}
        self._by_child: dict[_Key, WorkloadResult] = {}

    def templates(
        self, workloads: Iterable[StoredWorkload]
    ) -> Iterator[tuple[WorkloadResult, StoredWorkload]]:
        """Each result, with the object that holds its template. Intermediate kinds must come last.

        For an owner of a kind that we cannot read, that object is its latest child.
        """
        latest: dict[_Key, tuple[tuple[bool, str], StoredWorkload]] = {}
        for workload in workloads:
            stored, kind = workload.controller, workload.kind
            version = stored.api_version or f"{kind.group}/v1".lstrip("/")
            itself = OwnerReference(version, kind.kind, stored.name, stored.uid)
            if isinstance(stored, IntermediateController) and stored.is_finished:
                if owner := stored.controller:  # Its pods may have been killed.
                    key = _key(stored.namespace, itself)
                    self._by_child[key] = self._result(stored.namespace, owner)
                continue
            if not isinstance(stored, IntermediateController) or not (owner := stored.controller):
                yield self._result(stored.namespace, itself), workload
                continue
            result = self._result(stored.namespace, owner)
            self._by_child[_key(stored.namespace, itself)] = result
            key, rank = _key(stored.namespace, owner), (stored.spec.replicas != 0, stored.created)
            if not result.template and (key not in latest or rank > latest[key][0]):
                # Without the copy, its whole page of the list would stay in memory.
                latest[key] = rank, replace(workload, raw=workload.raw.copy())
        yield from ((self.results[key], workload) for key, (_, workload) in latest.items())

    def result_for(self, pod: StoredPod) -> WorkloadResult:
        owner = pod.controller or OwnerReference("v1", "Pod", pod.name, pod.uid)
        key = _key(pod.namespace, owner)
        if result := self._by_child.get(key) or self.results.get(key):
            return result
        # The ReplicaSet is newer than our list, or was not saved. It is named after its Deployment.
        suffix = f"-{pod.labels.get('pod-template-hash')}"
        if key[1:3] == ("apps", "ReplicaSet") and owner.name.endswith(suffix):
            owner = OwnerReference("apps/v1", "Deployment", owner.name.removesuffix(suffix))
        return self._result(pod.namespace, owner)

    def _result(self, namespace: str, owner: OwnerReference) -> WorkloadResult:
        return self.results.setdefault(_key(namespace, owner), WorkloadResult(namespace, owner))


def _key(namespace: str, owner: OwnerReference) -> _Key:
    return namespace, group_of(owner.api_version), owner.kind, owner.name
