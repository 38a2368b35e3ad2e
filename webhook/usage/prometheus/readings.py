"""What the series say of each container. A few get further queries, which the first call for."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import reduce
from operator import or_

from msgspec.structs import replace

from webhook.usage.history import RECENT, STEP
from webhook.usage.model import DAY, is_near
from webhook.usage.prometheus import queries as q
from webhook.usage.prometheus.client import Sample
from webhook.usage.sources import ContainerReading, PodReading

MAX_NAMED_PODS = 500

Question = tuple[str, q.QueryRange]
Results = dict[str, list[Sample]]
"""By query."""
_Key = tuple[str, str, str]
"""Namespace, pod and container."""
_Readings = dict[_Key, ContainerReading]
_EARLIER = "earlier"


def read_pods(
    ask: Callable[[Mapping[str, Question]], Results], covered: q.QueryRange
) -> tuple[dict[tuple[str, str], PodReading], Results]:
    """The pods are by namespace and name."""
    # Reading the peak in two parts costs no more, and shows whether use is rising.
    parts = covered.split(RECENT) if covered.window > RECENT else (covered,)
    peaks = zip((q.MEMORY_PEAK, _EARLIER), ((q.MEMORY_PEAK, each) for each in parts), strict=False)
    results = ask({query: (query, covered) for query in q.ALL} | dict(peaks))
    results[q.MEMORY_PEAK] += results[_EARLIER]
    readings = _readings(results, covered)

    killed = _ended(results, "oomkilled")
    near = [k for k, r in readings.items() if r.limit is None or is_near(r.memory or 0, r.limit)]
    brief = [key for key, each in readings.items() if each.seconds <= 3 * STEP]
    short = [key for key, each in readings.items() if each.seconds < DAY]
    about: dict[str, Iterable[_Key]] = {
        q.RSS_PEAK: near,
        q.CPU_OF_RUN: brief,
        q.UNSOUND_STEPS: short,
    }
    about |= dict.fromkeys((q.FIRST_KILL, q.LAST_KILL, q.LIMITS_SINCE), killed)
    further = ask({query: (query, _only(keys, covered)) for query, keys in about.items() if keys})
    rss, cpu = _highest(further[q.RSS_PEAK]), _highest(further[q.CPU_OF_RUN])
    unsound = _seconds(further[q.UNSOUND_STEPS])
    for key in brief - cpu.keys():
        readings[key].started = readings[key].time
    for key in rss.keys() & near:
        readings[key].unreclaimable = math.ceil(rss[key])
    for key in cpu.keys() & brief:
        readings[key].millicores = max(_millicores(cpu[key]), readings[key].millicores or 0)
    _add_kills({key: readings[key] for key in killed}, further, covered.end)

    pods: dict[tuple[str, str], PodReading] = {}
    for (namespace, name, container), reading in readings.items():
        reading.unsound_seconds = unsound[namespace, name, container]
        pod = pods.setdefault((namespace, name), PodReading(namespace, name, time=covered.end))
        pod.containers[container] = reading
    return pods, results


def _readings(results: Results, covered: q.QueryRange) -> _Readings:
    cpu, layers = _highest(results[q.CPU_PERCENTILE]), _highest(results[q.LAYER_PEAK])
    ends, seconds = _highest(results[q.LAST_RECORDED]), _seconds(results[q.RECORDED_STEPS])
    limits, restarts = _highest(results[q.MEMORY_LIMITS]), _highest(results[q.RESTARTS])
    earlier, marks = _highest(results[_EARLIER]), _highest(results[q.MARK])
    ended, failed = _highest(results[q.ENDINGS]), _ended(results, "error")
    unexplained = _ended(results, "") - _ended(results, "oomkilled")
    # No series means no limit only if kube-state-metrics saw the pod, and its limits are kept.
    seen = {_key(each)[:2] for each in results[q.OWNERS["Pod"][1]] if limits}
    # Each start of a container has a cgroup of its own.
    cgroups = {
        (_key(s), s.metric.get("id") or s.metric.get("name")) for s in results[q.MEMORY_PEAK]
    }
    starts = Counter(key for key, cgroup in cgroups if cgroup)
    # For one step, the series of a start overlaps that of the one before.
    seconds -= Counter({key: (number - 1) * STEP for key, number in starts.items()})
    # A container may have been killed before it was ever scraped.
    peaks = dict.fromkeys(ended, 0.0) | _highest(results[q.MEMORY_PEAK])
    return {
        key: ContainerReading(
            _millicores(cpu[key]) if key in cpu else None,
            math.ceil(peak),
            math.ceil(layers[key]) if key in layers else None,
            started=ends.get(key, covered.end) - min(seconds[key], covered.window),
            time=ends.get(key, covered.end),
            mark=int(marks.get(key, 0)) or None,
            limit=int(limits.get(key, 0)) if key in limits or key[:2] in seen else None,
            earlier_memory=math.ceil(earlier.get(key, 0)),
            restarts=int(restarts.get(key, max(starts[key] - 1, 0))),
            has_failed=key in failed,
            had_exit_137=key in unexplained,
        )
        for key, peak in peaks.items()
        if peak or key in ended
    }


def _ended(results: Results, reason: str) -> set[_Key]:
    return {_key(each) for each in results[q.ENDINGS] if each.metric.get("reason", "") == reason}


def _add_kills(killed: _Readings, results: Results, now: int) -> None:
    """The latest of each container, with the limit that it had just before."""
    first = {_key(s): s.amount for s in sorted(results[q.FIRST_KILL], key=lambda s: -s.amount)}
    last = _highest(results[q.LAST_KILL])
    limits: defaultdict[_Key, dict[int, float]] = defaultdict(dict)
    for sample in sorted(results[q.LIMITS_SINCE], key=lambda each: each.amount):
        with suppress(KeyError, ValueError, OverflowError):
            limits[_key(sample)].setdefault(int(float(sample.metric["limit"])), sample.amount)
    for key, reading in killed.items():
        time = last.get(key) or first.get(key, now)
        # A kill shows up to two steps late, and may itself have been the reason for a resize.
        before = [limit for limit, since in limits[key].items() if since < time - 2 * STEP]
        reading.killed_at = before[-1] if before else next(iter(limits[key]), reading.limit or 0)
        reading.kill_time = int(time)


def _only(keys: Iterable[_Key], covered: q.QueryRange) -> q.QueryRange:
    pods = sorted({q.escape(pod) for _, pod, _ in keys})
    return replace(covered, pods=tuple(pods)) if len(pods) <= MAX_NAMED_PODS else covered


def _millicores(cores: float) -> int:
    return math.ceil(round(cores * 1000, 3))


def _key(sample: Sample) -> _Key:
    labels = sample.metric
    return labels.get("namespace", ""), labels.get("pod", ""), labels.get("container", "")


def _highest(samples: Iterable[Sample]) -> dict[_Key, float]:
    return {_key(each): each.amount for each in sorted(samples, key=lambda each: each.amount)}


def _seconds(samples: Iterable[Sample]) -> Counter[_Key]:
    """The starts of a container add up. Several scrapes of it do not."""
    by_scrape: defaultdict[object, Counter[_Key]] = defaultdict(Counter)
    for sample in samples:
        scrape = sample.metric.get("job"), sample.metric.get("metrics_path")
        by_scrape[scrape][_key(sample)] += int(sample.amount) * STEP
    return reduce(or_, by_scrape.values(), Counter())
