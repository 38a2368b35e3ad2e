"""For `plimsoll explain`: each container's settings, and where in the policy they come from."""

from collections.abc import Iterator, Mapping
from datetime import date

from msgspec import Struct

from webhook.check.inputs import Inputs
from webhook.kube.namespace import MODE_LABEL, Namespace
from webhook.kube.pod import Pod, Role
from webhook.policy.policy import Policy
from webhook.policy.provenance import FieldSource, entry_name, trace


class MatchedException(Struct):
    source: str
    rules: tuple[str, ...]
    reason: str | None
    expires: date | None
    expired: bool


class ContainerSettings(Struct):
    name: str
    role: Role
    settings: list[FieldSource]
    exceptions: list[MatchedException]


class WorkloadSettings(Struct, omit_defaults=True):
    kind: str
    namespace: str
    name: str
    file: str
    line: int
    containers: list[ContainerSettings]
    build: str | None = None


def explain(
    inputs: Inputs, live: Mapping[str, Namespace], today: date
) -> Iterator[WorkloadSettings]:
    for each, namespace in zip(inputs.workloads, inputs.namespaces(live), strict=True):
        containers = list(_containers(each.pod, inputs.policy, namespace, today))
        kind, at = each.kind.kind, each.position()
        yield WorkloadSettings(
            kind, each.namespace, each.name, at.file, at.line, containers, each.build
        )


def _containers(
    pod: Pod, policy: Policy, namespace: Namespace, today: date
) -> Iterator[ContainerSettings]:
    policies = policy.resolve(pod, namespace, today)
    for (container, role), effective in zip(pod.all_containers(), policies, strict=False):
        overrides, exceptions = policy.matching(container, role, pod.labels, namespace)
        settings = trace(policy, overrides)
        mode = next(setting for setting in settings if setting.field == "mode")
        if effective.mode != (mode.value or "enforce"):
            mode.value = effective.mode
            mode.source = "excluded namespace" if namespace.excluded else f"label {MODE_LABEL}"
        matched = [_exception(policy, index, today) for index in exceptions]
        yield ContainerSettings(container.name or "", role, settings, matched)


def _exception(policy: Policy, index: int, today: date) -> MatchedException:
    found = policy.exceptions[index]
    source, expired = entry_name("exceptions", index, found.name), found.has_expired(today)
    return MatchedException(source, found.rules, found.reason, found.expires, expired)
