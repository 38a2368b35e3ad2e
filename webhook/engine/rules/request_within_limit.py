from collections.abc import Iterator

from webhook.engine.findings import Violation
from webhook.engine.rules.rule import ResourceValues, Rule, RuleInput
from webhook.kube.pod_resources import PodResources, ResourceRequirements
from webhook.kube.resources import STANDARD, can_overcommit
from webhook.kube.totals import containers_total


def check(pod: RuleInput) -> Iterator[Violation]:
    for values in pod.values:
        request, limit, owner = values.request, values.limit, values.owner
        if owner is not None and owner.role == "pod":
            yield from _within_pod_level(pod.resources, owner, values)
        if request == limit or request is None or owner is None:
            continue
        if limit is not None and request > limit and values.resource in owner.limits:
            if limit:
                remedy = f"lower the request to {limit}, or raise the limit to {request}"
            elif values.constraints.needs_limit:
                remedy = f"raise the limit to {request}"
            else:
                remedy = "remove the limit"
            problem, excess = f"request {request} is above its limit {limit}", request - limit
            yield values.violation(
                "request-within-limit", "request", problem, remedy, excess, "invalid"
            )
        elif values.resource not in STANDARD and not can_overcommit(values.resource):
            problem = f"request {request} must equal its limit, which is {limit or 'not set'}"
            remedy = f"set both to {limit or request}"
            yield values.violation("request-equals-limit", None, problem, remedy, 0, "invalid")


def _within_pod_level(
    pod: PodResources, pod_level: ResourceRequirements, values: ResourceValues
) -> Iterator[Violation]:
    needed = containers_total(pod.containers, values.resource, "request")
    if needed is not None and values.request is not None and needed > values.request:
        problem = f"request {values.request} is below the containers' total of {needed}"
        remedy, excess = f"raise it to {needed}, or lower theirs", needed - values.request
        yield values.violation("request-within-limit", None, problem, remedy, excess, "invalid")
    limit = pod_level.limits.get(values.resource)
    # The API server compares only the app containers' limits with the pod's.
    own = [
        c.limits[values.resource]
        for c in pod.containers
        if c.role == "app" and values.resource in c.limits
    ]
    if limit is not None and own and max(own) > limit:
        problem = f"limit {limit} is below one container's limit of {max(own)}"
        remedy, excess = f"raise it to {max(own)}, or lower the container's", max(own) - limit
        yield values.violation("request-within-limit", "limit", problem, remedy, excess, "invalid")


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
