"""The kinds that hold a pod, and where each keeps it."""

from typing import Any

import msgspec
from msgspec import Struct

from webhook.errors import InputError
from webhook.kube.pod import Pod
from webhook.text import dotted


class Workload(Struct, frozen=True):
    group: str
    kind: str
    resource: str
    template: tuple[str, ...]
    """The keys that lead to the pod template. A Pod has none."""
    built_in: bool = True

    def pod_in(self, value: Any) -> Pod | None:
        """The pod or template in a decoded object, if it has one."""
        for key in self.template:
            value = value.get(key) if isinstance(value, dict) else None
        try:
            return self.if_template(msgspec.convert(value, Pod | None))
        except msgspec.ValidationError as error:
            cause = str(error).replace("`$", dotted(("`$", *self.template)))
            raise InputError(f"this {self.kind} cannot be read: {cause}") from error

    def if_template(self, pod: Pod | None) -> Pod | None:
        """A custom kind may take its pods from elsewhere, and keep only labels here."""
        return pod if pod and (pod.spec or self.built_in) else None


POD = Workload("", "Pod", "pods", ())

_TEMPLATE = ("spec", "template")
BUILT_IN = (
    POD,
    Workload("", "PodTemplate", "podtemplates", ("template",)),
    Workload("", "ReplicationController", "replicationcontrollers", _TEMPLATE),
    Workload("apps", "DaemonSet", "daemonsets", _TEMPLATE),
    Workload("apps", "Deployment", "deployments", _TEMPLATE),
    Workload("apps", "ReplicaSet", "replicasets", _TEMPLATE),
    Workload("apps", "StatefulSet", "statefulsets", _TEMPLATE),
    Workload("batch", "CronJob", "cronjobs", ("spec", "jobTemplate", *_TEMPLATE)),
    Workload("batch", "Job", "jobs", _TEMPLATE),
)


def group_of(api_version: str) -> str:
    """`apps/v1` is in the group `apps`, and `v1` in the group with no name."""
    return api_version.rpartition("/")[0]
