"""The API server evaluates the skip condition, and must skip no pod that the engine would touch."""

import os
import random
from collections import Counter

import jsonpatch
import pytest

from tests.support.apiserver import eventually, free_ports
from tests.support.generated import AMOUNTS, STANDARD, random_pod, random_policy
from tests.support.objects import container, decision, pod, policy
from tests.support.registration import CONFIGURATIONS
from webhook.kube.edit import json_patch
from webhook.kube.namespace import Namespace
from webhook.policy.skip.condition import SkipCondition
from webhook.replica import routing

POLICIES = int(os.environ.get("SKIP_POLICIES", "100"))
PODS_EACH = 30
ODD_AMOUNTS = [
    *("0", "Mi", "m", "1n", "512m", "512", "100", "500M", "1e3", "1e1001", "1Ki", "-1", "8Ei"),
    *("1073741824", "1048576Ki", "1024Mi", "1.0Gi", "1073741825", "1000m", "1001m", "0.1Gi"),
]


def guard(api, governing, name):
    """A namespace in which every pod that is not skipped goes to a webhook that is down."""
    (port,) = free_ports(1)
    entry = routing.last_mutating(SkipCondition(governing).cel)[routing.DEFAULTS] | {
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


def completed(written, governing, namespace):
    edits = decision(written, governing, namespace=namespace).edits
    return jsonpatch.apply_patch(written, json_patch(edits))


def nearly_complete(rng, governing, namespace, pod_level):
    """As the policy's own patch leaves it, but often with one value changed or missing."""
    for _ in range(10):
        written = completed(random_pod(rng, pod_level=pod_level), governing, namespace)
        if decision(written, governing, namespace=namespace).allowed:
            break
    chosen = rng.choice(written["spec"]["containers"] + written["spec"]["initContainers"])
    resource = rng.choice(STANDARD)
    for side in rng.choice([[], [], ["requests"], ["limits"], ["requests", "limits"]]):
        values = chosen.setdefault("resources", {}).setdefault(side, {})
        values[resource] = rng.choice(rng.choice([ODD_AMOUNTS, AMOUNTS[resource]]))
        if rng.random() < 0.2:
            del values[resource]
    return written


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
            needs_us = bool(decided.violations or decided.changes or decided.unenforced_changes)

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
