"""The table of operations: which requests are judged, and how."""

from datetime import date
from typing import Literal

from msgspec import Struct

from webhook.admission.policy_map import review_policy_map
from webhook.admission.reply import ALLOWED, SKIPPED, Reply, caution, patch, refusal, verdict
from webhook.admission.review import Request, read_pod
from webhook.engine.decide import decide
from webhook.engine.decision import Decision
from webhook.engine.stage import Stage
from webhook.engine.updates import excuse_old_faults
from webhook.errors import InputError
from webhook.kube.namespace import Namespace
from webhook.kube.pod import MIRROR, Pod
from webhook.kube.workloads import POD, Workload
from webhook.policy.load import CONFIG_MAP, LAST_GOOD_CONFIG_MAP
from webhook.policy.policy import Policy
from webhook.text import printable

Hook = Literal["mutate", "validate"]

_MANAGER = "system:kube-controller-manager"
# Told by who asks, since anyone can write an owner reference.
_WRITTEN_BY_CONTROLLER = {
    ("apps", "ReplicaSet"): (_MANAGER, "system:serviceaccount:kube-system:deployment-controller"),
    ("batch", "Job"): (_MANAGER, "system:serviceaccount:kube-system:cronjob-controller"),
}


class Question(Struct, gc=False):
    """A request whose answer depends on its namespace."""

    request: Request
    policy: Policy
    workload: Workload
    stage: Stage
    pod: Pod | None = None
    """Once it has been read."""

    def answer(self, namespace: Namespace, today: date) -> Reply:
        try:
            pod = self.pod = read_pod(self.request.object, self.workload)
            if pod is None or (self.workload is POD and _is_mirror(pod, self.request)):
                return SKIPPED
            decision = self.decision(pod, namespace, today)
        except InputError as error:
            return self.unjudged(str(error), namespace)
        if self.stage is Stage.MUTATING and decision.allowed:
            return patch(decision, pod) if decision.changes else ALLOWED
        return verdict(decision, self.workload.template)

    def decision(self, pod: Pod, namespace: Namespace, today: date) -> Decision:
        decision = decide(pod, self.policy, namespace, today, self.stage)
        if self.request.operation != "UPDATE" or decision.allowed:
            return decision
        try:
            old = read_pod(self.request.old_object, self.workload)
            before = old and decide(old, self.policy, namespace, today, self.stage)
        except InputError:
            return decision
        excuse = "already so" if self.workload is POD else "new pods will be refused"
        return excuse_old_faults(decision, before, excuse) if before else decision

    def unjudged(self, cause: str, namespace: Namespace) -> Reply:
        """A pod that cannot be judged is not let through. A template can wait for its pods."""
        if self.stage is Stage.VALIDATING and self.policy.enforces(namespace):
            return refusal(printable(cause[:1000]), "the pod could not be judged", "error")
        return caution(f"not checked: {printable(cause[:1000])}", "error")


def route(request: Request, hook: Hook, policy: Policy) -> Reply | Question:
    """The reply, if it needs no namespace. Whatever is not listed here is never refused."""
    kind, operation = (request.kind.group, request.kind.kind), request.operation
    workload = policy.workloads.get(kind)
    if workload is POD:
        if operation == "CREATE" and not request.sub_resource:
            stage = Stage.MUTATING if hook == "mutate" else Stage.VALIDATING
            return Question(request, policy, POD, stage)
        if operation == "UPDATE" and request.sub_resource == "resize" and hook == "validate":
            return Question(request, policy, POD, Stage.VALIDATING)
        return SKIPPED

    if hook == "mutate" or request.sub_resource or operation not in ("CREATE", "UPDATE"):
        return SKIPPED
    if kind == ("", "ConfigMap") and request.name in (CONFIG_MAP, LAST_GOOD_CONFIG_MAP):
        return review_policy_map(request)
    if workload is None or request.username in _WRITTEN_BY_CONTROLLER.get(kind, ()):
        return SKIPPED
    stage = Stage.VALID_TEMPLATE if workload.built_in else Stage.CUSTOM_TEMPLATE
    return Question(request, policy, workload, stage)


def _is_mirror(pod: Pod, request: Request) -> bool:
    """Anyone can write the annotation, so it counts only from a node."""
    return request.user_info is not None and request.user_info.is_node and MIRROR in pod.annotations
