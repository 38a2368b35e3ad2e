"""For `plimsoll explain`: a rule's page, and each container's settings with where they are set."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from textwrap import fill

import msgspec
from msgspec import Struct

from webhook.check.inputs import Inputs
from webhook.engine.rules.rule import Rule
from webhook.kube.namespace import MODE_LABEL, Namespace
from webhook.kube.pod import Pod, Role
from webhook.policy.policy import Policy
from webhook.policy.provenance import FieldSource, entry_name, trace
from webhook.text import listed, printable, quoted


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


def rule_list(rules: Sequence[Rule]) -> str:
    entries = [
        fill(rule.broken_when, 80, initial_indent=f"{rule.name:<22}", subsequent_indent=" " * 22)
        for rule in rules
    ]
    return "\n".join([*entries, "", "`plimsoll explain RULE` says why, with an example."])


def rule_page(rule: Rule) -> str:
    examples = (
        ("Under this policy `spec`:", rule.policy),
        ("In a namespace with:", rule.beside),
        ("Refused:", rule.broken),
        ("Corrected:", rule.corrected),
    )
    return "\n\n".join(
        [
            f"## {rule.name}",
            *(fill(text, 80, break_on_hyphens=False) for text in (rule.broken_when, rule.why)),
            *(f"{caption}\n\n```yaml\n{example}```" for caption, example in examples if example),
        ]
    )


def settings_page(workloads: Sequence[WorkloadSettings]) -> str:
    return "\n".join(printable(line) for each in workloads for line in _workload(each)).rstrip()


def _workload(each: WorkloadSettings) -> Iterator[str]:
    build = f" ({each.build})" if each.build else ""
    yield f"{each.file}:{each.line}: {each.kind} {each.namespace}/{each.name}{build}"
    for position, container in enumerate(each.containers):
        heading = f"  {container.role} container {quoted(container.name)}"
        for earlier in each.containers[:position]:
            if (earlier.settings, earlier.exceptions) == (container.settings, container.exceptions):
                yield f"{heading}: same as {quoted(earlier.name)}"
                break
        else:
            yield heading
            yield from _settings(container)
    yield ""


def _settings(container: ContainerSettings) -> Iterator[str]:
    rows = [
        (s.field.removeprefix("containers."), _as_text(s.value), s.source)
        for s in container.settings
    ]
    field_width, value_width = (max(len(row[column]) for row in rows) for column in (0, 1))
    for field, value, source in rows:
        yield f"    {field:<{field_width}}  {value:<{value_width}}  {source}"
    yield from map(_exception_line, container.exceptions)


def _as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or "unset"
    return msgspec.json.encode(value).decode()


def _exception_line(each: MatchedException) -> str:
    when = f" {'expired on' if each.expired else 'until'} {each.expires}" if each.expires else ""
    reason = f": {each.reason}" if each.reason else ""
    return f"    {each.source} for {listed(each.rules) or 'every rule'}{when}{reason}"
