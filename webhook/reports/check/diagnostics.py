"""A report as a flat list of remarks, each at its line, for the text, SARIF and GitHub formats."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from webhook.check.inputs import Entry
from webhook.check.report import Checked, Report
from webhook.engine.decision import Decision
from webhook.engine.findings import Violation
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
        return self.entry.place.line((*self.entry.workload.template_path, *field))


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
    sizes = decision.pod.all_requirements()[violation.index]
    written = [side for side in SIDES if resource in (sizes.as_written(side) or ())]
    compares = violation.rule in ("request-within-limit", "request-equals-limit", "ratio")
    sides = written if written and (compares or violation.side not in written) else [violation.side]
    return [(*path, f"{side}s", resource) if side else path for side in sides]


def _of(checked: Checked, *, strict: bool) -> Iterator[Diagnostic]:
    entry, decision = checked.entry, checked.decision
    advice = [each.violation for each in decision.patch_warnings if each.violation]
    for each in (*decision.violations, *decision.advice, *advice):
        fields = fields_of(each, decision)
        yield Diagnostic(_LEVELS[each.effect], entry, fields, each.message, each.subject, each)
    for warning in decision.warnings:
        # With --strict, each change that the patch would make is a violation instead.
        if not (warning.violation or (strict and warning.type == "patch")):
            fields = [warning.path] if warning.path else []
            yield Diagnostic("warning", entry, fields, str(warning), warning.subject)
