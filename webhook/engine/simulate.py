"""Step 1: the pod that a written or incoming one will become, by Kubernetes' defaults and ours."""

from collections.abc import Container, Sequence

from msgspec import Struct
from msgspec.structs import replace

from webhook.engine.constraints import adjust_constraints
from webhook.engine.context import Context
from webhook.engine.defaults import (
    add_defaults,
    add_size_limits,
    lacks_a_default,
    pin_limit_range_values,
)
from webhook.engine.edits import edits_for
from webhook.engine.findings import POD_LEVEL, Change, Violation
from webhook.engine.fixes import may_correct_any, raise_values, remove_limits
from webhook.engine.learned import broken_bounds, supply_learned, take_back
from webhook.engine.modes import patch_options
from webhook.engine.pod_level import make_room_for_injected, update_sums
from webhook.engine.simulated_pod import SimulatedPod
from webhook.kube.defaulting import apply_defaults, mark_limit_range_values
from webhook.kube.edit import Edit
from webhook.kube.pod import Pod
from webhook.kube.pod_resources import PodResources, read_overhead, read_resources
from webhook.kube.workloads import POD
from webhook.policy.effective import EffectivePolicy


class FixPlan(Struct):
    """What `check --fix` writes into a pod."""

    edits: list[Edit]
    guesses: list[Change]
    """The limits among the edits that the author did not choose."""
    pod: PodResources


def simulate_admission(
    pod: Pod,
    context: Context,
    *,
    as_if_enforced: bool = False,
    no_defaults: Container[int] = (),
    sized_by: Sequence[EffectivePolicy] = (),
) -> SimulatedPod:
    """With `as_if_enforced`, containers in the modes `warn` and `audit` are patched too.

    Those whose index is in `no_defaults` get only corrections. `sized_by` replaces the context's
    policies in saying how far a limit may grow.
    """

    def simulate(*, anew: bool) -> SimulatedPod:
        cuts: tuple[str, ...] = ()
        while True:
            simulated = _arriving(pod, context, as_if_enforced)
            if anew:
                take_back(simulated)
            _patch(simulated, no_defaults)
            if not (context.learned and simulated.changes):
                return simulated
            if not (refused := supply_learned(simulated, sized_by or context.policies, cuts)):
                return simulated
            # Falling back to the default would kill what has grown into its size.
            cuts = (*cuts, *refused)

    simulated = simulate(anew=False)
    # A container that was injected since our first call may have taken the room of a size.
    if context.first_patch and any(each.index == POD_LEVEL for each in broken_bounds(simulated)):
        simulated = min(simulated, simulate(anew=True), key=lambda each: len(broken_bounds(each)))
    # This comes last, or a LimitRange's limit would pass for one of ours, and be raised.
    if simulated.limit_ranges and context.webhook == "mutate":
        for index in simulated.indexes():
            if simulated.is_patched[index]:
                pin_limit_range_values(simulated, index)
    return simulated


def lost_changes(pod: Pod, final: SimulatedPod, violations: list[Violation]) -> list[Change]:
    """What the mutating webhook would still do to a pod that is past it."""
    may_be_corrected = violations and any(may_correct_any(final, i) for i in final.indexes())
    if not (may_be_corrected or lacks_a_default(final)):
        return []
    # A LimitRange has had its turn, and will not put back a limit that we removed.
    context = replace(final.context, webhook="mutate", limit_ranges=())
    return list(simulate_admission(pod, context).changes.values())


def plan_fixes(pod: Pod, context: Context, *, with_defaults: bool = True) -> FixPlan:
    """Every correction, whatever `mode` and `patch` say.

    Without `with_defaults`, a default is planned only where the webhook would add none.
    """
    indexes = [*range(len(context.policies) - 1), POD_LEVEL]
    left_to_webhook = {i for i in indexes if context.policies[i].patch != "none"}
    policies = tuple(
        policy if policy.is_exempt else replace(policy, mode="enforce", patch="fix")
        for policy in context.policies
    )
    as_pod = replace(context, kind=POD, webhook=None, policies=policies)
    no_defaults = () if with_defaults else left_to_webhook
    # A limit that is written no longer grows, so it must not be less than was learned.
    simulated = simulate_admission(pod, as_pod, no_defaults=no_defaults, sized_by=context.policies)
    changes = simulated.changes.values()
    guesses = [c for c in changes if c.side != "request" and c.was is None and c.value is not None]
    return FixPlan(edits_for(simulated.pod, changes), guesses, simulated.pod)


def _arriving(pod: Pod, context: Context, as_if_enforced: bool) -> SimulatedPod:
    options, is_patched, is_final = [], [], context.is_final
    for policy in context.policies:
        options.append(own := patch_options(policy))
        is_in_force = not is_final if policy.mode == "enforce" else as_if_enforced
        is_patched.append(is_in_force and own.patch != "none")
    resources = read_resources(pod)
    if context.overhead and not is_final:
        resources.overhead = read_overhead(dict(context.overhead))
    if resources.limit_ranger_annotation:
        mark_limit_range_values(resources, context.limit_ranges)
    return SimulatedPod(resources, context, context.pending_limit_ranges, options, is_patched)


def _patch(simulated: SimulatedPod, no_defaults: Container[int]) -> None:
    _default_and_patch(simulated, no_defaults)
    if simulated.changes and (simulated.limit_ranges or simulated.pod.pod_level):
        # After a patch the API server fills in its defaults again, so patch for those too.
        _default_and_patch(simulated, no_defaults)
        apply_defaults(simulated.pod)
        adjust_constraints(simulated)


def _default_and_patch(simulated: SimulatedPod, no_defaults: Container[int]) -> None:
    apply_defaults(simulated.pod, simulated.limit_ranges)
    if simulated.context.may_outgrow_pod_level and any(simulated.is_patched):
        make_room_for_injected(simulated)
    adjust_constraints(simulated)
    if not any(simulated.is_patched):
        return
    patched = [index for index in simulated.indexes() if simulated.is_patched[index]]
    fixed = [index for index in patched if may_correct_any(simulated, index)]
    is_waiting = False
    for index in fixed:
        remove_limits(simulated, index)
        is_waiting |= raise_values(simulated, index, before_defaults=True)
    if fixed and simulated.changes:
        update_sums(simulated)
        adjust_constraints(simulated)
    if (
        simulated.pod.empty_dirs
        and simulated.is_patched[POD_LEVEL]
        and POD_LEVEL not in no_defaults
    ):
        add_size_limits(simulated)
    for index in patched:
        if index not in no_defaults:
            add_defaults(simulated, index)
    for index in fixed if is_waiting or simulated.changes else ():
        if index not in no_defaults:
            raise_values(simulated, index)  # A request of 0 may now have a limit to rise to.
    if simulated.pod.pod_level and simulated.changes:
        update_sums(simulated)
