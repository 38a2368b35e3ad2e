"""Keeps one copy of what a workload's decisions have in common.

Its template and its pods, under a candidate and the live policy, mostly get the same violations,
changes and sizes. A copy for each would double the memory that a large cluster's audit takes.
"""

from typing import TypeVar

from msgspec.structs import replace

from webhook.workloads.decisions import DecisionSummary, Forecast, PodDecisions

T = TypeVar("T")


def compacted(decisions: PodDecisions, earlier: PodDecisions | None) -> PodDecisions:
    """An equal value, built from the parts of `earlier` where it can be."""
    earlier = earlier or decisions
    audited = _summary(decisions.audited, earlier.audited)
    forecast = _forecast(decisions.forecast, audited)
    result = replace(decisions, audited=audited, forecast=forecast)
    result.current = _shared(decisions.current, audited.sizes)
    if decisions.live and decisions.live_forecast:
        result.live = _summary(_summary(decisions.live, earlier.live or audited), audited)
        result.live_forecast = _forecast(decisions.live_forecast, result.live)
    return result


def _summary(summary: DecisionSummary, known: DecisionSummary) -> DecisionSummary:
    if summary == known:
        return known
    return replace(
        summary,
        violations=_shared(summary.violations, known.violations),
        changes=_shared(summary.changes, known.changes),
        requests=known.requests if summary.requests == known.requests else summary.requests,
        sizes=_shared(summary.sizes, known.sizes),
    )


def _forecast(forecast: Forecast, known: DecisionSummary) -> Forecast:
    return replace(forecast, sizes=_shared(forecast.sizes, known.sizes))


def _shared(items: tuple[T, ...], known: tuple[T, ...]) -> tuple[T, ...]:
    if items == known:
        return known
    pairs = zip(items, known, strict=False)
    return (*(old if new == old else new for new, old in pairs), *items[len(known) :])
