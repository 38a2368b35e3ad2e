"""All that the cluster knows of one workload, for sizing it."""

from collections.abc import Mapping

from msgspec import Struct

from webhook.kube.pod import Pod
from webhook.kube.pod_resources import ResourceRequirements
from webhook.kube.workloads import WorkloadKind
from webhook.recommend.autoscalers import Autoscalers
from webhook.text import printable
from webhook.usage.model import WorkloadKey, WorkloadUsage


class MeasuredWorkload(Struct):
    namespace: str
    kind: str
    name: str
    pod: Pod
    """Its template or, if it has none that we can read, one of its pods."""
    pod_kind: WorkloadKind
    """Of the object that `pod` came in."""
    pods: int
    """How many are on a node."""
    usage: WorkloadUsage
    autoscalers: Autoscalers
    largest_node: Mapping[str, int]
    """The most of each resource that any node has allocatable. Empty if none was read."""

    @property
    def key(self) -> WorkloadKey:
        return self.namespace, self.kind, self.name

    def is_dependable(self, container: ResourceRequirements) -> bool:
        """If not, its need for memory may raise a limit, but may not replace even a default."""
        memory = self.usage.container(container.name).memory
        # What runs to completion is easily read before its peak.
        completes = container.role == "init" or self.kind in ("Job", "CronJob", "ScaledJob")
        return memory.is_complete and (memory.has_long_history or not completes)


def workload_name(key: WorkloadKey) -> str:
    namespace, kind, name = key
    return printable(f"{kind} {namespace}/{name}")
