"""The text of `plimsoll explain`. A rule's page is Markdown, and is also used in docs/rules.md."""

from collections.abc import Iterator, Sequence
from textwrap import fill

import msgspec

from webhook.check.explain import ContainerSettings, MatchedException, WorkloadSettings
from webhook.engine.rules.rule import Rule
from webhook.text import listed, printable, quoted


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
    yield from map(_exception, container.exceptions)


def _as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or "unset"
    return msgspec.json.encode(value).decode()


def _exception(each: MatchedException) -> str:
    when = f" {'expired on' if each.expired else 'until'} {each.expires}" if each.expires else ""
    reason = f": {each.reason}" if each.reason else ""
    return f"    {each.source} for {listed(each.rules) or 'every rule'}{when}{reason}"
