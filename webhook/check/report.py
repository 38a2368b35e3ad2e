"""Gets a decision for every workload, and collects the decisions and errors in a report."""

from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from webhook.check.inputs import Inputs, Workload
from webhook.engine.cache import DecisionCache
from webhook.engine.clock import today
from webhook.engine.context import Context
from webhook.engine.decision import Decision
from webhook.engine.simulate import plan_fixes
from webhook.errors import InputError
from webhook.kube.edit import Edit
from webhook.kube.namespace import Namespace
from webhook.manifests.objects import SourceLocation
from webhook.text import printable

SourceEdits = tuple[SourceLocation, list[Edit]]
"""Edits whose paths start at the object in that location."""


class CheckResult(Struct, gc=False):
    workload: Workload
    decision: Decision


class CheckReport(Struct):
    results: list[CheckResult]
    errors: list[InputError]
    """What could not be checked."""
    file_count: int = 0
    object_count: int = 0
    strict: bool = False
    notes: list[str] = []
    fix_requested: bool = False
    fixed: list[str] = []
    """The files that were rewritten."""
    unfixed: list[InputError] = []

    @property
    def allowed(self) -> bool:
        return not self.errors and all(result.decision.allowed for result in self.results)


def check_workloads(inputs: Inputs, live: Mapping[str, Namespace], *, strict: bool) -> CheckReport:
    """`live` holds the cluster's namespaces, where there is a cluster."""
    namespaces, date = inputs.namespaces(live), today()
    cache = DecisionCache[Decision]()
    results, errors = [], list(inputs.errors)
    for workload in inputs.workloads:
        pod, namespace = workload.pod, namespaces[workload.namespace]
        try:
            if workload.review:
                decision = _apply_strict(workload.review.decide(pod, namespace, date), strict)
            else:
                context = Context.of(pod, workload.kind, inputs.policy, namespace, date)
                decision = cache.get(pod, context, _apply_strict, strict)
            results.append(CheckResult(workload, decision))
        except InputError as error:
            errors.append(workload.source.error((), error.cause, type(error)))
    notes = inputs.notes + [
        f"the webhooks exclude namespace {printable(name)}, so everything in it is allowed"
        for name in sorted(namespaces)
        if namespaces[name].excluded
    ]
    return CheckReport(results, errors, inputs.file_count, inputs.object_count, strict, notes)


def policy_edits(report: CheckReport) -> Iterator[SourceEdits]:
    """The defaults and corrections that `--fix` writes, planned one workload at a time."""
    needs_no_edit: set[Context] = set()
    for result in report.results:
        workload, context = result.workload, result.decision.context
        if workload.review or context in needs_no_edit:
            continue
        if edits := plan_fixes(workload.pod, context):
            yield workload.source, [edit.under(workload.kind.template_path) for edit in edits]
        else:
            needs_no_edit.add(context)


def _apply_strict(decision: Decision, strict: bool) -> Decision:
    """With `--strict`, each change that the patch would make is a violation."""
    if not (strict and decision.changes):
        return decision
    changes = [change.as_violation() for change in decision.changes]
    return replace(decision, violations=[*decision.violations, *changes])
