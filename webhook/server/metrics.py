"""The server's Prometheus metrics. No label takes a value that a request can choose."""

from collections.abc import Iterator
from functools import lru_cache

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from webhook import __version__
from webhook.admission.response import AdmissionResponse, ReviewOutcome
from webhook.engine.context import Webhook
from webhook.errors import ClusterError
from webhook.server.provider import Provider

disable_created_metrics()  # type: ignore[no-untyped-call]

DECISIONS = Counter(
    "plimsoll_decisions", "Reviews responded to.", ["webhook", "outcome", "dry_run"]
)
VIOLATIONS = Counter(
    "plimsoll_violations", "Reviews in which a rule was broken.", ["rule", "effect", "dry_run"]
)
LATENCY = Histogram(
    "plimsoll_review_duration_seconds",
    "Time taken to respond to a review.",
    ["webhook"],
    buckets=(0.00025, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10),
)
REJECTED = Counter(
    "plimsoll_requests_turned_away", "Requests and connections that got no decision.", ["cause"]
)
CERTIFICATE_EXPIRY = Gauge(
    "plimsoll_serving_certificate_expiry_timestamp_seconds", "When the served certificate expires."
)
POLICY_FILE_ERRORS = Counter(
    "plimsoll_policy_file_errors", "Changes to the policy file that were refused."
)
LOG_LINES_DROPPED = Counter(
    "plimsoll_log_lines_dropped", "Log lines dropped because standard error was not being read."
)


def record(webhook: Webhook, response: AdmissionResponse, dry_run: bool, seconds: float) -> None:
    latency, counters = _series(webhook, response.outcome, response.rules, dry_run)
    latency.observe(seconds)
    for counter in counters:
        counter.inc()


@lru_cache(maxsize=1024)
def _series(
    webhook: Webhook, outcome: ReviewOutcome, rules: tuple[tuple[str, str], ...], dry_run: bool
) -> tuple[Histogram, list[Counter]]:
    """Looking a series up by its labels costs several times as much as updating it."""
    flag = str(dry_run).lower()
    violations = [VIOLATIONS.labels(rule, effect, flag) for rule, effect in rules]
    return LATENCY.labels(webhook), [DECISIONS.labels(webhook, outcome, flag), *violations]


class PolicyInfo(Collector):
    def __init__(self, provider: Provider) -> None:
        self._provider = provider

    def collect(self) -> Iterator[GaugeMetricFamily]:
        labels = ["digest", "preset", "mode", "version"]
        family = GaugeMetricFamily("plimsoll_policy_info", "The current policy.", labels=labels)
        try:
            policy = self._provider.policy
        except ClusterError:
            return
        mode = policy.base.get("mode", "enforce")
        family.add_metric([policy.digest, policy.preset, mode, __version__], 1)
        yield family
