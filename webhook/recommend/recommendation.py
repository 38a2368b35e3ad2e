"""The sizes for one pod template, once the engine has shown that they pass the policy."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from webhook.engine.context import Context
from webhook.engine.decision import Decision
from webhook.engine.edits import edits_for
from webhook.engine.findings import POD_LEVEL, Change, Violation
from webhook.kube.edit import Edit
from webhook.kube.pod import Pod
from webhook.kube.pod_resources import PodResources, ResourceRequirements
from webhook.kube.resources import CPU, STANDARD
from webhook.kube.totals import effective_total
from webhook.recommend.draft import Draft
from webhook.recommend.notes import sizing_notes
from webhook.recommend.sizer import Sizer
from webhook.recommend.workload import MeasuredWorkload
from webhook.text import quoted


class Recommendation(Struct):
    workload: MeasuredWorkload
    written: PodResources
    changes: list[Change]
    pod: Pod
    """With the changes."""
    admitted: PodResources
    """What that pod gets where the policy is enforced."""
    notes: list[str] = []
    """What is left alone, and why."""
    problems: list[str] = []
    """Why no sizes both cover its need and pass."""

    @property
    def edits(self) -> list[Edit]:
        return edits_for(self.written, self.changes)

    def raises(self, resource: str | None) -> bool:
        """Whether it writes a higher value for this resource, or one where there was none."""
        return any(
            change.resource == resource and (change.value or 0) > (change.was or 0)
            for change in self.changes
        )

    def recommended(self, current: ResourceRequirements) -> ResourceRequirements:
        """One of the `resources` fields in `written`, with the changes made."""
        after = replace(current, requests={**current.requests}, limits={**current.limits})
        for change in self.changes:
            if change.path == current.path and change.side and change.resource:
                after.on(change.side).pop(change.resource, None)
                if change.value is not None:
                    after.on(change.side)[change.resource] = change.value
        return after


def recommend_for(pod: Pod, context: Context, workload: MeasuredWorkload) -> Recommendation:
    """`pod` is the workload's template in the cluster, or in a file."""
    context = _as_enforced(context)
    untouched = Draft(pod, context)
    before = untouched.decide()
    unchanged = Recommendation(workload, untouched.written, [], pod, before.pod)
    if vpa := workload.autoscalers.vertical:
        unchanged.notes = [f"left alone, since VerticalPodAutoscaler {quoted(vpa)} manages it"]
        unchanged.problems = [*map(str, before.denials)]
        return unchanged

    for may_lower in (True, False):
        draft = Draft(pod, context)
        sizer = Sizer(draft, pod, workload, may_lower)
        sizer.run()
        after = _corrected(draft, workload)
        obstacles = [str(v) for v in after.denials if _is_ours(v, before, draft.changes)]
        obstacles += _too_large_for_nodes(before.pod, after.pod, workload)
        if not obstacles:
            notes = [*sizer.notes, *sizing_notes(draft, after, workload)]
            problems = [*sizer.problems, *map(str, after.denials)]
            return Recommendation(
                workload, draft.written, draft.changes, draft.pod, after.pod, notes, problems
            )
    unchanged.notes = sizer.notes
    unchanged.problems = sizer.problems + [
        f"nothing is recommended, since with the sizes that it needs: {each}" for each in obstacles
    ]
    return unchanged


def _as_enforced(context: Context) -> Context:
    """Quotas are left out: they bound a namespace's total, and their owner can raise them."""
    policies = tuple(
        policy if policy.mode in ("enforce", "disabled") else replace(policy, mode="enforce")
        for policy in context.policies
    )
    return replace(context, policies=policies, baseline=None, quotas=())


def _corrected(draft: Draft, workload: MeasuredWorkload) -> Decision:
    """Correct what else is denied, such as an unequal request that there is no reading for."""
    decision = draft.decide()
    if decision.allowed:
        return decision
    for change in draft.corrections():
        index, resource, side = change.index, change.resource, change.side
        assert resource and side
        if side == "request":
            is_barred = bool(workload.autoscalers.depending_on(resource, change.name))
        else:
            is_barred = resource == CPU and not draft.is_written(index, CPU, side)
        if not is_barred:
            draft.set(index, resource, side, change.value)
    return draft.decide()


def _is_ours(denial: Violation, before: Decision, changes: list[Change]) -> bool:
    """Whether our sizes are at fault, as opposed to something that was denied already."""
    if denial.key not in {each.key for each in before.denials}:
        return True
    return denial.rule != "required" and any(
        change.resource == denial.resource and denial.index in (change.index, POD_LEVEL)
        for change in changes
    )


def _too_large_for_nodes(
    before: PodResources, after: PodResources, workload: MeasuredWorkload
) -> Iterator[str]:
    for resource in STANDARD:
        old, new = (effective_total(each, resource, "request") for each in (before, after))
        largest = workload.largest_node.get(resource)
        if new and largest and new > max(largest, old or 0):
            yield f"a pod would request {new} of {resource}, which is more than any node has"
