"""The JSON of `check --format json` and of the dry run. The OpenAPI schema is made from it."""

from typing import Any, cast

import msgspec
from msgspec import UNSET, Struct, UnsetType

from webhook.check.report import CheckReport, CheckResult
from webhook.engine.findings import Effect
from webhook.errors import InputError
from webhook.kube.edit import json_patch
from webhook.kube.pod import Role
from webhook.kube.pod_resources import ResourceRequirements
from webhook.kube.qos import Qos
from webhook.kube.resources import SIDES
from webhook.manifests.reader import STDIN
from webhook.policy.document import Mode, RuleName
from webhook.reports.check.diagnostics import fields_of
from webhook.text import dotted


class JsonViolation(Struct, gc=False):
    """A broken rule. It refuses the object only if its effect is `deny`."""

    rule: RuleName
    effect: Effect
    container: str | None
    resource: str | None
    path: str
    line: int
    problem: str
    remedy: str


class JsonWrittenResources(Struct, gc=False):
    """The requests and limits as the author wrote them."""

    requests: dict[str, Any]
    limits: dict[str, Any]


class JsonResources(Struct, kw_only=True, gc=False):
    """The requests and limits that it would run with."""

    requests: dict[str, str]
    limits: dict[str, str]
    written: JsonWrittenResources


class JsonContainer(JsonResources, gc=False):
    name: str
    role: Role


class JsonResult(Struct, kw_only=True, gc=False):
    """An object that holds a pod. A template's `patch` is what each of its pods will get."""

    kind: str
    namespace: str
    name: str
    file: str | UnsetType = UNSET
    line: int
    allowed: bool
    mode: Mode
    qos: Qos
    violations: list[JsonViolation]
    warnings: list[str]
    patch: list[dict[str, Any]]
    containers: list[JsonContainer]
    resources: JsonResources | UnsetType = UNSET


class JsonError(Struct, kw_only=True, gc=False):
    """Input that could not be checked, or could not be fixed."""

    file: str | UnsetType = UNSET
    line: int | None
    cause: str


class JsonReport(Struct):
    """`allowed` is true if all of the input was checked and nothing is denied."""

    allowed: bool
    results: list[JsonResult]
    errors: list[JsonError]
    notes: list[str]
    fixed: list[str] | UnsetType = UNSET
    unfixed: list[JsonError] | UnsetType = UNSET


def render(report: CheckReport) -> bytes:
    return msgspec.json.encode(
        JsonReport(
            report.allowed,
            [_result(each) for each in report.results],
            [_error(error) for error in report.errors],
            report.notes,
            [str(_file(name) or "-") for name in report.fixed] or UNSET,
            [_error(error) for error in report.unfixed] or UNSET,
        )
    )


def _result(result: CheckResult) -> JsonResult:
    workload, decision = result.workload, result.decision
    template_path, pod_level = workload.kind.template_path, decision.pod.pod_level
    return JsonResult(
        kind=workload.kind.kind,
        namespace=workload.namespace,
        name=workload.name,
        file=_file(workload.file),
        line=workload.source.line(),
        allowed=decision.allowed,
        mode=decision.mode,
        qos=decision.qos,
        violations=[
            JsonViolation(
                each.rule,
                each.effect,
                each.container,
                each.resource,
                dotted((*template_path, *each.path)),
                workload.line_of(fields_of(each, decision)[0]),
                each.problem,
                each.remedy,
            )
            for each in decision.violations
        ],
        warnings=[str(each) for each in (*decision.warnings, *result.warnings)],
        patch=json_patch(decision.edits, template_path),
        containers=[
            JsonContainer(each.name, cast("Role", each.role), **_amounts(each))
            for each in decision.pod.containers
        ],
        resources=JsonResources(**_amounts(pod_level)) if pod_level else UNSET,
    )


def _amounts(resources: ResourceRequirements) -> dict[str, Any]:
    return {
        "requests": {name: str(amount) for name, amount in resources.requests.items()},
        "limits": {name: str(amount) for name, amount in resources.limits.items()},
        "written": JsonWrittenResources(*(resources.as_written(side) or {} for side in SIDES)),
    }


def _error(error: InputError) -> JsonError:
    return JsonError(file=_file(error.file), line=error.line, cause=error.cause)


def _file(name: str | None) -> str | UnsetType:
    """A file's name need not be valid Unicode, and JSON must be."""
    return UNSET if name in (None, STDIN) else str(name).encode(errors="replace").decode()
