"""The PromQL that history is read with, and how a query that is too large is split."""

import json
import math
import re
from string import Template, ascii_lowercase, digits

from msgspec import Struct
from msgspec.structs import replace

from webhook.usage.history import STEP
from webhook.usage.model import HOUR
from webhook.usage.prometheus.client import Prometheus, QueryTooLargeError, Sample

MIN_WINDOW = HOUR

# cAdvisor lists the pod's own cgroup with no container name, and the pause container with none or
# as "POD". Each restart or duplicate scrape is one more series, so they are never summed.
_CONTAINERS = '{container!="",container!="POD",$pods}'
_MEMORY = f"container_memory_working_set_bytes{_CONTAINERS}"
_BY = "by (namespace, pod, container)"

MEMORY_PEAK = f"max by (namespace, pod, container, cluster) (max_over_time({_MEMORY}[$window]))"
LAYER_PEAK = f"max {_BY} (max_over_time(container_fs_usage_bytes{_CONTAINERS}[$window]))"
CPU_PERCENTILE = (
    f"quantile_over_time(0.95, (max {_BY} "
    f"(rate(container_cpu_usage_seconds_total{_CONTAINERS}[{STEP}s])))[$window:{STEP}s])"
)
RECORDED_STEPS = f"count_over_time((group {_BY} ({_MEMORY}))[$window:{STEP}s])"
LAST_RECORDED = f"max_over_time((group {_BY} ({_MEMORY}) * time())[$window:{STEP}s])"
OOM_KILLS = (
    f"max {_BY} (max_over_time("
    'kube_pod_container_status_last_terminated_reason{reason="OOMKilled",$pods}[$window])) > 0'
)
MEMORY_LIMITS = (
    f"max {_BY} (max_over_time("
    'kube_pod_container_resource_limits{resource="memory",$pods}[$window]))'
)


def _owners(kind: str, label: str) -> tuple[str, str]:
    matchers = f'owner_is_controller!="false",{"$pods" if kind == "Pod" else "$namespaces"}'
    return label, (
        f"group by (namespace, {label}, owner_kind, owner_name) "
        f"(last_over_time(kube_{kind.lower()}_owner{{{matchers}}}[$window]))"
    )


OWNERS = {
    kind: _owners(kind, "job_name" if kind == "Job" else kind.lower())
    for kind in ("Pod", "ReplicaSet", "Job", "ReplicationController")
}
"""For each kind, the label that holds the object's name, and the query for its owners."""
ALL = (
    *(CPU_PERCENTILE, MEMORY_PEAK, RECORDED_STEPS, LAST_RECORDED, LAYER_PEAK, OOM_KILLS),
    *(query for _, query in OWNERS.values()),
)


class QueryRange(Struct, frozen=True):
    """The series and the time that a query covers."""

    labels: tuple[tuple[str, str], ...]
    namespaces: tuple[str, ...]
    end: int
    window: int
    pods: tuple[str, ...] = ()
    """Patterns for the names of pods. With none, it covers all."""

    def fill(self, query: str) -> str:
        matchers = [f"{name}={_string(value)}" for name, value in self.labels]
        matchers.append(f"namespace=~{_string('|'.join(map(escape, self.namespaces)))}")
        pods = [f"pod=~{_string('|'.join(self.pods))}"] if self.pods else []
        return Template(query).substitute(
            namespaces=",".join(matchers), pods=",".join(matchers + pods), window=f"{self.window}s"
        )

    def halves(self, query: str) -> tuple["QueryRange", ...]:
        """By namespace, then by pod, and by time last: only that makes a percentile less exact."""
        if middle := len(self.namespaces) // 2:
            parts = self.namespaces[:middle], self.namespaces[middle:]
            return tuple(replace(self, namespaces=part) for part in parts)
        # A pod's name ends in a letter or a digit.
        pods = self.pods or tuple(f".*{last}" for last in digits + ascii_lowercase)
        if "$pods" in query and (middle := len(pods) // 2):
            return replace(self, pods=pods[:middle]), replace(self, pods=pods[middle:])
        if self.window < 2 * MIN_WINDOW:
            return ()
        later = self.window // (2 * STEP) * STEP
        earlier = replace(self, end=self.end - later, window=self.window - later)
        return replace(self, window=later), earlier


def run_query(prometheus: Prometheus, query: str, covered: QueryRange) -> list[Sample]:
    """If it had to be split by time, a series comes once for each part."""
    try:
        samples = prometheus.query(covered.fill(query), covered.end)
    except QueryTooLargeError:
        if not (halves := covered.halves(query)):
            raise
        samples = [sample for half in halves for sample in run_query(prometheus, query, half)]
    return [sample for sample in samples if math.isfinite(sample.amount)]


def escape(name: str) -> str:
    """A pattern that matches only this name."""
    return re.escape(name).replace(r"\-", "-")


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
