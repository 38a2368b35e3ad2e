"""The JSON that `check --format json` prints and the dry run answers. OpenAPI is made from it."""

from typing import Any, cast

import msgspec
from msgspec import UNSET, Struct, UnsetType

from webhook.check.report import Checked, Report
from webhook.engine.findings import Effect
from webhook.errors import InputError
from webhook.kube.edit import json_patch
from webhook.kube.pod import Role
from webhook.kube.pod_resources import ResourceRequirements
from webhook.kube.qos import Qos
from webhook.manifests.reader import STDIN
from webhook.policy.document import Mode, RuleName
from webhook.reports.check.diagnostics import fields_of
from webhook.text import dotted


class Violation(Struct, gc=False):
    """A broken rule. It refuses the object only if its effect is `deny`."""

    rule: RuleName
    effect: Effect
    container: str | None
    resource: str | None
    path: str
    line: int
    problem: str
    remedy: str


class Written(Struct, gc=False):
    """The requests and limits as the author wrote them."""

    requests: dict[str, Any]
    limits: dict[str, Any]


class Resources(Struct, kw_only=True, gc=False):
    """What it would run with."""

    requests: dict[str, str]
    limits: dict[str, str]
    written: Written


class Container(Resources, gc=False):
    name: str
    role: Role


class Result(Struct, kw_only=True, gc=False):
    """An object that holds a pod. A template's `patch` is what each of its pods will get."""

    kind: str
    namespace: str
    name: str
    file: str | UnsetType = UNSET
    line: int
    allowed: bool
    mode: Mode
    qos: Qos
    violations: list[Violation]
    warnings: list[str]
    patch: list[dict[str, Any]]
    containers: list[Container]
    resources: Resources | UnsetType = UNSET


class Failure(Struct, kw_only=True, gc=False):
    """Input that could not be checked, or could not be fixed."""

    file: str | UnsetType = UNSET
    line: int | None
    cause: str


class Verdict(Struct):
    """`allowed` is true if all of the input was checked and nothing is denied."""

    allowed: bool
    results: list[Result]
    errors: list[Failure]
    notes: list[str]
    fixed: list[str] | UnsetType = UNSET
    unfixed: list[Failure] | UnsetType = UNSET


def render(report: Report) -> bytes:
    return msgspec.json.encode(
        Verdict(
            report.allowed,
            [_result(each) for each in report.checked],
            [_failure(error) for error in report.errors],
            report.notes,
            [str(_file(name) or "-") for name in report.fixed] or UNSET,
            [_failure(error) for error in report.unfixed] or UNSET,
        )
    )


def _result(checked: Checked) -> Result:
    entry, decision = checked.entry, checked.decision
    template = entry.workload.template_path
    return Result(
        kind=entry.workload.kind,
        namespace=entry.namespace,
        name=entry.name,
        file=_file(entry.place.document.name),
        line=entry.place.line(),
        allowed=decision.allowed,
        mode=decision.mode,
        qos=decision.qos,
        violations=[
            Violation(
                each.rule,
                each.effect,
                each.container,
                each.resource,
                dotted((*template, *each.path)),
                entry.place.line((*template, *fields_of(each, decision)[0])),
                each.problem,
                each.remedy,
            )
            for each in decision.violations
        ],
        warnings=[str(each) for each in decision.warnings],
        patch=json_patch(decision.edits, template),
        containers=[
            Container(sizes.name, cast("Role", sizes.role), **_amounts(sizes))
            for sizes in decision.pod.containers
        ],
        resources=Resources(**_amounts(pod_level))
        if (pod_level := decision.pod.pod_level)
        else UNSET,
    )


def _amounts(sizes: ResourceRequirements) -> dict[str, Any]:
    return {
        "requests": {resource: str(amount) for resource, amount in sizes.requests.items()},
        "limits": {resource: str(amount) for resource, amount in sizes.limits.items()},
        "written": Written(sizes.as_written("request") or {}, sizes.as_written("limit") or {}),
    }


def _failure(error: InputError) -> Failure:
    return Failure(file=_file(error.file), line=error.line, cause=error.cause)


def _file(name: str | None) -> str | UnsetType:
    """A file's name need not be valid Unicode, and JSON must be."""
    return UNSET if name in (None, STDIN) else str(name).encode(errors="replace").decode()
