from collections.abc import Iterator

from webhook.engine.findings import Violation
from webhook.engine.rules.rule import Case, Rule, Slot
from webhook.kube.resources import STANDARD, can_overcommit
from webhook.kube.sizes import SizedPod, Sizes
from webhook.kube.totals import containers_total


def check(case: Case) -> Iterator[Violation]:
    for slot in case.slots:
        request, limit, sizes = slot.request, slot.limit, slot.sizes
        if sizes is not None and sizes.role == "pod":
            yield from _within_budget(case.draft.pod, sizes, slot)
        if sizes is None or request is None:
            continue
        if limit is not None and request > limit and slot.resource in sizes.limits:
            if limit:
                remedy = f"lower the request to {limit}, or raise the limit to {request}"
            elif slot.wants.needs_limit:
                remedy = f"raise the limit to {request}"
            else:
                remedy = "remove the limit"
            problem, gap = f"request {request} is above its limit {limit}", request - limit
            yield slot.breaks("request-within-limit", "request", problem, remedy, gap, "invalid")
        elif (
            slot.resource not in STANDARD and request != limit and not can_overcommit(slot.resource)
        ):
            problem = f"request {request} must equal its limit, which is {limit or 'not set'}"
            remedy = f"set both to {limit or request}"
            yield slot.breaks("request-equals-limit", None, problem, remedy, 0, "invalid")


def _within_budget(pod: SizedPod, budget: Sizes, slot: Slot) -> Iterator[Violation]:
    needed = containers_total(pod.containers, slot.resource, "request")
    if needed is not None and slot.request is not None and needed > slot.request:
        problem = f"request {slot.request} is below the containers' total of {needed}"
        remedy, gap = f"raise it to {needed}, or lower theirs", needed - slot.request
        yield slot.breaks("request-within-limit", None, problem, remedy, gap, "invalid")
    limit = budget.limits.get(slot.resource)
    # The API server compares only the app containers' limits with the pod's.
    own = [
        c.limits[slot.resource]
        for c in pod.containers
        if c.role == "app" and slot.resource in c.limits
    ]
    if limit is not None and own and max(own) > limit:
        problem = f"limit {limit} is below one container's limit of {max(own)}"
        remedy, gap = f"raise it to {max(own)}, or lower the container's", max(own) - limit
        yield slot.breaks("request-within-limit", "limit", problem, remedy, gap, "invalid")


RULE = Rule(
    "request-within-limit",
    check,
    broken_when="A request is above its limit, or the containers need more than the pod-level "
    "`spec.resources` gives them.",
    why="The request is what the node sets aside and the limit is the most that may be used, so "
    "Kubernetes refuses such a pod. When the limit comes from a LimitRange, it accepts the "
    "Deployment and then refuses every pod.",
    broken="""\
containers:
  - name: app
    resources:
      requests: {cpu: 2}
      limits: {cpu: 900m}
""",
    corrected="""\
containers:
  - name: app
    resources:
      requests: {cpu: 900m}
      limits: {cpu: 2}
""",
)
