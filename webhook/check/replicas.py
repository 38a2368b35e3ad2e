"""How many pods a workload runs at once."""

from typing import Any

from webhook.kube.meta import ObjectMeta
from webhook.kube.replicas import desired_pods
from webhook.kube.workloads import WorkloadKind


def replicas_of(value: dict[str, Any], kind: WorkloadKind, metadata: ObjectMeta) -> int:
    """One if the object does not say, as a DaemonSet without its status does not."""
    # The pods of an owned object are counted with its owner.
    if any(owner.controller for owner in metadata.owner_references or ()):
        return 0
    pods = desired_pods(value, kind)
    return 1 if pods is None else pods
