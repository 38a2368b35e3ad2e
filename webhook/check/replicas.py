"""How many pods a workload runs at once."""

from typing import Any

from webhook.check.typos import value_at
from webhook.kube.meta import ObjectMeta
from webhook.kube.workloads import WorkloadKind


def replicas_of(value: dict[str, Any], kind: WorkloadKind, metadata: ObjectMeta) -> int:
    """One if the object does not say, as a DaemonSet does not."""
    # The pods of an owned object are counted with its owner.
    is_owned = any(owner.controller for owner in metadata.owner_references or ())
    if is_owned or kind.kind == "PodTemplate" or value_at(value, ("spec", "suspend")) is True:
        return 0

    def count(key: str, default: int) -> int:
        written = value_at(value, (*kind.template_path[:-1], key))
        return written if type(written) is int and 0 <= written < 2**31 else default

    at_once = count("replicas", count("parallelism", 1))
    return min(at_once, count("completions", at_once))
