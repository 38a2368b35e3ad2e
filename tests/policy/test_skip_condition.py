"""The skip condition, evaluated by a CEL library, must skip no pod that the engine would touch.

It needs no program. tests/apiserver/test_skip_condition.py asks the same of a real API server.
"""

import copy
import random
from collections import Counter
from contextlib import suppress

import pytest

from tests.support.cel import compile_condition
from tests.support.generated import random_policy
from tests.support.objects import container, decision, pod, policy
from tests.support.skipping import nearly_complete, needs_webhook
from webhook.kube.namespace import Namespace
from webhook.kube.quantity import Quantity, QuantityError
from webhook.policy.skip.condition import SkipCondition

POLICIES, PODS_EACH = 100, 15
WHOLE = {"cpu": "1/1", "memory": "1Gi/1Gi", "storage": "1Gi/1Gi"}


def as_received(written):
    """As admission sees it: amounts are respelled, and a missing request is the limit."""

    def respell(values, key):
        with suppress(QuantityError):
            values[key] = str(Quantity.parse(values[key]))

    spec = copy.deepcopy(written["spec"])
    for each in spec["containers"] + spec.get("initContainers", []):
        resources = each.setdefault("resources", {})
        if limits := resources.get("limits"):
            resources["requests"] = limits | resources.get("requests", {})
        for values in resources.values():
            for resource in values:
                respell(values, resource)
    for volume in spec.get("volumes", []):
        if "sizeLimit" in volume.get("emptyDir", {}):
            respell(volume["emptyDir"], "sizeLimit")
    return written | {"spec": spec}


@pytest.mark.parametrize(
    ("spec", "resource", "passes", "fails"),
    [
        pytest.param("{}", "memory", "1024Mi/1Gi", "1023Mi/1Gi", id="request-below-limit"),
        pytest.param("{}", "memory", "/1Gi", "1025Mi/1Gi", id="request-above-equal-limit"),
        pytest.param("{}", "memory", "1G/1000M", "1G/1Gi", id="decimal-and-binary"),
        pytest.param("{}", "cpu", "999m/1", "1001m/1", id="request-above-limit"),
        pytest.param("extends: guaranteed", "cpu", "1000m/1", "999m/1", id="guaranteed"),
        pytest.param("containers: {cpu: {limit: {max: 2}}}", "cpu", "1/2", "1/2001m", id="max"),
        pytest.param("containers: {cpu: {request: {min: 1}}}", "cpu", "1/2", "999m/2", id="min"),
        pytest.param("containers: {cpu: {maxRatio: 2}}", "cpu", "1/2", "1/2001m", id="ratio"),
        pytest.param("pod: {cpu: {limit: {max: 3}}}", "cpu", "1/2", "1/2001m", id="pod-total"),
    ],
)
def test_the_condition_draws_the_line_where_the_engine_does(spec, resource, passes, fails):
    holds = compile_condition(SkipCondition(policy(spec)).cel)

    for amounts, is_skipped in ((passes, True), (fails, False)):
        written = pod(container("first", **WHOLE), container(**WHOLE | {resource: amounts}))

        assert needs_webhook(decision(written, spec)) != is_skipped
        assert holds(as_received(written), "shop") == is_skipped


def test_only_pods_that_need_nothing_are_skipped():
    counts = Counter()
    for seed in range(POLICIES):
        rng = random.Random(seed)
        governing = random_policy(rng) if seed % 10 else policy()
        namespace = Namespace.named(rng.choice(["shop", "test-1"]))
        holds = compile_condition(SkipCondition(governing).cel)
        for _ in range(PODS_EACH):
            written = nearly_complete(rng, governing, namespace, pod_level=True)
            needs_us = needs_webhook(decision(written, governing, namespace=namespace))

            skipped = holds(as_received(written), namespace.name)

            assert not (skipped and needs_us), (seed, written)
            counts[skipped, needs_us] += 1

    assert min(counts[True, False], counts[False, True]) > POLICIES * PODS_EACH / 6, counts
