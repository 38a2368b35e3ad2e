"""The sizes for one pod template, once the engine has shown that they pass the policy."""

from collections import Counter
from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from webhook.capacity.pod_allocation import Totals, scheduled_requests
from webhook.engine.context import Context
from webhook.engine.decision import Decision
from webhook.engine.edits import edits_for
from webhook.engine.findings import POD_LEVEL, Change, Violation
from webhook.kube.edit import Edit
from webhook.kube.pod import Pod
from webhook.kube.pod_resources import PodResources, ResourceRequirements
from webhook.kube.resources import COMPUTE, CPU, MEMORY, STANDARD, STORAGE
from webhook.kube.totals import effective_total
from webhook.recommend.draft import Draft
from webhook.recommend.sizer import Sizer, container_key
from webhook.recommend.today import Today
from webhook.text import quoted
from webhook.usage.need import Need, doubts_about, duration, need_of
from webhook.usage.sizes import subject_of
from webhook.workloads.decisions import QuotaUse, quota_use
from webhook.workloads.workload import Workload


class Recommendation(Struct):
    today: Today
    written: PodResources
    changes: list[Change]
    requests: Totals
    """Of one pod with these changes, where the policy is enforced."""
    limits_storage: bool
    quota: QuotaUse | None = None
    """What that pod takes of its quotas. None if there are none, or nothing changes."""
    reclaimable: Totals = {}
    """What each pod requests less with `--lower`, whether or not that was given."""
    notes: list[str] = []
    """What is left alone, and why."""
    problems: list[str] = []
    """Why no sizes both cover its need and pass."""

    @property
    def workload(self) -> Workload:
        return self.today.workload

    @property
    def edits(self) -> list[Edit]:
        return edits_for(self.written, self.changes)

    @property
    def reclaimable_in_all(self) -> Totals:
        pods = self.workload.scheduled_pods
        return {resource: each * pods for resource, each in self.reclaimable.items() if pods}

    def need(self, container: ResourceRequirements, resource: str) -> Need:
        return need_of(self.workload.usage, container_key(container, resource))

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


def recommend_for(pod: Pod, context: Context, today: Today, *, lower: bool) -> Recommendation:
    """`pod` is the workload's template in the cluster, or in a file."""
    kept, usage = _size(pod, context, today, lower=False), today.workload.usage
    doubts = (doubts_about(usage, c.name, r) for c in kept.written.containers for r in COMPUTE)
    if not lower and all(doubts):
        return kept
    lowered = _size(pod, context, today, lower=True)
    if len(lowered.problems) > len(kept.problems):
        kept.notes += ["nothing is lowered, since the lower sizes would not pass"] if lower else []
        return kept
    chosen = lowered if lower else kept
    chosen.reclaimable = dict(Counter(kept.requests) - Counter(lowered.requests))
    return chosen


def _size(pod: Pod, context: Context, today: Today, *, lower: bool) -> Recommendation:
    draft, workload = Draft(pod, _as_enforced(context)), today.workload
    before = draft.decide()

    def recommendation(decision: Decision) -> Recommendation:
        requests = scheduled_requests(decision.pod)
        has_limit = any(STORAGE in each.limits for each in decision.pod.containers)
        return Recommendation(today, draft.written, draft.changes, requests, has_limit)

    unchanged = recommendation(before)
    sizer = Sizer(draft, pod, today, lower=lower)
    sizer.run()
    after = _corrected(draft, workload)
    obstacles = [str(v) for v in after.denials if _is_ours(v, before, draft.changes)]
    obstacles += _too_large_for_nodes(before.pod, after.pod, today.largest_node)
    if obstacles:
        unchanged.notes = sizer.notes
        unchanged.problems = sizer.problems + [
            f"nothing is recommended, since with the sizes that it needs: {each}"
            for each in obstacles
        ]
        return unchanged
    sized = recommendation(after)
    sized.notes = [*sizer.notes, *_notes(draft, after, workload)]
    sized.problems = [*sizer.problems, *map(str, after.denials)]
    if context.quotas and sized.changes:
        sized.quota = quota_use(draft.decide(context))
    return sized


def _as_enforced(context: Context) -> Context:
    """Quotas are left out: they bound a namespace's total, and their owner can raise them.

    So are repairs, since sizes that are written into a manifest must pass as their author's.
    """
    policies = tuple(
        policy if policy.mode in ("enforce", "disabled") else replace(policy, mode="enforce")
        for policy in context.policies
    )
    return replace(context, policies=policies, baseline=None, quotas=(), origin="author")


def _corrected(draft: Draft, workload: Workload) -> Decision:
    """Correct what else is denied, such as an unequal request that there is no reading for."""
    decision = draft.decide()
    if decision.allowed:
        return decision
    for change in draft.corrections():
        index, resource, side = change.index, change.resource, change.side
        assert resource and side
        if side == "request":
            is_barred = bool(workload.autoscalers.controls(resource, change.name))
        else:  # A limit where there was none, or one of 0, would be a guess.
            is_barred = not change.was or (
                resource == CPU and not draft.is_written(index, CPU, side)
            )
        if change.value is None:  # A LimitRange's default would take the place of no limit.
            is_barred = any(resource in r.default_limits for r in decision.context.limit_ranges)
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
    before: PodResources, after: PodResources, largest_node: Mapping[str, int]
) -> Iterator[str]:
    for resource in STANDARD:
        old, new = (effective_total(each, resource, "request") for each in (before, after))
        largest = largest_node.get(resource)
        if new and largest and new > max(largest, old or 0):
            yield f"a pod would request {new} of {resource}, which is more than any node has"


def _notes(draft: Draft, decision: Decision, workload: Workload) -> Iterator[str]:
    """What a reader must still check or do."""
    usage, containers = workload.usage, draft.written.containers
    for index, (written, admitted) in enumerate(
        zip(containers, decision.pod.containers, strict=True)
    ):
        if decision.context.policies[index].is_exempt:
            yield f"{written.subject}: left alone, since the policy does not apply to it"
            continue
        for resource, limit in admitted.limits.items():
            need = need_of(usage, ("container", written.name, resource))
            is_left = resource not in (*written.limits, CPU) and not draft.changes_limit(
                index, resource
            )
            is_short = (need.amount or 0) > limit
            if is_left and not need.is_complete and (resource == MEMORY or is_short):
                so_far = f", though so far it needs {need.amount}" if is_short else ""
                later = f"; look again in {duration(need.wait)}" if need.wait else ""
                yield (
                    f"{written.subject}: too little was measured to write its {resource} limit, "
                    f"which will be {limit}{so_far}{later}"
                )
    for kill in {kill.key: kill for kill in usage.kills if kill.limit}.values():
        if kill.reason != "Error" or kill.exit_code == 137:
            yield (
                f"{subject_of(kill.key)}: it was {kill.what} under a limit of {kill.limit}, where "
                "its readings stop, so it may need more; measure again once it runs"
            )
    if workload.ref.kind == "StatefulSet" and any(
        kill.reason == "OOMKilled" for kill in usage.kills
    ):
        yield "a StatefulSet may not replace a pod that keeps crashing; delete it after you apply"
    for change in decision.changes:
        if (change.resource, change.side, change.was) == (CPU, "limit", None):
            yield (
                f"{change.subject}: the policy needs a cpu limit, and the webhook will set "
                f"{change.value}; write one with room for bursts, as none is ever recommended"
            )
    measured = {name for scope, name, _ in usage.measurements if scope == "container"}
    for name in sorted(measured - {each.name for each in containers}):
        if amount := need_of(usage, ("container", name, MEMORY)).amount:
            yield (
                f"container {quoted(name)} is not in the template, so it is injected or was "
                f"removed; it needs {amount} of memory"
            )
