"""What holds of every recommendation, for generated pods, policies and use."""

import random
from itertools import product

import jsonpatch
import pytest
from msgspec.structs import replace

from tests.support import objects
from tests.support.generated import random_pod
from tests.support.objects import decision, in_context, limit_range, namespace_with, policy
from webhook.kube.edit import json_patch
from webhook.kube.meta import OwnerReference
from webhook.kube.owners import WorkloadRef
from webhook.kube.quantity import Quantity
from webhook.kube.resources import CPU, MEMORY, SIDES, STANDARD, STORAGE
from webhook.recommend.recommendation import recommend_for
from webhook.recommend.today import Today
from webhook.usage.model import DAY, Kill, WorkloadUsage
from webhook.usage.need import need_of
from webhook.workloads.workload import Workload

REF = WorkloadRef("shop", "Pod", "app", "")
WEEK = 7 * DAY
POLICIES = [
    None,
    "extends: guaranteed",
    "extends: none",
    "patch: fix",
    "patch: none",
    "containers: {cpu: {maxRatio: 2, limit: {default: 1}}, memory: {limit: {max: 4Gi}}}",
]
NAMESPACES = [namespace_with(), namespace_with(limit_range("default: {memory: 256Mi, cpu: 1}"))]


def random_usage(choose, admitted, history):
    """Of a pod that ran with these limits, or with none."""
    usage, is_limited = WorkloadUsage(), choose.random() < 0.5
    for container in admitted.containers:
        usage.add_cpu(container.name, choose.randrange(2000))
        for resource in (MEMORY, STORAGE):
            measured = usage["container", container.name, resource]
            limit = container.limits.get(resource, 0) // 1000 * is_limited
            peak = choose.randint(1, limit or 1500 << 20)
            measured.add_reading(peak, limit, choose.choice([None, peak // 2, peak]))
            measured.history = history
            if resource == MEMORY and choose.random() < 0.7:
                measured.add_mark(peak * choose.choice([1, 3]), limit, choose.choice([60, 2 * DAY]))
    return usage


@pytest.mark.parametrize(("history", "lower"), [(0, False), (0, True), (WEEK, False), (WEEK, True)])
@pytest.mark.parametrize("spec", POLICIES)
def test_sizes_pass_take_nothing_away_and_then_stay(spec, history, lower):
    choose, governing, passed, lowered = random.Random(1), policy(spec), 0, 0
    for _ in range(150):
        written, namespace = random_pod(choose), choose.choice(NAMESPACES)
        pod, context = in_context(written, governing, namespace=namespace)
        today = decision(written, governing, namespace=namespace)
        usage = random_usage(choose, today.pod, history)
        workload = Workload(REF, OwnerReference(), usage=usage, packed_pod=Workload.pack(pod))
        workload.is_enforced = True

        result = recommend_for(pod, context, Today(workload), lower=lower)

        assert (CPU, "limit", None) not in {(c.resource, c.side, c.was) for c in result.changes}
        if result.problems:
            continue
        passed += 1
        fixed = jsonpatch.apply_patch(written, json_patch(result.edits))
        decided = decision(fixed, governing, namespace=namespace)
        assert decided.allowed, written
        for old, new in zip(today.pod.containers, decided.pod.containers, strict=True):
            for resource, side in product(STANDARD, SIDES):
                before, after = old.on(side).get(resource), new.on(side).get(resource)
                need = need_of(usage, ("container", new.name, resource))
                if before and after is not None and after < before:
                    lowered += 1
                    assert lower and history and after >= need.peak, written
                if side == "limit" and after and resource != CPU:
                    assert after >= need.amount, written
        pod, context = in_context(fixed, governing, namespace=namespace)
        workload.packed_pod = Workload.pack(pod)
        assert recommend_for(pod, context, Today(workload), lower=lower).changes == [], written
    assert passed > 10
    assert bool(lowered) == bool(lower and history)


KILL = Kill("OOMKilled", "container", "app", MEMORY, Quantity.parse("512Mi"), "old")
FAILURE = replace(KILL, reason="Error", exit_code=137, is_at_limit=False)


@pytest.mark.parametrize(
    ("kill", "why"), [(None, None), (KILL, "it was OOMKilled"), (FAILURE, "exit code 137")]
)
def test_nothing_is_lowered_after_a_kill(kill, why):
    pod, context = in_context(objects.pod(objects.container(memory="4Gi/4Gi")))
    workload = Workload(REF, OwnerReference(), packed_pod=Workload.pack(pod), scheduled_pods=2)
    workload.usage[KILL.key].add_reading(100 << 20, 4 << 30)
    workload.usage[KILL.key].history = WEEK
    if kill:
        workload.usage.add_kill(kill)

    kept, lowered = (
        recommend_for(pod, context, Today(workload), lower=each) for each in (False, True)
    )

    limit = lowered.recommended(lowered.written.containers[0]).limits[MEMORY]
    assert (kept.changes, str(limit)) == ([], "4Gi" if kill else "128Mi")
    assert kept.reclaimable_in_all == ({} if kill else {MEMORY: Quantity.parse("7936Mi")})
    assert not kill or why in lowered.notes[0]
