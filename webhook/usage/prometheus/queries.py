"""The PromQL that history is read with, and how a query that is too large is split."""

import json
import re
from string import Template, ascii_lowercase, digits

from msgspec import Struct
from msgspec.structs import replace

from webhook.usage.history import STEP
from webhook.usage.model import HOUR
from webhook.usage.prometheus.client import (
    Prometheus,
    QueryTimeoutError,
    QueryTooLargeError,
    QueryTooLongError,
    Sample,
)

MIN_WINDOW = HOUR
MAX_TIMEOUTS = 4
"""How often the parts of one query are halved for being slow. Each try takes minutes."""

# cAdvisor lists the pod's own cgroup with no container name, and the pause container with none or
# as "POD". Each restart or duplicate scrape is one more series, so they are never summed.
_CONTAINERS = '{container!="",container!="POD",$pods}'
_MEMORY = f"container_memory_working_set_bytes{_CONTAINERS}"
# Without `honor_labels`, a series' own labels are renamed where its target has the same.
_NAMESPACE = "namespace, exported_namespace"
_LABELS = f"{_NAMESPACE}, pod, exported_pod, container, exported_container"
_BY = f"by ({_LABELS})"
_STEPS = f"[$window:{STEP}s]"


def _of_any_container(expression: str, *metrics: str) -> str:
    """kube-state-metrics has other series for init containers, which include sidecars."""
    names = (f"kube_pod_{kind}container_{each}" for each in metrics for kind in ("", "init_"))
    return f"({' or '.join(expression.replace('METRIC', name) for name in names)})"


def _ended_with(reason: str, window: str, *states: str) -> str:
    """In each letter case that a service may give it."""
    series = f'METRIC{{reason=~"{reason}|{reason.lower()}|{reason.upper()}",$pods}}'
    metrics = (f"status_{state}_reason" for state in states)
    return _of_any_container(f"max_over_time({series}[{window}]) > 0", *metrics)


def _oom_killed(window: str) -> str:
    """A container that is never restarted has no last state."""
    return _ended_with("OOMKilled", window, "last_terminated", "terminated")


def _limits(window: str) -> str:
    series = f'max_over_time(METRIC{{resource="memory",$pods}}[{window}])'
    return f"max {_BY} {_of_any_container(series, 'resource_limits')}"


def _restarts(function: str, window: str) -> str:
    series = f"{function}(METRIC{{$pods}}[{window}])"
    return f"max {_BY} {_of_any_container(series, 'status_restarts_total')}"


_CPU = f"container_cpu_usage_seconds_total{_CONTAINERS}"

MEMORY_PEAK = f"max by ({_LABELS}, id, name, cluster) (max_over_time({_MEMORY}[$window]))"
MARK = f"max {_BY} (max_over_time(container_memory_max_usage_bytes{_CONTAINERS}[$window]))"
LAYER_PEAK = f"max {_BY} (max_over_time(container_fs_usage_bytes{_CONTAINERS}[$window]))"
CPU_PERCENTILE = f"quantile_over_time(0.95, (max {_BY} (rate({_CPU}[{STEP}s]))){_STEPS})"
# Each operation inside a subquery costs nearly as much again as reading its samples.
RECORDED_STEPS = (
    f"max by ({_LABELS}, id, name, job, metrics_path) (count_over_time(({_MEMORY} > 0){_STEPS}))"
)
LAST_RECORDED = (
    f"max {_BY} (max_over_time(clamp_max({_MEMORY}, time() / {1 << 32}){_STEPS})) * {1 << 32} > 0"
)
"""Scaled to under a byte, the time is what the clamp leaves of a sound sample."""
_EXIT_137 = _of_any_container(
    "max_over_time(METRIC{$pods}[$window]) == 137", "status_last_terminated_exitcode"
)
_FAILED = _ended_with("Error", "$window", "terminated")
ENDINGS = f"group by ({_LABELS}, reason) ({_oom_killed('$window')} or {_FAILED} or {_EXIT_137})"
"""Exit code 137 comes with no reason. Only a container that was restarted has a recorded code."""
MEMORY_LIMITS = _limits("$window")
RESTARTS = _restarts("max_over_time", "$window")

# These are asked only about the few pods that they concern.
RSS_PEAK = f"max {_BY} (max_over_time(container_memory_rss{_CONTAINERS}[$window]))"
CPU_OF_RUN = f"max {_BY} (deriv({_CPU}[$window]) and count_over_time({_CPU}[$window]) >= 4)"
"""`rate` spreads a run that is shorter than its window over all of that window. A run with too few
samples gives no result: it may have been seen only as it started, so its time does not count."""
UNSOUND_STEPS = f"max {_BY} (count_over_time(({_MEMORY} unless {_MEMORY} > 0){_STEPS}))"
_KILLED = f"group {_BY} {_oom_killed(f'{STEP}s')}"
FIRST_KILL = f"min_over_time(({_KILLED} * time()){_STEPS})"
LAST_KILL = (
    f"max_over_time((({_KILLED} and {_restarts('delta', f'{2 * STEP}s')} > 0) * time()){_STEPS})"
)
"""The reason stays until the next restart, so only a restart shows that it was killed again."""
# Prometheus 2.42 loses labels from one step to the next with `count_values by`.
LIMITS_SINCE = (
    f'min_over_time((count_values without () ("limit", {_limits(f"{STEP}s")}) * time()){_STEPS})'
)


def _owners(kind: str, label: str) -> tuple[str, str]:
    matchers = f'owner_is_controller!="false",{"$pods" if kind == "Pod" else "$namespaces"}'
    return label, (
        f"group by ({_NAMESPACE}, {label}, exported_{label}, owner_kind, owner_name) "
        f"(last_over_time(kube_{kind.lower()}_owner{{{matchers}}}[$window]))"
    )


OWNERS = {
    kind: _owners(kind, "job_name" if kind == "Job" else kind.lower())
    for kind in ("Pod", "ReplicaSet", "Job", "ReplicationController")
}
"""For each kind, the label that holds the object's name, and the query for its owners."""
ALL = (
    *(CPU_PERCENTILE, RECORDED_STEPS, LAST_RECORDED, MEMORY_LIMITS, RESTARTS, LAYER_PEAK),
    *(MARK, ENDINGS),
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
        """Once for each way in which the labels may be named."""
        chosen = "".join(f"{name}={_string(value)}," for name, value in self.labels)
        namespaces = f"namespace=~{_string('|'.join(map(escape, self.namespaces)))}"
        pods = f"pod=~{_string('|'.join(self.pods))}"
        return " or ".join(
            Template(f"({query})").substitute(
                namespaces=chosen + each, pods=chosen + each + by_pod, window=f"{self.window}s"
            )
            for each in (f'{namespaces},exported_namespace=""', f"exported_{namespaces}")
            for by_pod in ((f',{pods},exported_pod=""', f",exported_{pods}") if self.pods else [""])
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
        return self.halves_in_time()

    def halves_in_time(self) -> tuple["QueryRange", ...]:
        return self.split(self.window // (2 * STEP) * STEP) if self.window >= 2 * MIN_WINDOW else ()

    def split(self, later: int) -> tuple["QueryRange", "QueryRange"]:
        """Its last seconds, and the time before."""
        earlier = replace(self, end=self.end - later, window=self.window - later)
        return replace(self, window=later), earlier


def run_query(
    prometheus: Prometheus, query: str, covered: QueryRange, timeouts: int = 0
) -> list[Sample]:
    """If it had to be split by time, a series comes once for each part."""
    halves = covered.halves_in_time() if covered.window >= prometheus.refused_window else ()
    try:
        if not halves:
            samples = prometheus.query(covered.fill(query), covered.end)
            return [_with_own_labels(each) for each in samples if 0 <= each.amount < 1 << 63]
    except QueryTooLongError:
        prometheus.refused_window = min(covered.window, prometheus.refused_window)
        if not (halves := covered.halves_in_time()):
            raise
    except QueryTooLargeError as error:
        timeouts += isinstance(error, QueryTimeoutError)
        if timeouts > MAX_TIMEOUTS or not (halves := covered.halves(query)):
            raise
    return [sample for half in halves for sample in run_query(prometheus, query, half, timeouts)]


def _with_own_labels(sample: Sample) -> Sample:
    """Azure may change the letter case of values, and Kubernetes' names are all in lower case."""
    labels = {name: v if name == "cluster" else v.lower() for name, v in sample.metric.items()}
    exported = {n.removeprefix("exported_"): v for n, v in labels.items() if "exported_" in n}
    sample.metric = labels | exported
    return sample


def escape(name: str) -> str:
    """A pattern that matches only this name."""
    return re.escape(name).replace(r"\-", "-")


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
