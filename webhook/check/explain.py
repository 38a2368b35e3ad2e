"""Which setting, from which override, governs each container of some manifests."""

from collections.abc import Iterator
from datetime import date

from msgspec import Struct

from webhook.check.inputs import Entry, Inputs
from webhook.kube.namespace import MODE_LABEL, Namespace
from webhook.kube.pod import Role
from webhook.policy.policy import Policy
from webhook.policy.provenance import FieldSource, entry_name, trace


class Excepted(Struct):
    source: str
    rules: tuple[str, ...]
    reason: str | None
    expires: date | None
    expired: bool


class Governed(Struct):
    name: str
    role: Role
    settings: list[FieldSource]
    exceptions: list[Excepted]


class Explained(Struct):
    kind: str
    namespace: str
    name: str
    file: str
    line: int
    containers: list[Governed]


def explain(inputs: Inputs, today: date) -> list[Explained]:
    namespaces = inputs.namespaces()
    return [
        Explained(
            entry.workload.kind,
            entry.namespace,
            entry.name,
            entry.place.document.name,
            entry.place.line(),
            list(_containers(entry, inputs.policy, namespaces[entry.namespace], today)),
        )
        for entry in inputs.entries
    ]


def _containers(
    entry: Entry, policy: Policy, namespace: Namespace, today: date
) -> Iterator[Governed]:
    members, labels = entry.pod.all_containers(), entry.pod.labels
    resolved = policy.resolve(entry.pod, namespace, today)
    for (container, role), in_force in zip(members, resolved, strict=False):
        overrides, exceptions = policy.matching(container, role, labels, namespace)
        settings = trace(policy, overrides)
        mode = next(setting for setting in settings if setting.field == "mode")
        if in_force.mode != (mode.value or "enforce"):
            mode.value = in_force.mode
            mode.source = "excluded namespace" if namespace.excluded else f"label {MODE_LABEL}"
        excepted = [
            Excepted(
                entry_name("exceptions", i, e.name),
                e.rules,
                e.reason,
                e.expires,
                e.has_expired(today),
            )
            for i, e in ((i, policy.exceptions[i]) for i in exceptions)
        ]
        yield Governed(container.name or "", role, settings, excepted)
