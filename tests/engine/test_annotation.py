"""What the mutating webhook writes in its annotation must be enough to undo its patch."""

import json
import random

import pytest

from tests.support.generated import random_pod, random_policy
from tests.support.objects import SHOP, TODAY, container, decision, patched, pod, policy, review
from webhook.admission.operations import route
from webhook.admission.review import read_review
from webhook.engine.annotation import (
    PATCHED,
    RecordedChange,
    format_changes,
    parse_annotation,
    undo_patch,
)
from webhook.engine.cache import DecisionCache
from webhook.kube.defaulting import apply_defaults
from webhook.kube.pod_resources import read_resources
from webhook.kube.workloads import POD


def mutated(written, governing):
    request = read_review(json.dumps(review(written)).encode())
    response = route(request, "mutate", governing).respond(SHOP, TODAY, DecisionCache())
    return POD.pod_in(patched(written, json.loads(response.body(request.uid))["response"]))


def amounts(read):
    resources = read_resources(read)
    apply_defaults(resources)
    containers = [(each.requests, each.limits) for each in resources.containers]
    # Pod-level requests that Kubernetes derives from our limit are not ours, so they stay.
    pod_level = resources.pod_level and resources.pod_level.limits.get("memory")
    return containers, pod_level, [volume.size_limit for volume in resources.empty_dirs]


def test_the_stored_format_is_read():
    text = (
        "app: requests.cpu=100m, limits.memory=1Gi (was 512Mi), limits.cpu removed (was 1); "
        "cache: sizeLimit=1Gi; web: limits.memory=51..."
    )

    assert parse_annotation(text) == (
        RecordedChange("app", "requests", "cpu", "100m", None),
        RecordedChange("app", "limits", "memory", "1Gi", "512Mi"),
        RecordedChange("app", "limits", "cpu", None, "1"),
        RecordedChange("cache", "sizeLimit", None, "1Gi", None),
    )


def test_every_change_is_read_back_and_undone():
    rng, restored = random.Random(5), 0
    for _ in range(600):
        written, governing = random_pod(rng), random_policy(rng)
        changes = decision(written, governing, webhook="mutate").changes
        stored = mutated(written, governing)
        restored += bool(stored.annotations)

        undo_patch(stored)

        assert amounts(stored) == amounts(POD.pod_in(written))
        assert {
            (c.name, c.resource, c.value) for c in parse_annotation(format_changes(changes))
        } == {
            (c.name or "pod", c.resource, None if c.value is None else str(c.value))
            for c in changes
        }
    assert restored > 200


@pytest.mark.parametrize("count", [17, 1000])
def test_many_containers_are_recorded_in_full(count):
    written = pod(*(container(f"container-{n:040}") for n in range(count)))
    stored = mutated(written, policy())

    undo_patch(stored)

    assert amounts(stored) == amounts(POD.pod_in(written))


@pytest.mark.parametrize("used", [250_000, 253_900, 262_000])
def test_the_annotation_never_takes_a_pod_past_the_api_servers_limit(used):
    written = pod(*(container(f"c{n}") for n in range(100)))
    written["metadata"]["annotations"] = {"large": "x" * used}

    annotations = mutated(written, policy()).annotations

    assert sum(len(key) + len(value) for key, value in annotations.items()) <= 256 << 10
    assert annotations.get(PATCHED, "...").endswith("...")
