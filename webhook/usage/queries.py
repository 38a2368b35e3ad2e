"""The PromQL that history is read with, and how a query that is too large is split."""

import json
import math
import re
from collections.abc import Iterator
from string import Template, ascii_lowercase, digits

from msgspec import Struct
from msgspec.structs import replace

from webhook.usage.model import HOUR, MINUTE
from webhook.usage.prometheus import Prometheus, QueryTooLargeError, Sample

STEP = 5 * MINUTE
"""As long as Prometheus looks back for a sample, so that no pod falls between two steps."""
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


def owners_query(metric: str, name_label: str) -> str:
    scope = "$pods" if name_label == "pod" else "$namespaces"
    return (
        f"group by (namespace, {name_label}, owner_kind, owner_name) "
        f'(last_over_time({metric}{{owner_is_controller!="false",{scope}}}[$window]))'
    )


class Scope(Struct, frozen=True):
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

    def halves(self, query: str) -> tuple["Scope", ...]:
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


def run_query(prometheus: Prometheus, query: str, scope: Scope) -> Iterator[Sample]:
    """If it had to be split by time, a series comes once for each part."""
    try:
        samples = prometheus.query(scope.fill(query), scope.end)
    except QueryTooLargeError:
        if not (halves := scope.halves(query)):
            raise
        samples = [sample for half in halves for sample in run_query(prometheus, query, half)]
    return (sample for sample in samples if math.isfinite(sample.amount))


def escape(name: str) -> str:
    """A pattern that matches only this name."""
    return re.escape(name).replace(r"\-", "-")


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
