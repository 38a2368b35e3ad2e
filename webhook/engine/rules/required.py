from collections.abc import Iterator
from math import inf

from webhook.engine.findings import POD_LEVEL, Violation
from webhook.engine.rules.maximum import request_exceeds_max_limit
from webhook.engine.rules.rule import ResourceValues, Rule, RuleInput, zero_limit
from webhook.kube.resources import STANDARD, STORAGE, Side


def check(pod: RuleInput) -> Iterator[Violation]:
    for values in pod.values:
        if values.request is None and values.constraints.request.presence == "required":
            yield _missing(values, "request")
        if not values.limit and values.constraints.limit.presence == "required":
            if values.limit is None:
                violation = _missing(values, "limit")
                violation.implied_by = "maximum" if request_exceeds_max_limit(values) else None
                yield violation
            elif values.resource in STANDARD:
                problem, remedy = zero_limit(values.resource), "set it to the most that may be used"
                yield values.violation("required", "limit", problem, remedy, inf)
    if uncapped := pod.uncapped_container:
        problem = f"no default {STORAGE} limit is set, as it would cap {uncapped.subject} too"
        remedy = "give that one a limit of its own"
        yield Violation(
            "required", POD_LEVEL, "pod", uncapped.path, problem, remedy,
            resource=STORAGE, severity="advice",
        )  # fmt: skip


def _missing(values: ResourceValues, side: Side) -> Violation:
    remedy = f"set resources.{side}s.{values.resource}"
    return values.violation("required", side, f"{side} is not set", remedy, inf)


RULE = Rule(
    "required",
    check,
    broken_when="A value with `presence: required` is missing and no default fills it, or a "
    "required limit is 0.",
    why="Without a request, the scheduler packs a container onto a full node. Without a limit, "
    "one container can use up the node's memory or disk and have its neighbours evicted. A CPU or "
    "memory limit of 0 is no limit, and a storage limit of 0 evicts the pod at its first write.",
    broken="""\
containers:
  - name: app
    resources:
      limits: {ephemeral-storage: 0}
""",
    corrected="""\
containers:
  - name: app
    resources:
      limits: {ephemeral-storage: 2Gi}
""",
)
