"""A report's violations and warnings, with their lines, for the text, SARIF and GitHub formats."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from webhook.check.contents import WorkloadManifest
from webhook.check.fragments import COMPARING_RULES
from webhook.check.report import CheckReport
from webhook.engine.decision import Decision
from webhook.engine.findings import PodWarning, Violation
from webhook.kube.resources import SIDES
from webhook.manifests.objects import Position, foremost
from webhook.text import FieldPath, listed, printable

Level = Literal["error", "warning", "note"]
_LEVELS: dict[str, Level] = {"deny": "error", "warn": "warning", "audit": "note"}


class Diagnostic(Struct, gc=False):
    level: Level
    workload: WorkloadManifest
    fields: list[FieldPath]
    """What it is about, from the pod or template down."""
    finding: Violation | PodWarning
    builds: tuple[str, ...] = ()
    """Each overlay or chart that has this finding from the same source."""

    @property
    def rule(self) -> str | None:
        return self.finding.rule if isinstance(self.finding, Violation) else None

    @property
    def position(self) -> Position:
        return position_of(self.workload, self.fields)

    @property
    def workload_name(self) -> str:
        name = f"{self.workload.kind.kind} {self.workload.name[:253]}".rstrip()
        return printable(f"{name} ({listed(self.builds)})" if self.builds else name)

    def __str__(self) -> str:
        message = self.finding.message if isinstance(self.finding, Violation) else self.finding
        return f"{self.workload_name}: {message}"


def diagnostics(report: CheckReport, *, with_old: bool = False) -> Iterator[Diagnostic]:
    """A finding in a base is given once, however many overlays share it."""
    rendered: list[Diagnostic] = []
    by_source: dict[object, list[Diagnostic]] = {}
    for each in _of_every_result(report):
        if (
            isinstance(each.finding, Violation)
            and each.finding.reason == report.old_reason
            and not with_old
        ):
            continue
        if (build := each.workload.build) is None:
            yield each
            continue
        defined, at = each.workload.position(), each.position
        key = defined.file, defined.line, at.file, at.line, each.level, str(each.finding)
        alike = by_source.setdefault(key, [])
        if shared := next((other for other in alike if build not in other.builds), None):
            shared.builds += (build,)
        else:
            each.builds = (build,)
            alike.append(each)
            rendered.append(each)
    yield from rendered


def position_of(workload: WorkloadManifest, fields: list[FieldPath]) -> Position:
    return foremost(map(workload.position, fields)) if fields else workload.position()


def _of_every_result(report: CheckReport) -> Iterator[Diagnostic]:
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
    compares = violation.rule in COMPARING_RULES
    sides = written if written and (compares or violation.side not in written) else [violation.side]
    return [(*path, f"{side}s", resource) if side else path for side in sides]
