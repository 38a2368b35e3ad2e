from collections.abc import Iterator
from math import inf

from webhook.engine.findings import POD_LEVEL, Violation
from webhook.engine.rules.rule import ResourceValues, Rule, RuleInput
from webhook.kube.quota import ResourceQuota, counted_resource
from webhook.kube.resources import COMPUTE
from webhook.text import printable


def check(pod: RuleInput) -> Iterator[Violation]:
    for quota in pod.quotas:
        if quota.covers_qos(pod.resources):
            source = f"ResourceQuota {printable(quota.name)}"
            yield from _missing_values(pod, quota, source)
            yield from _too_large(pod, quota, source)


def _missing_values(pod: RuleInput, quota: ResourceQuota, source: str) -> Iterator[Violation]:
    """A quota on CPU or memory makes each container set it, unless the pod level sets any."""
    if any(map(pod.resources.sets_at_pod_level, COMPUTE)):
        return
    for resource, side in dict.fromkeys(filter(None, map(counted_resource, quota.hard))):
        for index, container in enumerate(pod.resources.containers if resource in COMPUTE else ()):
            if resource not in container.on(side) and not container.is_invalid(resource):
                problem = f"{side} is not set, so {source} refuses the pod"
                remedy = f"set resources.{side}s.{resource}"
                values = ResourceValues(index, container, resource)
                yield values.violation("quota", side, problem, remedy, inf, "invalid")


def _too_large(pod: RuleInput, quota: ResourceQuota, source: str) -> Iterator[Violation]:
    for key, amount in quota.usage(pod.resources).items():
        if amount <= (hard := quota.hard[key]):
            continue
        if counted := counted_resource(key):
            resource, side = counted
            problem = f"{side} {amount} is above all that {source} allows, which is {hard}"
            remedy = "lower it, or raise the quota"
            values = ResourceValues(POD_LEVEL, None, resource)
            yield values.violation("quota", side, problem, remedy, amount - hard, "invalid")
        else:
            problem, remedy = f"{source} allows no pods", "raise the quota"
            yield Violation(
                "quota", POD_LEVEL, "pod", ("spec",), problem, remedy, severity="invalid"
            )


RULE = Rule(
    "quota",
    check,
    broken_when="A ResourceQuota would refuse every such pod, our defaults included: it needs a "
    "value that is missing, or one pod is more than it allows in all. Only quotas in the input, "
    "or from `check --cluster`, are known.",
    why="Kubernetes checks only pods against a quota, so a Deployment that breaks one is "
    "accepted and then never runs.",
    beside="""\
apiVersion: v1
kind: ResourceQuota
metadata: {name: team}
spec:
  hard: {limits.cpu: 4}
""",
    broken="""\
containers:
  - name: app
""",
    corrected="""\
containers:
  - name: app
    resources:
      limits: {cpu: 1}
""",
)
