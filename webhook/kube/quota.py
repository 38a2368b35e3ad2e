"""ResourceQuotas, as far as they count pods and their resources."""

from typing import Any

from msgspec import Struct

from webhook.kube.decoding import decode_object
from webhook.kube.limit_range import read_amounts_of
from webhook.kube.meta import KubeObject
from webhook.kube.pod import Pod, PodSpec
from webhook.kube.pod_resources import Amounts, PodResources
from webhook.kube.qos import qos_class
from webhook.kube.quantity import Quantity
from webhook.kube.resources import STANDARD, Side, is_huge_pages
from webhook.kube.selector import Operator, Requirement
from webhook.kube.totals import effective_total

_POD_COUNTS = ("pods", "count/pods")
_QOS_SCOPES = ("BestEffort", "NotBestEffort")


class _Scope(Struct, rename="camel", frozen=True):
    scope_name: str
    operator: Operator = "Exists"
    values: list[str] | None = None


class ResourceQuota(Struct, frozen=True, eq=False):
    """Hashed by identity, which makes it cheap in a cache key."""

    name: str
    hard: Amounts
    """Only what pods count against, by the quota's own keys, such as `requests.memory`."""
    used: Amounts
    scopes: tuple[_Scope, ...]

    def covers_spec(self, pod: Pod) -> bool:
        """Whether the pod is in each scope that does not depend on its resources."""
        spec = pod.spec or PodSpec()
        return all(_in_scope(spec, s) for s in self.scopes if s.scope_name not in _QOS_SCOPES)

    def covers_qos(self, pod: PodResources) -> bool:
        other = "NotBestEffort" if qos_class(pod) == "BestEffort" else "BestEffort"
        return all(scope.scope_name != other for scope in self.scopes)

    def usage(self, pod: PodResources) -> Amounts:
        """What one pod that it covers takes of each key in `hard`. Overhead counts."""
        usage = {}
        for key in self.hard:
            counted = counted_resource(key)
            amount = effective_total(pod, *counted) if counted else Quantity.of(1000)
            if amount is not None:
                usage[key] = amount
        return usage


def counted_resource(key: str) -> tuple[str, Side] | None:
    """The resource and side that a quota's key totals, or None if it totals none of a pod's."""
    prefix, _, resource = key.partition(".")
    if key in STANDARD or is_huge_pages(key):
        return key, "request"
    if prefix == "requests" and resource != "storage":
        return resource, "request"
    return (resource, "limit") if prefix == "limits" and resource in STANDARD else None


def _in_scope(spec: PodSpec, scope: _Scope) -> bool:
    if scope.scope_name == "PriorityClass":
        labels = {"class": spec.priority_class_name} if spec.priority_class_name else {}
        return Requirement("class", scope.operator, scope.values or []).matches(labels)
    # We do not read affinities, and the remaining scopes are for other kinds than pods.
    terminates = spec.active_deadline_seconds is not None
    return scope.scope_name == ("Terminating" if terminates else "NotTerminating")


class _ScopeSelector(Struct, rename="camel", frozen=True):
    match_expressions: list[_Scope] | None = None


class _Spec(Struct, rename="camel", frozen=True):
    hard: dict[str, Any] | None = None
    scopes: list[str] | None = None
    scope_selector: _ScopeSelector | None = None


class _Status(Struct, frozen=True):
    used: dict[str, Any] | None = None


class _Written(KubeObject):
    spec: _Spec | None = None
    status: _Status | None = None


def read_quota(value: object) -> ResourceQuota:
    """Read a ResourceQuota, as plain data or `Raw`."""
    written = decode_object(value, _Written, "ResourceQuota")
    spec, status = written.spec or _Spec(), written.status or _Status()
    hard = read_amounts_of("ResourceQuota", spec.hard)
    selected = (spec.scope_selector and spec.scope_selector.match_expressions) or ()
    return ResourceQuota(
        written.name,
        {key: hard[key] for key in hard if key in _POD_COUNTS or counted_resource(key)},
        read_amounts_of("ResourceQuota", status.used),
        (*map(_Scope, spec.scopes or ()), *selected),
    )
