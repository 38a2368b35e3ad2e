"""Every workload's decision, and all that stood in the way of one."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from webhook.check.inputs import Entry, Inputs
from webhook.engine.clock import today
from webhook.engine.context import Context
from webhook.engine.decide import decide
from webhook.engine.decision import Decision
from webhook.engine.simulate import plan_fixes
from webhook.errors import InputError
from webhook.kube.edit import Edit
from webhook.kube.namespace import Namespace
from webhook.text import printable


class Checked(Struct, gc=False):
    entry: Entry
    decision: Decision


class Report(Struct):
    checked: list[Checked]
    errors: list[InputError]
    """What could not be checked."""
    files: int
    objects: int
    strict: bool = False
    notes: list[str] = []
    fixable: bool = False
    fixed: list[str] = []
    """The files that were rewritten."""
    unfixed: list[InputError] = []

    @property
    def allowed(self) -> bool:
        return not self.errors and all(each.decision.allowed for each in self.checked)


def judge(inputs: Inputs, live: Mapping[str, Namespace], *, strict: bool) -> Report:
    """`live` holds the cluster's namespaces, where there is a cluster."""
    namespaces = inputs.namespaces(live)
    report = Report([], list(inputs.errors), inputs.files, inputs.objects, strict, [*inputs.notes])
    for entry in inputs.entries:
        namespace = namespaces[entry.namespace]
        try:
            if entry.question:
                decision = entry.question.decide(entry.pod, namespace, today())
            else:
                context = Context.of(entry.pod, entry.workload, inputs.policy, namespace, today())
                decision = decide(entry.pod, context)
        except InputError as error:
            report.errors.append(entry.place.error((), error.cause, type(error)))
            continue
        if strict and decision.changes:
            unwritten = [change.as_violation() for change in decision.changes]
            decision = replace(decision, violations=[*decision.violations, *unwritten])
        report.checked.append(Checked(entry, decision))
    report.fixable = any(mendable(inputs, namespaces))
    excluded = sorted(name for name, each in namespaces.items() if each.excluded)
    report.notes += [
        f"the webhooks leave out {printable(name)}, so all is allowed there" for name in excluded
    ]
    return report


def mendable(
    inputs: Inputs, namespaces: Mapping[str, Namespace]
) -> Iterator[tuple[Entry, list[Edit]]]:
    """The workloads that `--fix` would edit, each with the decision that says how."""
    for entry in inputs.entries:
        namespace = namespaces[entry.namespace]
        with suppress(InputError):  # `judge` reports it.
            context = Context.of(entry.pod, entry.workload, inputs.policy, namespace, today())
            if not entry.question and (edits := plan_fixes(entry.pod, context)):
                yield entry, edits
