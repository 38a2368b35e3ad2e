"""The JSON of `check --format json` and of the dry run. The OpenAPI schema is made from it."""

from collections.abc import Iterator
from datetime import date
from typing import Any, Literal, cast

import msgspec
from msgspec import UNSET, Struct, UnsetType

from webhook.check.contents import WorkloadManifest
from webhook.check.formats.diagnostics import fields_of, position_of
from webhook.check.parallel import spread
from webhook.check.report import CheckReport, CheckResult
from webhook.engine.decision import Decision
from webhook.engine.edits import edits_for
from webhook.engine.findings import Effect, PodWarning
from webhook.errors import InputError
from webhook.kube.edit import json_patch
from webhook.kube.pod import Role
from webhook.kube.pod_resources import ResourceRequirements
from webhook.kube.qos import Qos
from webhook.kube.resources import SIDES, Side
from webhook.manifests.objects import Position
from webhook.manifests.reader import STDIN
from webhook.policy.document import Mode, PolicyException, RuleName
from webhook.reports.outage import JsonOutage
from webhook.text import dotted


class JsonException(Struct, gc=False):
    """The exception under which a rule only warns, until the end of the day that it expires."""

    name: str | None
    reason: str | None
    expires: date | None


class JsonViolation(Struct, gc=False):
    """A broken rule. It refuses the object only if its effect is `deny`.

    `reason` says why it only warns, such as that its pods will be repaired.
    """

    rule: RuleName
    effect: Effect
    container: str | None
    resource: str | None
    path: str
    line: int
    problem: str
    remedy: str
    exception: JsonException | UnsetType = UNSET
    file: str | UnsetType = UNSET
    reason: str | UnsetType = UNSET


class JsonWarning(Struct, gc=False):
    """One of `warnings`, with its line. `rule` is set if it comes from a rule."""

    type: str
    text: str
    line: int
    rule: RuleName | None
    file: str | UnsetType = UNSET


class JsonChange(Struct, gc=False):
    """An amount that differs from the written one. A `value` of null removes it.

    `applied` is false for what Plimsoll would do only if the mode were `enforce`.
    """

    resource: str
    side: Side
    value: str | None
    by: Literal["plimsoll", "limit-range", "kubernetes"]
    applied: bool = True


class JsonWrittenResources(Struct, gc=False):
    """The requests and limits as the author wrote them."""

    requests: dict[str, Any]
    limits: dict[str, Any]


class JsonResources(Struct, kw_only=True, gc=False):
    """The requests and limits that it would run with."""

    requests: dict[str, str]
    limits: dict[str, str]
    written: JsonWrittenResources
    changes: list[JsonChange]


class JsonContainer(JsonResources, gc=False):
    name: str
    role: Role


class JsonResult(Struct, kw_only=True, rename="camel", gc=False):
    """An object that holds a pod. A template's `patch` is what each of its pods will get."""

    kind: str
    namespace: str
    name: str
    file: str | UnsetType = UNSET
    line: int
    build: str | UnsetType = UNSET
    allowed: bool
    mode: Mode
    qos: Qos
    during_outage: JsonOutage
    violations: list[JsonViolation]
    warnings: list[str]
    warning_details: list[JsonWarning]
    patch: list[dict[str, Any]]
    unenforced_patch: list[dict[str, Any]]
    containers: list[JsonContainer]
    resources: JsonResources | UnsetType = UNSET


class JsonError(Struct, kw_only=True, gc=False):
    """Input that could not be checked, or could not be fixed."""

    file: str | UnsetType = UNSET
    line: int | None
    cause: str


class JsonUnchecked(Struct, kw_only=True, gc=False):
    """Something that may make pods, and was not checked."""

    file: str | UnsetType = UNSET
    line: int | None
    reason: str


class JsonReport(Struct):
    """`allowed` is true if the input has no errors and nothing is denied."""

    allowed: bool
    results: list[JsonResult]
    errors: list[JsonError]
    notes: list[str]
    unchecked: list[JsonUnchecked]
    fixed: list[str] | UnsetType = UNSET
    unfixed: list[JsonError] | UnsetType = UNSET


def render(report: CheckReport) -> JsonReport:
    """Each result is encoded as it is made, since JSON is far smaller."""
    done = spread(lambda each: [msgspec.json.encode(_result(each))], report.results, report.cores)
    return JsonReport(
        report.allowed,
        [cast("JsonResult", msgspec.Raw(encoded)) for _, [encoded] in done],
        [_error(error) for error in report.errors],
        report.notes,
        [JsonUnchecked(file=_file(e.file), line=e.line, reason=e.cause) for e in report.unchecked],
        [str(_file(name) or "-") for name in report.fixed] or UNSET,
        [_error(error) for error in report.unfixed] or UNSET,
    )


def _result(result: CheckResult) -> JsonResult:
    workload, decision = result.workload, result.decision
    template_path, pod_level = workload.kind.template_path, decision.pod.pod_level
    warnings = [_warning(each, result) for each in (*decision.warnings, *result.warnings)]
    positions = [position_of(workload, fields_of(each, decision)) for each in decision.violations]
    # A rendered object has many sources, so it is placed at the one that is at fault.
    at = positions[0] if workload.build and positions else workload.position()
    return JsonResult(
        kind=workload.kind.kind,
        namespace=workload.namespace,
        name=workload.name,
        file=_file(at.file),
        line=at.line,
        build=_file(workload.build),
        allowed=decision.allowed,
        mode=decision.mode,
        qos=decision.qos,
        during_outage=JsonOutage.of(result.outage),
        violations=[
            JsonViolation(
                each.rule,
                each.effect,
                each.container,
                each.resource,
                dotted(workload.path_of(each.path)),
                position.line,
                each.problem,
                each.remedy,
                _exception(each.exception),
                _source_file(workload, position),
                each.reason or UNSET,
            )
            for each, position in zip(decision.violations, positions, strict=True)
        ],
        warnings=[each.text for each in warnings],
        warning_details=warnings,
        patch=json_patch(decision.edits, template_path),
        unenforced_patch=json_patch(
            edits_for(decision.pod, decision.unenforced_changes), template_path
        ),
        containers=[
            JsonContainer(each.name, cast("Role", each.role), **_amounts(each, decision))
            for each in decision.pod.containers
        ],
        resources=JsonResources(**_amounts(pod_level, decision)) if pod_level else UNSET,
    )


def _exception(found: PolicyException | None) -> JsonException | UnsetType:
    return JsonException(found.name, found.reason, found.expires) if found else UNSET


def _warning(warning: PodWarning, result: CheckResult) -> JsonWarning:
    workload, violation = result.workload, warning.violation
    field = fields_of(violation, result.decision)[0] if violation else warning.path
    at, rule = workload.position(field or None), violation.rule if violation else None
    return JsonWarning(warning.type, str(warning), at.line, rule, _source_file(workload, at))


def _source_file(workload: WorkloadManifest, position: Position) -> str | UnsetType:
    """Left out where it can only be the result's own file."""
    return _file(position.file) if workload.build or position.file != workload.file else UNSET


def _amounts(resources: ResourceRequirements, decision: Decision) -> dict[str, Any]:
    return {
        "requests": {name: str(amount) for name, amount in resources.requests.items()},
        "limits": {name: str(amount) for name, amount in resources.limits.items()},
        "written": JsonWrittenResources(*(resources.as_written(side) or {} for side in SIDES)),
        "changes": list(_changes(resources, decision)),
    }


def _changes(resources: ResourceRequirements, decision: Decision) -> Iterator[JsonChange]:
    """Another spelling of the same amount, such as 500m for 0.5, is no change."""
    patched = set()
    for applied, changes in ((True, decision.changes), (False, decision.unenforced_changes)):
        for each in changes:
            if each.path == resources.path and each.resource and each.side:
                value = None if each.value is None else str(each.value)
                yield JsonChange(each.resource, each.side, value, "plimsoll", applied)
                if applied:
                    patched.add((each.resource, each.side))
    for side in SIDES:
        written = resources.as_written(side) or ()
        for resource, amount in resources.on(side).items():
            if resource not in written and (resource, side) not in patched:
                is_default = (resource, side) in resources.from_limit_range
                yield JsonChange(
                    resource, side, str(amount), "limit-range" if is_default else "kubernetes"
                )


def _error(error: InputError) -> JsonError:
    return JsonError(file=_file(error.file), line=error.line, cause=error.cause)


def _file(name: str | None) -> str | UnsetType:
    """A file's name need not be valid Unicode, and JSON must be."""
    return UNSET if name in (None, STDIN) else str(name).encode(errors="replace").decode()
