"""The Namespaces, LimitRanges, ResourceQuotas and RuntimeClasses in the input."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from webhook.check import typos
from webhook.kube.decoding import decode_object
from webhook.kube.limit_range import LimitRange, read_amounts_of, read_limit_range
from webhook.kube.meta import ObjectMeta
from webhook.kube.namespace import Namespace
from webhook.kube.node import RuntimeClass
from webhook.kube.quota import ResourceQuota, read_quota
from webhook.manifests.objects import Object
from webhook.text import FieldError

CLUSTER_SCOPED_KINDS = (("", "Namespace"), ("node.k8s.io", "RuntimeClass"))
KINDS = (*CLUSTER_SCOPED_KINDS, ("", "LimitRange"), ("", "ResourceQuota"))


class NamespaceSettings:
    def __init__(self) -> None:
        self._labels: dict[str, dict[str, str]] = {}
        self._limit_ranges: dict[str, dict[str, LimitRange]] = {}
        self._quotas: dict[str, dict[str, ResourceQuota]] = {}
        self._overheads: dict[str, Mapping[str, str]] = {}

    def add(
        self, found: Object, metadata: ObjectMeta, name: str, namespace: str
    ) -> Iterable[FieldError]:
        if found.kind == "Namespace":
            labels = {key: value or "" for key, value in (metadata.labels or {}).items()}
            self._labels.setdefault(name, {}).update(labels)
        elif found.kind == "RuntimeClass":
            overhead = decode_object(found.value, RuntimeClass, found.kind).overhead
            amounts = read_amounts_of(found.kind, overhead.pod_fixed if overhead else None)
            self._overheads[name] = {key: str(amount) for key, amount in amounts.items()}
        elif found.kind == "ResourceQuota":
            self._quotas.setdefault(namespace, {})[name] = read_quota(found.value)
        else:
            self._limit_ranges.setdefault(namespace, {})[name] = read_limit_range(found.value)
            return typos.in_limit_range(found.value)
        return ()

    def applied_over(self, name: str, base: Namespace) -> Namespace:
        limit_ranges = {each.name: each for each in base.limit_ranges}
        quotas = {each.name: each for each in base.quotas}
        for key, quota in self._quotas.get(name, {}).items():
            # A file's own status may already count the workloads beside it.
            quotas[key] = replace(quota, used=quotas[key].used if key in quotas else {})
        namespace = Namespace.named(
            name,
            {**base.labels, **self._labels.get(name, {})},
            (limit_ranges | self._limit_ranges.get(name, {})).values(),
            baseline=base.baseline,
            excluded=base.excluded,
            quotas=quotas.values(),
            runtime_overheads={**base.runtime_overheads, **self._overheads},
            fail_open=base.fail_open,
        )
        return replace(namespace, learned=base.learned)
