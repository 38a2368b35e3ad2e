"""The table of operations: which requests are evaluated, and how."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date

from msgspec import Struct
from msgspec.structs import replace

from webhook.admission.policy_config_map import review_policy_config_map
from webhook.admission.response import (
    SKIPPED,
    AdmissionResponse,
    ExistingAnnotations,
    allow_with_warning,
    deny,
    mutating_response,
    new_pod_response,
    validating_response,
)
from webhook.admission.review import AdmissionRequest
from webhook.engine.cache import DecisionCache
from webhook.engine.context import Context, Webhook
from webhook.engine.decide import decide, decide_repaired
from webhook.engine.decision import Decision
from webhook.engine.excuses import allow_existing_violations, allow_repaired, no_worse_than
from webhook.engine.findings import Violation
from webhook.engine.messages import repair_hint
from webhook.errors import InputError
from webhook.kube.namespace import Namespace
from webhook.kube.owners import WorkloadRef
from webhook.kube.pod import MIRROR, Pod
from webhook.kube.workloads import POD, WorkloadKind
from webhook.policy.load import CONFIG_MAP, LAST_GOOD_CONFIG_MAP
from webhook.policy.policy import Policy
from webhook.text import printable

_MANAGER = "system:kube-controller-manager"
# Told by who asks, since anyone can write an owner reference.
_WRITTEN_BY_CONTROLLER = {
    ("apps", "ReplicaSet"): (_MANAGER, "system:serviceaccount:kube-system:deployment-controller"),
    ("batch", "Job"): (_MANAGER, "system:serviceaccount:kube-system:cronjob-controller"),
}


class _Stored(Struct, gc=False):
    """The pod or template that an UPDATE replaces."""

    pod: Pod
    context: Context
    was_annotated: bool
    is_same_template: bool


class PodReview(Struct, gc=False):
    """A request that holds a pod or a template, so that its response depends on its namespace."""

    request: AdmissionRequest
    policy: Policy
    kind: WorkloadKind
    webhook: Webhook | None
    pod: Pod | None = None
    """Once it has been read."""

    def read_pod(self) -> Pod | None:
        """None if there is nothing to evaluate."""
        pod = self.pod = self.kind.pod_in(self.request.object)
        return None if pod and self.kind == POD and _is_mirror(pod, self.request) else pod

    def respond(
        self, namespace: Namespace, today: date, cache: DecisionCache[AdmissionResponse]
    ) -> AdmissionResponse:
        try:
            if (pod := self.read_pod()) is None:
                return SKIPPED
            context = self._context(pod, namespace, today)
        except InputError as error:
            return self.respond_to_error(str(error), namespace)
        if self.webhook == "mutate":
            existing = ExistingAnnotations.of(pod)
            size = len(existing.ours)
            return cache.get(pod, context, mutating_response, existing, argument_bytes=size)
        if context.is_final and self.request.operation == "CREATE":
            return cache.get(pod, context, new_pod_response)
        response = cache.get(pod, context, validating_response)
        if response.rules and self.request.operation == "UPDATE":
            with suppress(InputError):
                stored = self._read_stored(pod, namespace, today)
                return self._respond_to_update(pod, context, stored, cache)
        return response

    def decide(self, pod: Pod, namespace: Namespace, today: date) -> Decision:
        decision = decide(pod, self._context(pod, namespace, today))
        if decision.violations and self.request.operation == "UPDATE":
            with suppress(InputError):
                return self._excuse(pod, decision, self._read_stored(pod, namespace, today))
        return decision

    def _read_stored(self, pod: Pod, namespace: Namespace, today: date) -> _Stored | None:
        request = self.request
        if (old := self.kind.pod_in(request.old_object)) is None:
            return None
        was_annotated, old.template_origin = old.template_origin == "annotated-workload", "author"
        is_same = False
        # Most changes show in what has been decoded already.
        if self.kind != POD and old.spec == pod.spec and old.annotations == pod.annotations:
            with suppress(InputError):
                is_same = self.kind.has_same_template(request.object, request.old_object)
        return _Stored(old, self._context(old, namespace, today), was_annotated, is_same)

    def _respond_to_update(
        self,
        pod: Pod,
        context: Context,
        stored: _Stored | None,
        cache: DecisionCache[AdmissionResponse],
    ) -> AdmissionResponse:
        # A denial's way out names the object.
        namespace, name = self.request.namespace or "", self.request.name or ""
        history = stored and (stored.context, stored.was_annotated, stored.is_same_template)
        key = context, history, namespace, name
        response = cache.find(key)
        if response is None:
            response = validating_response(self._excuse(pod, decide(pod, context), stored))
            size = max(
                len(context.resources_key), len(stored.context.resources_key) if stored else 0
            )
            cache.offer(key, size + len(namespace) + len(name), response)
        return response

    def _excuse(self, pod: Pod, decision: Decision, stored: _Stored | None) -> Decision:
        """The decision on an UPDATE, from that on the same object as a new one."""
        if not any(v.is_refusal for v in decision.violations):
            return decision
        if stored is None:
            return self._with_repairs(pod, decision, lambda _: False)
        is_alike = stored.context == decision.context
        before = decision if is_alike else decide(stored.pod, stored.context)
        if self.kind == POD:
            return allow_existing_violations(decision, before, "already so")
        existed = no_worse_than(v for v in before.violations if v.is_refusal)
        decision = self._with_repairs(pod, decision, lambda v: stored.was_annotated or existed(v))
        # A changed template keeps no other violation: its rollout could delete pods that cannot
        # be replaced.
        if stored.is_same_template:
            return allow_existing_violations(decision, before, "new pods will be refused")
        return decision

    def _context(self, pod: Pod, namespace: Namespace, today: date) -> Context:
        kind, workload = self.kind, None
        if kind.template_path:
            workload = WorkloadRef(namespace.name, kind.kind, self.request.name or "", kind.group)
        context = Context.of(pod, kind, self.policy, namespace, today, self.webhook, workload)
        # managedFields lists what the client sent, and not what our first call has added.
        if context.first_patch and b'"f:plimsoll.dev/patched"' in bytes(self.request.object):
            return replace(context, first_patch=())
        return context

    def _with_repairs(
        self, pod: Pod, decision: Decision, is_excused: Callable[[Violation], bool]
    ) -> Decision:
        repaired = decide_repaired(pod, decision.context)
        decision = allow_repaired(decision, repaired, is_excused)
        if decision.allowed or not repaired.allowed:
            return decision
        namespace, name = self.request.namespace or "default", self.request.name or ""
        return replace(decision, way_out=repair_hint(self.kind, namespace, name))

    def respond_to_error(self, cause: str, namespace: Namespace) -> AdmissionResponse:
        """A pod that cannot be checked is not let through. A template can wait for its pods."""
        if self.kind == POD and self.webhook == "validate" and self.policy.enforces(namespace):
            return deny(printable(cause[:1000]), "the pod could not be checked", "error")
        return allow_with_warning(f"not checked: {printable(cause[:1000])}", "error")


def route(
    request: AdmissionRequest, webhook: Webhook, policy: Policy
) -> AdmissionResponse | PodReview:
    """The response, if it needs no namespace. Whatever is not listed here is never refused."""
    group_kind, operation = (request.kind.group, request.kind.kind), request.operation
    kind = policy.workloads.get(group_kind)
    if kind == POD:
        is_creation = operation == "CREATE" and not request.sub_resource
        is_resize = operation == "UPDATE" and request.sub_resource == "resize"
        if is_creation or (is_resize and webhook == "validate"):
            return PodReview(request, policy, POD, webhook)
        return SKIPPED

    if webhook == "mutate" or request.sub_resource or operation not in ("CREATE", "UPDATE"):
        return SKIPPED
    if group_kind == ("", "ConfigMap") and request.name in (CONFIG_MAP, LAST_GOOD_CONFIG_MAP):
        return review_policy_config_map(request)
    if kind is None or request.username in _WRITTEN_BY_CONTROLLER.get(group_kind, ()):
        return SKIPPED
    return PodReview(request, policy, kind, webhook)


def _is_mirror(pod: Pod, request: AdmissionRequest) -> bool:
    """Anyone can write the annotation, so it counts only from a node."""
    return MIRROR in pod.annotations and request.user_info is not None and request.user_info.is_node
