"""What holds of every recommendation, for generated pods, policies and use."""

import random

import jsonpatch
import pytest
from msgspec.json import encode

from tests.support import objects
from tests.support.generated import random_pod
from tests.support.objects import decision, in_context, limit_range, namespace_with, policy
from webhook.kube.edit import json_patch
from webhook.kube.meta import OwnerReference
from webhook.kube.owners import WorkloadRef
from webhook.kube.quantity import Quantity
from webhook.kube.resources import CPU, MEMORY, STORAGE
from webhook.recommend.recommendation import recommend_for
from webhook.usage.model import DAY, WorkloadUsage
from webhook.workloads.workload import Workload

REF = WorkloadRef("shop", "Pod", "app", "")
POLICIES = [
    None,
    "extends: guaranteed",
    "extends: none",
    "patch: fix",
    "patch: none",
    "containers: {cpu: {maxRatio: 2, limit: {default: 1}}, memory: {limit: {max: 4Gi}}}",
]
NAMESPACES = [namespace_with(), namespace_with(limit_range("default: {memory: 256Mi, cpu: 1}"))]


def random_usage(choose, pod, history):
    usage = WorkloadUsage()
    for container, _ in pod.all_containers():
        used = usage.container(container.name)
        used.memory.add_reading(choose.randrange(1, 1500) << 20)
        used.storage.add_reading(choose.randrange(1, 900) << 20)
        used.add_cpu(choose.randrange(2000))
        used.memory.history, used.has_cpu_history = history, bool(history)
    return usage


@pytest.mark.parametrize("history", [0, 7 * DAY])
@pytest.mark.parametrize("spec", POLICIES)
def test_sizes_pass_cover_the_need_and_then_stay(spec, history):
    choose, governing, passed = random.Random(1), policy(spec), 0
    for _ in range(150):
        written, namespace = random_pod(choose), choose.choice(NAMESPACES)
        pod, context = in_context(written, governing, namespace=namespace)
        usage = random_usage(choose, pod, history)
        workload = Workload(REF, OwnerReference(), usage=usage, packed_pod=encode(pod))

        result = recommend_for(pod, context, workload, {})

        for change in result.changes:
            assert (change.resource, change.side, change.was) != (CPU, "limit", None)
            assert history or change.value is None or change.value >= (change.was or 0), written
        if result.problems:
            continue
        passed += 1
        fixed = jsonpatch.apply_patch(written, json_patch(result.edits))
        decided = decision(fixed, governing, namespace=namespace)
        assert decided.allowed, written
        for container in decided.pod.containers:
            used = usage.container(container.name)
            for resource, measured in ((MEMORY, used.memory), (STORAGE, used.storage)):
                assert (container.limits.get(resource) or measured.need) >= measured.need, written
        pod, context = in_context(fixed, governing, namespace=namespace)
        workload.packed_pod = encode(pod)
        assert recommend_for(pod, context, workload, {}).changes == [], written
    assert passed > 10


@pytest.mark.parametrize(("killed_at", "limit"), [(None, "128Mi"), ("512Mi", "4Gi")])
def test_nothing_is_lowered_after_a_kill(killed_at, limit):
    pod, context = in_context(objects.pod(objects.container(memory="4Gi/4Gi")))
    workload = Workload(REF, OwnerReference(), packed_pod=encode(pod))
    memory = workload.usage.container("app").memory
    memory.add_reading(100 << 20)
    memory.history, memory.killed_at = 7 * DAY, killed_at and Quantity.parse(killed_at)

    result = recommend_for(pod, context, workload, {})

    assert str(result.recommended(result.written.containers[0]).limits[MEMORY]) == limit
