"""The kinds that hold a pod, and where each keeps it."""

from functools import lru_cache
from typing import Any

from msgspec import Struct, defstruct

from webhook.kube.decoding import decode_object
from webhook.kube.pod import Pod


class WorkloadKind(Struct, frozen=True, cache_hash=True):
    group: str
    kind: str
    resource: str
    template_path: tuple[str, ...]
    """The keys that lead to the pod template. A Pod has none."""
    built_in: bool = True

    def pod_in(self, source: Any) -> Pod | None:
        """The pod or template in an object, which is plain data or JSON as `Raw`."""
        found = decode_object(source, _type_holding_pod(self.template_path), self.kind)
        for _ in self.template_path:
            found = found and found.inner
        # A custom kind may take its pods from elsewhere, and keep only labels here.
        return found if found and (found.spec or self.built_in) else None


@lru_cache(maxsize=64)
def _type_holding_pod(path: tuple[str, ...]) -> Any:
    """A type that decodes the pod at this path, and nothing around it."""
    if not path:
        return Pod | None
    field = ("inner", _type_holding_pod(path[1:]), None)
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


def group_of(api_version: str) -> str:
    """`apps/v1` is in the group `apps`, and `v1` in the group with no name."""
    return api_version.rpartition("/")[0]
