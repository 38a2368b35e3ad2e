"""For `--cluster`: what a cluster adds to the input. Only the namespaces in use are read."""

import re
from collections import Counter
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import quote

from msgspec import Raw
from msgspec.structs import replace

from webhook.check.inputs import Inputs, WorkloadManifest
from webhook.cluster.baseline import Baseline
from webhook.cluster.client import ApiError, Client
from webhook.cluster.installation import Installation, read_installation
from webhook.cluster.objects import NAMESPACES, RUNTIME_CLASSES, collection
from webhook.kube.decoding import decode_object
from webhook.kube.limit_range import read_limit_range
from webhook.kube.meta import KubeObject, ObjectMeta
from webhook.kube.namespace import Namespace, Overheads
from webhook.kube.node import RuntimeClass
from webhook.kube.pod import Pod
from webhook.kube.pod_resources import read_resources
from webhook.kube.quantity import Quantity
from webhook.kube.quota import ResourceQuota, read_quota
from webhook.policy.load import load_policy
from webhook.text import printable, quoted

T = TypeVar("T")

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


class ClusterSettings:
    """What the user may not read is left out, and named in `notes`."""

    def __init__(self, kubeconfig: str | None, context: str | None, policy: str | None) -> None:
        """`policy` is a file that replaces the cluster's policy."""
        self.notes: list[str] = []
        self.policy = load_policy(policy)
        self._client = Client(kubeconfig, context)
        self.default_namespace = self._client.namespace
        what = "baseline" if policy else "policy and baseline"
        found = self._read(f"Plimsoll's {what}", lambda: read_installation(self._client))
        if not found and not self.notes:
            self.notes.append("Plimsoll is not installed in this cluster")
        if not policy:
            if found:
                self.policy = found.policy
            else:
                self.notes.append("the default preset was used; name another policy with --policy")
        self._installation = found or Installation(self.policy, Baseline(), frozenset())

    def namespaces(self, inputs: Inputs) -> dict[str, Namespace]:
        overheads = self._overheads(inputs)
        by_namespace: dict[str, list[WorkloadManifest]] = {}
        for workload in inputs.workloads:
            by_namespace.setdefault(workload.namespace, []).append(workload)
        return {
            name: replace(
                self._namespace(name),
                quotas=self._quotas(name, workloads),
                runtime_overheads=overheads,
            )
            for name, workloads in by_namespace.items()
        }

    def _namespace(self, name: str) -> Namespace:
        stored = self._read(
            f"the labels of namespace {quoted(name)}, or whether it is in the baseline",
            lambda: self._client.find(f"{NAMESPACES}/{quote(name, safe='')}", KubeObject),
        )
        listed = self._list(name, "limitranges", "the LimitRanges") or ()
        ranges = [read_limit_range(each) for each in listed]
        if stored:
            return self._installation.namespace(stored, ranges)
        return Namespace.named(name, None, ranges, excluded=name in self._installation.excluded)

    def _quotas(self, name: str, workloads: list[WorkloadManifest]) -> tuple[ResourceQuota, ...]:
        """Their `used` leaves out the pods that these workloads will replace."""
        listed = self._list(name, "resourcequotas", "the ResourceQuotas")
        if not listed:
            return ()
        quotas = [read_quota(each) for each in listed]
        what = "what is used of the quotas, which takes the pods"
        pods = self._list(name, "pods", what, fieldSelector=_UNFINISHED)
        if pods is None:
            return tuple(replace(quota, used={}) for quota in quotas)
        named = {(each.kind.kind, each.name) for each in workloads}
        own = [
            decode_object(each, Pod, "Pod")
            for each in pods
            if named & _owners(decode_object(each, KubeObject, "Pod").meta)
        ]
        return tuple(_without_pods(quota, own) for quota in quotas)

    def _overheads(self, inputs: Inputs) -> Overheads:
        names = {each.pod.spec.runtime_class_name for each in inputs.workloads if each.pod.spec}
        found = {name: self._runtime_class(name) for name in sorted(filter(None, names))}
        return {name: each.pod_overhead for name, each in found.items() if each}

    def _runtime_class(self, name: str) -> RuntimeClass | None:
        path = f"{RUNTIME_CLASSES}/{quote(name, safe='')}"
        what = f"RuntimeClass {quoted(name)}"
        return self._read(what, lambda: self._client.find(path, RuntimeClass))

    def _list(self, namespace: str, resource: str, what: str, **query: str) -> list[Raw] | None:
        path = collection(quote(namespace, safe=""), resource)
        pages = self._client.pages(path, Raw, limit=500, **query)
        return self._read(
            f"{what} of namespace {quoted(namespace)}",
            lambda: [item for page in pages for item in page.items or ()],
        )

    def _read(self, what: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except ApiError as error:
            if error.status != 403:
                raise
            self.notes.append(f"not checked: {what}: {printable(str(error))}")
            return None


def _owners(pod: ObjectMeta) -> set[tuple[str, str]]:
    """The kind and name of the pod, of its controller, and of what made that controller."""
    owners = {("Pod", pod.name or "")}
    for owner in pod.owner_references or ():
        owners.add((owner.kind, owner.name))
        # These controllers are named after their own controller, with one suffix.
        parent = re.sub(r"-[a-z0-9]+$", "", owner.name)
        kinds = {
            "ReplicaSet": ("Deployment", "Rollout"),
            "ReplicationController": ("DeploymentConfig",),
            "Job": ("CronJob", "ScaledJob"),
        }
        owners.update((kind, parent) for kind in kinds.get(owner.kind, ()))
    if service := (pod.labels or {}).get("serving.knative.dev/service"):
        owners.add(("Service", service))
    return owners


def _without_pods(quota: ResourceQuota, pods: list[Pod]) -> ResourceQuota:
    freed = Counter[str]()
    for pod in pods:
        resources = read_resources(pod)
        if quota.covers_spec(pod) and quota.covers_qos(resources):
            freed.update(quota.usage(resources))
    used = {
        key: Quantity.of(max(amount - freed[key], 0), amount.notation)
        for key, amount in quota.used.items()
    }
    return replace(quota, used=used)
