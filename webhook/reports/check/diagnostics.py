"""A report as a flat list of remarks, each at its line, for the text, SARIF and GitHub formats."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from webhook.check.inputs import Entry
from webhook.check.report import Checked, Report
from webhook.engine.decision import Decision
from webhook.engine.findings import Violation
from webhook.engine.wording import patch_advice, violation_warning
from webhook.kube.resources import SIDES
from webhook.text import FieldPath, printable

Level = Literal["error", "warning", "note"]
_LEVELS: dict[str, Level] = {"deny": "error", "warn": "warning", "audit": "note"}


class Diagnostic(Struct, gc=False):
    level: Level
    entry: Entry
    fields: list[FieldPath]
    """What it is about, from the pod or template down. The first gives it its line."""
    message: str
    """As `kubectl` would show it."""
    subject: str = ""
    violation: Violation | None = None

    @property
    def file(self) -> str:
        return self.entry.place.document.name

    @property
    def line(self) -> int:
        return self.line_of(self.fields[0]) if self.fields else self.entry.place.line()

    @property
    def owner(self) -> str:
        return printable(f"{self.entry.workload.kind} {self.entry.name[:253]}".rstrip())

    def line_of(self, field: FieldPath) -> int:
        return self.entry.place.line((*self.entry.workload.template, *field))


def diagnostics(report: Report) -> Iterator[Diagnostic]:
    for checked in report.checked:
        yield from _of(checked, strict=report.strict)


def fields_of(violation: Violation, decision: Decision) -> list[FieldPath]:
    """The values at fault, as far as the author wrote them; or else what should hold them."""
    path, resource = violation.path, violation.resource
    if path[-1] == "emptyDir":
        return [(*path, "sizeLimit")]
    if resource is None or path[-1] != "resources":
        return [path]
    sizes = decision.pod.stanzas()[violation.position]
    written = [side for side in SIDES if resource in (sizes.as_written(side) or ())]
    compares = violation.rule in ("request-within-limit", "request-equals-limit", "ratio")
    sides = written if written and (compares or violation.side not in written) else [violation.side]
    return [(*path, f"{side}s", resource) if side else path for side in sides]


def _of(checked: Checked, *, strict: bool) -> Iterator[Diagnostic]:
    entry, decision = checked.entry, checked.decision
    told = set(decision.patch_warnings if strict else ())
    advice = [replace(each, effect="warn") for each in patch_advice(decision.draft)]
    for each in (*decision.violations, *decision.advice, *advice):
        told.add(message := violation_warning(each))
        fields = fields_of(each, decision)
        yield Diagnostic(_LEVELS[each.effect], entry, fields, message, each.subject, each)
    places = {change.subject: change.path for change in (*decision.changes, *decision.held_back)}
    for warning in decision.warnings:
        if warning not in told:
            subject = warning[: warning.find('" ') + 1]
            if subject in places:
                yield Diagnostic("warning", entry, [places[subject]], warning, subject)
            else:
                yield Diagnostic("warning", entry, [], warning)
