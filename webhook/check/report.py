"""Gets a decision for every workload, and collects the decisions and errors in a report."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from webhook.check.contents import WorkloadManifest
from webhook.check.fragments import corrections, of_written_values
from webhook.check.inputs import Inputs, unchecked_notes
from webhook.check.parallel import MIN_ITEMS, spread
from webhook.check.side_effects import add_autoscaler_warnings, add_quota_warnings
from webhook.engine.cache import DecisionCache
from webhook.engine.clock import today
from webhook.engine.context import Context
from webhook.engine.decide import decide
from webhook.engine.decision import Decision
from webhook.engine.findings import POD_LEVEL, Change, PodWarning
from webhook.engine.outage import Outage, Outages
from webhook.engine.simulate import plan_fixes
from webhook.errors import InputError
from webhook.kube.namespace import Namespace
from webhook.manifests.objects import SourceEdits
from webhook.text import printable, quoted

if TYPE_CHECKING:
    from webhook.builds.build import Rendering

_Verdict = tuple[Decision, Outage] | InputError


class CheckResult(Struct, gc=False):
    workload: WorkloadManifest
    namespace: Namespace
    decision: Decision
    outage: Outage
    warnings: tuple[PodWarning, ...] = ()
    """Besides the decision's: of quotas, of autoscalers, and of limits that a fix guessed."""


class CheckReport(Struct):
    results: list[CheckResult]
    errors: list[InputError]
    """What could not be checked."""
    file_count: int = 0
    object_count: int = 0
    strict: bool = False
    notes: list[str] = []
    renderings: "dict[str, Rendering]" = {}
    """By the name of the build."""
    fix_requested: bool = False
    fixed: list[str] = []
    """The files that were rewritten."""
    unfixed: list[InputError] = []
    unchecked: list[InputError] = []
    """What may make pods, and was not checked. `notes` has them too, grouped."""
    old_reason: str | None = None
    """With `--since`, the `reason` of each violation that is let through."""
    cores: int = 1
    """How many should share the work of printing it."""

    @property
    def allowed(self) -> bool:
        return not self.errors and all(result.decision.allowed for result in self.results)

    def trace_sources(self) -> None:
        """Pointing into a chart's values takes more renders. Run them in parallel, beforehand."""
        if not self.renderings:
            return
        from webhook.builds.programs import in_parallel

        with_findings = {
            self.renderings[each.workload.build]
            for each in self.results
            if each.workload.build and (each.decision.violations or each.decision.warnings)
        }
        list(in_parallel(lambda rendering: rendering.prepare(), with_findings))


def check_workloads(inputs: Inputs, live: Mapping[str, Namespace], *, strict: bool) -> CheckReport:
    """`live` holds the cluster's namespaces, where there is a cluster."""
    namespaces, date = inputs.namespaces(live), today()
    cache, outages = DecisionCache[Decision](), Outages(inputs.policy)

    def judge(each: tuple[WorkloadManifest, Namespace]) -> Iterator[_Verdict]:
        workload, namespace = each
        pod = workload.pod
        try:
            if workload.review:
                decision = _apply_strict(workload.review.decide(pod, namespace, date), strict)
            elif workload.fragment:
                alone = replace(namespace, limit_ranges=(), quotas=())
                decision = decide(pod, Context.of(pod, workload.kind, inputs.policy, alone, date))
            else:
                ref = workload.ref if workload.kind.template_path else None
                context = Context.of(pod, workload.kind, inputs.policy, namespace, date, None, ref)
                decision = cache.get(pod, context, _apply_strict, strict)
        except InputError as error:
            yield error
        else:
            outage = outages.case(pod, workload.kind, namespace, namespace.quotas).of(decision)
            yield of_written_values(decision, pod) if workload.fragment else decision, outage

    results, errors = [], list(inputs.errors)
    cores = inputs.cores if len(namespaces) >= MIN_ITEMS else 1
    placed = zip(inputs.workloads, namespaces, strict=True)
    for (workload, namespace), [verdict] in spread(judge, placed, cores):
        if isinstance(verdict, InputError):
            position = workload.position()
            errors.append(type(verdict)(verdict.cause, position.file, position.line))
        else:
            results.append(CheckResult(workload, namespace, *verdict))
    add_quota_warnings(results)
    add_autoscaler_warnings(results, inputs)
    unchecked = list({str(each): each for each in inputs.unchecked}.values())
    notes = [*dict.fromkeys(inputs.notes), *unchecked_notes(unchecked)]
    notes += [
        f"the webhooks exclude namespace {printable(name)}, so everything in it is allowed"
        for name in sorted({each.name for each in namespaces if each.excluded})
    ]
    notes += sorted({note for result in results for note in _unknown_overhead(result)})
    # Each process would find the lines of a whole List again, or render a chart to find its own.
    if inputs.renderings or any(each.source.path for each in inputs.workloads):
        cores = 1
    counts = inputs.file_count, inputs.object_count
    return CheckReport(
        results, errors, *counts, strict, notes, inputs.renderings, unchecked=unchecked, cores=cores
    )


def planned_fixes(report: CheckReport) -> Iterator[tuple[int, SourceEdits, list[Change]]]:
    """For each result that `--fix` changes: its index, its edits, and the limits that are guesses.

    Defaults that the webhook would add are included only if the report is strict.
    """
    needs_no_edit: set[Context] = set()
    for index, result in enumerate(report.results):
        workload, context = result.workload, result.decision.context
        if workload.review or context in needs_no_edit:
            continue
        plan = plan_fixes(workload.pod, context, with_defaults=report.strict)
        if workload.fragment:
            if edits := [e.under(workload.fragment) for e in corrections(plan.edits, workload.pod)]:
                yield index, (workload.source, edits), []
        elif edits := [edit.under(workload.kind.template_path) for edit in plan.edits]:
            yield index, (workload.source, edits), plan.guesses
        else:
            needs_no_edit.add(context)


def _unknown_overhead(result: CheckResult) -> Iterator[str]:
    """Overhead matters only where the pod's total is bounded, by the policy or by a quota."""
    spec, context = result.workload.pod.spec, result.decision.context
    name = spec and not spec.overhead and spec.runtime_class_name
    is_bounded = context.quotas or context.policies[POD_LEVEL].pod
    if name and name not in result.namespace.runtime_overheads and is_bounded:
        yield (
            f"RuntimeClass {quoted(name)} is not known, so its overhead is not counted; "
            "add it to the input"
        )


def _apply_strict(decision: Decision, strict: bool) -> Decision:
    """With `--strict`, each change that the patch would make is a violation."""
    if not (strict and decision.changes):
        return decision
    changes = [change.as_violation() for change in decision.changes]
    return replace(decision, violations=[*decision.violations, *changes])
