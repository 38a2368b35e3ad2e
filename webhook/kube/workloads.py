"""The kinds that hold a pod, and where each keeps it."""

from functools import lru_cache
from typing import Any

from msgspec import Struct, defstruct
from msgspec.structs import replace

from webhook.kube.decoding import decode_object
from webhook.kube.pod import Pod
from webhook.kube.pod_labels import added_labels


class WorkloadKind(Struct, frozen=True, cache_hash=True):
    group: str
    kind: str
    resource: str
    template_path: tuple[str, ...]
    """The keys that lead to the pod template. A Pod has none."""
    built_in: bool = True

    def pod_in(self, source: Any) -> Pod | None:
        """The pod or template in an object, which is plain data or JSON as `Raw`."""
        pod: Pod | None = self._template_in(source, Pod)
        # A custom kind may take its pods from elsewhere, and keep only labels here.
        if pod is None or not (pod.spec or self.built_in):
            return None
        if self.template_path and (added := added_labels(self.group, self.kind, source)):
            pod.metadata = replace(pod.meta, labels={**added, **pod.labels})
        return pod

    def has_same_template(self, source: Any, other: Any) -> bool:
        """Whether two objects agree in every field of the template, not only in those we read."""
        return bool(self._template_in(source, dict) == self._template_in(other, dict))

    def _template_in(self, source: Any, into: type) -> Any:
        found = decode_object(source, _type_holding(into, self.template_path), self.kind)
        for _ in self.template_path:
            found = found and found.inner
        return found


@lru_cache(maxsize=128)
def _type_holding(into: type, path: tuple[str, ...]) -> Any:
    """A type that decodes the value at this path, and nothing around it."""
    if not path:
        return into | None
    field = ("inner", _type_holding(into, path[1:]), None)
    return defstruct("Holder", [field], rename={"inner": path[0]}) | None


POD = WorkloadKind("", "Pod", "pods", ())

_TEMPLATE = ("spec", "template")
BUILT_IN = (
    POD,
    WorkloadKind("", "PodTemplate", "podtemplates", ("template",)),
    WorkloadKind("", "ReplicationController", "replicationcontrollers", _TEMPLATE),
    WorkloadKind("apps", "DaemonSet", "daemonsets", _TEMPLATE),
    WorkloadKind("apps", "Deployment", "deployments", _TEMPLATE),
    WorkloadKind("apps", "ReplicaSet", "replicasets", _TEMPLATE),
    WorkloadKind("apps", "StatefulSet", "statefulsets", _TEMPLATE),
    WorkloadKind("batch", "CronJob", "cronjobs", ("spec", "jobTemplate", *_TEMPLATE)),
    WorkloadKind("batch", "Job", "jobs", _TEMPLATE),
)
COMMON_CUSTOM = (
    WorkloadKind("apps.kruise.io", "CloneSet", "clonesets", _TEMPLATE, False),
    WorkloadKind("apps.openshift.io", "DeploymentConfig", "deploymentconfigs", _TEMPLATE, False),
    WorkloadKind("argoproj.io", "Rollout", "rollouts", _TEMPLATE, False),
    WorkloadKind("keda.sh", "ScaledJob", "scaledjobs", ("spec", "jobTargetRef", "template"), False),
    WorkloadKind("serving.knative.dev", "Service", "services", _TEMPLATE, False),
)
"""Other projects' kinds that every policy covers."""


def group_of(api_version: str) -> str:
    """`apps/v1` is in the group `apps`, and `v1` in the group with no name."""
    return api_version.rpartition("/")[0]
