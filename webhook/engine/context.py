"""All that a decision depends on."""

from datetime import date
from typing import Literal, Self

from msgspec import Struct

from webhook.engine.annotation import PATCHED, RecordedChange, parse_annotation
from webhook.errors import TooLargeError
from webhook.kube.limit_range import LimitRange
from webhook.kube.namespace import Learned, Namespace
from webhook.kube.owners import WorkloadRef, workload_of
from webhook.kube.pod import Origin, Pod
from webhook.kube.pod_resources import resources_key
from webhook.kube.quota import ResourceQuota
from webhook.kube.workloads import WorkloadKind
from webhook.policy.effective import EffectivePolicy
from webhook.policy.policy import Policy

MAX_CONTAINERS = 1000
MAX_RESOURCES_BYTES = 256 << 10
_MAX_PATCH_LENGTH = 4096
"""Contexts are cached, and an annotation may have 256 KiB."""

Webhook = Literal["mutate", "validate"]


class Context(Struct, frozen=True, gc=False):
    """Pods with equal contexts get equal decisions, so a context serves as a cache key."""

    resources_key: bytes
    kind: WorkloadKind
    """Of the object that the pod came in."""
    webhook: Webhook | None
    """None outside admission, where all that the API server and both webhooks do is predicted."""
    policies: tuple[EffectivePolicy, ...]
    """Of each container, and last of the pod as a whole."""
    limit_ranges: tuple[LimitRange, ...]
    quotas: tuple[ResourceQuota, ...]
    overhead: tuple[tuple[str, str], ...]
    """What the pod's RuntimeClass adds to it."""
    baseline: str | None
    """The namespace's name, if only the baseline keeps it from being enforced."""
    origin: Origin = "author"
    learned: Learned = ()
    may_outgrow_pod_level: bool = False
    """Whether it has pod-level resources, and we have patched it before."""
    first_patch: tuple[RecordedChange, ...] = ()
    """At our second call, what the first did to a pod that has learned sizes."""

    @classmethod
    def of(
        cls,
        pod: Pod,
        kind: WorkloadKind,
        policy: Policy,
        namespace: Namespace,
        today: date,
        webhook: Webhook | None = None,
        workload: WorkloadRef | None = None,
    ) -> Self:
        """`today` is in UTC, and `workload` is the one whose template this is.

        Raises TooLargeError for a pod that is past our limits.
        """
        if len(pod.all_containers()) > MAX_CONTAINERS:
            raise TooLargeError(f"a pod may have at most {MAX_CONTAINERS:,} containers")
        key = resources_key(pod)
        if len(key) > MAX_RESOURCES_BYTES:
            raise TooLargeError("a pod's resources and emptyDirs may take at most 256 KiB to write")
        policies = policy.resolve(pod, namespace, today)
        baseline = namespace.name if policies[-1].relaxed_by_baseline else None
        quotas = namespace.quotas and tuple(q for q in namespace.quotas if q.covers_spec(pod))
        runtime_class = pod.spec and pod.spec.runtime_class_name
        overhead = namespace.runtime_overheads.get(runtime_class, {}) if runtime_class else {}
        origin = pod.template_origin
        if not kind.template_path:
            origin = "controller" if pod.controller else "author"
        learned: Learned = ()
        if namespace.learned.sizes and (workload or webhook != "validate"):
            if workload is None:
                owner = workload_of(pod, namespace.learned.controllers.get, namespace.name)
                workload = WorkloadRef.of(namespace.name, owner)
            learned = namespace.learned.of(workload, pod)
        may_outgrow_pod_level = bool(pod.spec and pod.spec.resources and PATCHED in pod.annotations)
        text = pod.annotations.get(PATCHED) if learned and webhook == "mutate" else None
        first_patch = parse_annotation(text[:_MAX_PATCH_LENGTH]) if text else ()
        return cls(
            key, kind, webhook, policies,
            namespace.limit_ranges, quotas, tuple(overhead.items()), baseline, origin, learned,
            may_outgrow_pod_level, first_patch,
        )  # fmt: skip

    @property
    def is_final(self) -> bool:
        """A pod at the validating webhook is stored as it is: nothing defaults or patches it."""
        return self.webhook == "validate" and not self.kind.template_path

    @property
    def is_validated_as_written(self) -> bool:
        """The API server validates a built-in workload's template before any default or patch."""
        return self.kind.built_in and bool(self.kind.template_path)

    @property
    def pending_limit_ranges(self) -> tuple[LimitRange, ...]:
        """Those that the API server has yet to apply."""
        return () if self.is_final else self.limit_ranges
