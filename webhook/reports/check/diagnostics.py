"""A report's violations and warnings, with their lines, for the text, SARIF and GitHub formats."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from webhook.check.inputs import Workload
from webhook.check.report import CheckReport
from webhook.engine.decision import Decision
from webhook.engine.findings import PodWarning, Violation
from webhook.kube.resources import SIDES
from webhook.text import FieldPath, printable

Level = Literal["error", "warning", "note"]
_LEVELS: dict[str, Level] = {"deny": "error", "warn": "warning", "audit": "note"}


class Diagnostic(Struct, gc=False):
    level: Level
    workload: Workload
    fields: list[FieldPath]
    """What it is about, from the pod or template down. The first gives it its line."""
    finding: Violation | PodWarning

    @property
    def rule(self) -> str | None:
        return self.finding.rule if isinstance(self.finding, Violation) else None

    @property
    def line(self) -> int:
        return self.workload.line_of(self.fields[0]) if self.fields else self.workload.source.line()

    @property
    def workload_name(self) -> str:
        return printable(f"{self.workload.kind.kind} {self.workload.name[:253]}".rstrip())

    def __str__(self) -> str:
        message = self.finding.message if isinstance(self.finding, Violation) else self.finding
        return f"{self.workload_name}: {message}"


def diagnostics(report: CheckReport) -> Iterator[Diagnostic]:
    for result in report.results:
        workload, decision = result.workload, result.decision
        patch_advice = [each.violation for each in decision.patch_warnings if each.violation]
        for each in (*decision.violations, *decision.advice, *patch_advice):
            yield Diagnostic(_LEVELS[each.effect], workload, fields_of(each, decision), each)
        for warning in (*decision.warnings, *result.warnings):
            # With --strict, each change that the patch would make is a violation instead.
            if not (warning.violation or (report.strict and warning.type == "patch")):
                yield Diagnostic(
                    "warning", workload, [warning.path] if warning.path else [], warning
                )


def fields_of(violation: Violation, decision: Decision) -> list[FieldPath]:
    """The values at fault, if the author wrote them; or else the field that should hold them."""
    path, resource = violation.path, violation.resource
    if path[-1] == "emptyDir":
        return [(*path, "sizeLimit")]
    if resource is None or path[-1] != "resources":
        return [path]
    requirements = decision.pod.all_requirements()[violation.index]
    written = [side for side in SIDES if resource in (requirements.as_written(side) or ())]
    compares = violation.rule in ("request-within-limit", "request-equals-limit", "ratio")
    sides = written if written and (compares or violation.side not in written) else [violation.side]
    return [(*path, f"{side}s", resource) if side else path for side in sides]
