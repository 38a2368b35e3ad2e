"""The kinds that hold a pod, and where each keeps it."""

from functools import lru_cache
from typing import Any, TypeVar

from msgspec import Struct, defstruct, field
from msgspec.structs import replace

from webhook.kube.decoding import decode_object
from webhook.kube.pod import Origin, Pod
from webhook.kube.pod_labels import added_labels

T = TypeVar("T")

REPAIR = "plimsoll.dev/repair"
"""With the value `true`, a workload is admitted if its pods can be repaired."""


class _Annotations(Struct, gc=False):
    repair: Any = field(default=None, name=REPAIR)


class _Owner(Struct, gc=False):
    controller: Any = None


class _WorkloadMeta(Struct, rename="camel", gc=False):
    annotations: _Annotations | None = None
    owner_references: list[_Owner] | None = None

    @property
    def origin(self) -> Origin:
        if self.annotations and self.annotations.repair == "true":
            return "annotated-workload"
        is_owned = any(owner.controller is True for owner in self.owner_references or ())
        return "owned-workload" if is_owned else "author"


class WorkloadKind(Struct, frozen=True, cache_hash=True):
    group: str
    kind: str
    resource: str
    template_path: tuple[str, ...]
    """The keys that lead to the pod template. A Pod has none."""
    built_in: bool = True

    def pod_in(self, source: Any) -> Pod | None:
        """The pod or template in an object, which is plain data or JSON as `Raw`."""
        metadata, pod = self._template_in(source, Pod)
        # A custom kind may take its pods from elsewhere, and keep only labels here.
        if pod is None or not (pod.spec or self.built_in):
            return None
        pod.template_origin = metadata.origin if metadata else "author"
        if self.template_path and (added := added_labels(self.group, self.kind, source)):
            pod.metadata = replace(pod.meta, labels={**added, **pod.labels})
        return pod

    def has_same_template(self, source: Any, other: Any) -> bool:
        """Whether two objects agree in every field of the template, not only in those we read."""
        return self._template_in(source, dict)[1] == self._template_in(other, dict)[1]

    def _template_in(self, source: Any, into: type[T]) -> tuple[_WorkloadMeta | None, T | None]:
        template: type = into
        found = decode_object(source, _type_holding(template, self.template_path), self.kind)
        metadata = getattr(found, "around", None)
        for _ in self.template_path:
            found = found and found.inner
        return metadata, found


@lru_cache(maxsize=128)
def _type_holding(into: type, path: tuple[str, ...], is_top: bool = True) -> Any:
    """A type that decodes the value at this path, and around it only the top metadata."""
    if not path:
        return into | None
    fields: list[Any] = [("inner", _type_holding(into, path[1:], False), None)]
    if is_top and path[0] != "metadata":
        fields.append(("around", _WorkloadMeta | None, None))
    return defstruct("Holder", fields, rename={"inner": path[0], "around": "metadata"}) | None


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
