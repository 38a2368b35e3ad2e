"""The Namespaces, LimitRanges, ResourceQuotas and RuntimeClasses in the input."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from webhook.kube.decoding import decode_object
from webhook.kube.limit_range import read_amounts_of, read_limit_range
from webhook.kube.meta import ObjectMeta
from webhook.kube.namespace import Namespace
from webhook.kube.node import RuntimeClass
from webhook.kube.quota import read_quota
from webhook.manifests.objects import Object

CLUSTER_SCOPED_KINDS = (("", "Namespace"), ("node.k8s.io", "RuntimeClass"))
KINDS = (*CLUSTER_SCOPED_KINDS, ("", "LimitRange"), ("", "ResourceQuota"))

Setting = tuple[str, str, Mapping[str, Any]]
"""A kind, the namespace that it describes if only one, and its labels or its value by its name."""


def read(found: Object, metadata: ObjectMeta, name: str, namespace: str) -> Setting:
    if found.kind == "Namespace":
        labels = {key: value or "" for key, value in (metadata.labels or {}).items()}
        return found.kind, name, labels
    if found.kind == "RuntimeClass":
        overhead = decode_object(found.value, RuntimeClass, found.kind).overhead
        amounts = read_amounts_of(found.kind, overhead.pod_fixed if overhead else None)
        return found.kind, "", {name: {key: str(amount) for key, amount in amounts.items()}}
    read_one = read_quota if found.kind == "ResourceQuota" else read_limit_range
    return found.kind, namespace, {name: read_one(found.value)}


class NamespaceSettings:
    def __init__(self) -> None:
        self._entries: dict[tuple[str, str], dict[str, Any]] = {}

    def add(self, kind: str, namespace: str, entries: Mapping[str, Any]) -> None:
        self._entries.setdefault((kind, namespace), {}).update(entries)

    def applied_over(self, name: str, base: Namespace) -> Namespace:
        limit_ranges = {each.name: each for each in base.limit_ranges}
        quotas = {each.name: each for each in base.quotas}
        for key, quota in self._entries.get(("ResourceQuota", name), {}).items():
            # A file's own status may already count the workloads beside it.
            quotas[key] = replace(quota, used=quotas[key].used if key in quotas else {})
        overheads = self._entries.get(("RuntimeClass", ""), {})
        namespace = Namespace.named(
            name,
            {**base.labels, **self._entries.get(("Namespace", name), {})},
            (limit_ranges | self._entries.get(("LimitRange", name), {})).values(),
            baseline=base.baseline,
            excluded=base.excluded,
            quotas=quotas.values(),
            runtime_overheads={**base.runtime_overheads, **overheads},
            fail_open=base.fail_open,
        )
        return replace(namespace, learned=base.learned)
