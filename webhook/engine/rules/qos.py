from collections.abc import Iterator
from typing import get_args

from webhook.engine.findings import POD_LEVEL, Violation
from webhook.engine.rules.rule import Rule, RuleInput
from webhook.kube.qos import Qos, qos_class
from webhook.text import listed

_HOW = {
    "Guaranteed": "give every container cpu and memory limits equal to its requests",
    "Burstable": "set a cpu or memory request, with at least one below its limit",
    "BestEffort": "remove every cpu and memory request and limit",
}


def check(pod: RuleInput) -> Iterator[Violation]:
    allowed = pod.policy.qos
    if allowed and (found := qos_class(pod.resources)) not in allowed:
        problem = f"QoS class is {found}, but must be {listed(allowed, 'or')}"
        remedy = _HOW["Burstable" if "Burstable" in allowed else allowed[0]]
        if pod.resources.pod_level is not None:
            remedy = "change or remove the pod's own spec.resources, which alone decides the class"
        yield Violation(
            "qos", POD_LEVEL, "pod", ("spec",), problem, remedy, excess=get_args(Qos).index(found)
        )


RULE = Rule(
    "qos",
    check,
    broken_when="The pod's quality-of-service class is not listed in `qos`.",
    why="The class sets which containers the kernel kills first when a node runs out of memory. "
    "Equal memory alone does not make a pod Guaranteed: CPU must be equal too.",
    policy="""\
qos: [Guaranteed]
""",
    broken="""\
containers:
  - name: app
    resources:
      limits: {memory: 1Gi}
""",
    corrected="""\
containers:
  - name: app
    resources:
      limits: {cpu: 1, memory: 1Gi}
""",
)
