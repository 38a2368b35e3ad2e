"""The API server evaluates the skip condition, and must skip no pod that the engine would touch."""

import os
import random
from collections import Counter

import pytest

from tests.support.apiserver import eventually, free_ports
from tests.support.generated import random_pod, random_policy
from tests.support.objects import container, decision, pod, policy
from tests.support.registration import CONFIGURATIONS
from tests.support.skipping import (
    POD_WIDE,
    completed,
    nearly_complete,
    needs_webhook,
    pod_wide_cases,
)
from webhook.kube.namespace import Namespace
from webhook.policy.skip.condition import SkipCondition
from webhook.replica import routing

POLICIES = int(os.environ.get("SKIP_POLICIES", "100"))
PODS_EACH = 30


def guard(api, governing, name):
    """A namespace in which every pod that is not skipped goes to a webhook that is down."""
    (port,) = free_ports(1)
    needs_us = {"name": "needs-us", "expression": f"!({SkipCondition(governing).cel})"}
    # As a mutating webhook, it also meets the pods that the API server would refuse.
    entry = routing.MUTATING[routing.DEFAULTS] | {
        "matchConditions": [needs_us],
        "name": routing.DEFAULTS,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": f"https://127.0.0.1:{port}"},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
    }
    body = {"metadata": {"name": name}, "webhooks": [entry]}
    created = api.http.post(CONFIGURATIONS.format("mutating"), json=body)
    assert created.is_success, created.text
    api.make_namespace(name)
    eventually(lambda: not is_skipped(api, name, pod(container(memory="/1m"))))
    return Namespace.named(name)


def is_skipped(api, namespace, written):
    response = api.http.post(f"/api/v1/namespaces/{namespace}/pods?dryRun=All", json=written)
    assert "expression" not in response.text, "the condition raised an error"
    return "failed calling webhook" not in response.text


def test_only_pods_that_need_nothing_are_skipped(api, minor):
    counts = Counter()
    for seed in range(POLICIES):
        rng = random.Random(seed)
        governing = random_policy(rng) if seed % 10 else policy()
        namespace = guard(api, governing, f"{rng.choice(['s', 'test-'])}{seed}")
        condition = SkipCondition(governing)
        for _ in range(PODS_EACH):
            written = nearly_complete(rng, governing, namespace, pod_level=minor >= 34)
            decided = decision(written, governing, namespace=namespace)
            needs_us = needs_webhook(decided)

            skipped = is_skipped(api, namespace.name, written)

            assert not (skipped and needs_us), (seed, written)
            if not needs_us:
                predicted = condition.holds(decided.pod, condition.scopes_in(namespace.name))
                assert predicted == skipped, (seed, written)
            counts[skipped, needs_us] += 1
        api.http.delete(f"{CONFIGURATIONS.format('mutating')}/{namespace.name}")

    assert min(counts[True, False], counts[False, True]) > POLICIES * PODS_EACH / 6, counts


@pytest.mark.parametrize("preset", ["default", "guaranteed", "none"])
def test_nearly_every_complete_pod_is_skipped(api, preset):
    governing, rng = policy({"extends": preset}), random.Random(0)
    namespace = guard(api, governing, preset + "-preset")
    pods = [completed(random_pod(rng, pod_level=False), governing, namespace) for _ in range(600)]
    complete = [each for each in pods if not decision(each, governing).violations]

    skipped = sum(is_skipped(api, namespace.name, each) for each in complete)

    assert len(complete) > 150
    assert skipped >= 0.95 * len(complete)


@pytest.mark.parametrize("rule", POD_WIDE)
def test_a_rule_that_one_container_brings_holds_for_the_whole_pod(api, rule):
    governing, cases = pod_wide_cases(rule)
    name = guard(api, governing, f"pod-wide-{POD_WIDE.index(rule)}").name
    condition = SkipCondition(governing)

    for written, may_skip in cases:
        decided = decision(written, governing)
        assert decided.allowed == may_skip
        assert is_skipped(api, name, written) == may_skip
        assert condition.holds(decided.pod, condition.scopes_in(name)) == may_skip


def test_many_overrides_cost_only_their_own_namespaces_the_skip(api):
    overrides = [
        {"match": {"namespaces": [f"team-{n}"]}, "containers": {"cpu": {"limit": {"max": n + 1}}}}
        for n in range(1000)
    ]
    governing = policy({"overrides": overrides})
    condition = SkipCondition(governing)
    small, large = (
        pod(container(cpu=f"1/{cores}", memory="1G/1G", storage="1G/1G")) for cores in (1, 2)
    )

    for name, expected in (
        ("team-0", [True, False]),
        ("team-999", [False, False]),
        ("team-9990", [True, True]),
    ):
        guard(api, governing, name)
        scopes = condition.scopes_in(name)
        assert [is_skipped(api, name, each) for each in (small, large)] == expected
        assert [condition.holds(decision(each).pod, scopes) for each in (small, large)] == expected


def test_a_pod_that_is_malformed_or_costly_comes_to_us_without_an_error(api):
    overrides = [
        {"match": {"containers": [f"c{n}*"]}, "containers": {"cpu": {"limit": {"max": n + 1}}}}
        for n in range(40)
    ]
    governing = policy({"overrides": overrides, "pod": {"memory": {"limit": {"max": "1e1000"}}}})
    name = guard(api, governing, "costly").name
    whole = {"cpu": "1/1", "memory": "1G/1G", "storage": "1G/1G"}
    many = {f"example.com/r{n}": "1" for n in range(5000)}

    assert is_skipped(api, name, pod(*(container(f"c{n}", **whole) for n in range(32))))
    for written in (
        pod() | {"spec": {"containers": None}},
        pod() | {"spec": {}},
        pod(*(container(f"c{n}", **whole) for n in range(2000))),
        pod(container("c" * 500_000, **whole)),
        pod(container(**whole | {"memory": f"{'0' * 500_000}1G/1G"})),
        pod(container(resources={"limits": many})),
        pod(container(**whole), volumes=[{"name": f"v{n}"} for n in range(20_000)]),
    ):
        assert not is_skipped(api, name, written)
