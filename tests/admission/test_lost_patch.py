"""The mutating webhook fails open, and only it sees a pod that satisfies the skip condition."""

import random

import pytest

from tests.admission.test_operations import ask
from tests.support.generated import random_policy
from tests.support.objects import (
    SHOP,
    container,
    decision,
    limit_range,
    namespace_with,
    owned,
    patched,
    pod,
    review,
)
from tests.support.skipping import nearly_complete

COMPLETE = container(cpu="100m/", memory="512Mi/512Mi", storage="0/1Gi")
SCRATCH = [{"name": "v", "emptyDir": {}}]
CPU_LIMIT = "containers: {cpu: {limit: {default: 1}}}"


@pytest.mark.parametrize(
    ("written", "spec", "lacks"),
    [
        pytest.param(pod(), None, "cpu request", id="required"),
        pytest.param(pod(COMPLETE), CPU_LIMIT, "cpu limit", id="optional"),
        pytest.param(
            pod(COMPLETE, volumes=SCRATCH),
            "emptyDir: {sizeLimit: {default: 1Gi}}",
            "size limit",
            id="optional-size-limit",
        ),
    ],
)
def test_a_pod_that_missed_its_patch_is_told_to_retry(written, spec, lacks):
    message = ask("validate", review(written), spec)["status"]["message"]

    assert message.startswith("Plimsoll's patching call was lost")
    assert f"lacks the {lacks} that it would have got; retry" in message
    retried = patched(written, ask("mutate", review(written), spec))
    assert ask("validate", review(retried), spec)["allowed"]


def test_a_lost_repair_names_the_value_that_is_still_there():
    limited = owned(pod(container(cpu="1/2", memory="512Mi/512Mi", storage="0/1Gi")))

    response = ask("validate", review(limited), "containers: {cpu: {limit: {presence: forbidden}}}")

    assert "still has the cpu limit 2 that would have been" in response["status"]["message"]


def test_a_resize_needs_no_patch():
    resize = review(pod(COMPLETE), pod(COMPLETE), sub_resource="resize")

    assert ask("validate", resize, CPU_LIMIT)["allowed"]


def test_the_validator_misses_exactly_what_the_mutator_would_do():
    lost = 0
    for seed in range(150):
        rng = random.Random(seed)
        governing = random_policy(rng)
        for _ in range(5):
            written = nearly_complete(rng, random_policy(rng), SHOP, pod_level=True)
            mutated = decision(written, governing, webhook="mutate")
            if mutated.allowed:
                found = decision(written, governing, webhook="validate").lost_changes
                assert list(found) == mutated.changes, (seed, written)
                lost += bool(found)

    assert lost > 50


@pytest.mark.parametrize("first", [COMPLETE, container(memory="512Mi/512Mi")])
def test_the_mutator_gives_the_warnings_that_a_skipped_pod_would_miss(first):
    volumes = [{"name": "v", "emptyDir": {"sizeLimit": "9Gi"}}]
    written = pod(first | {"args": ["-Xmx2g"]}, volumes=volumes)

    mutated = ask("mutate", review(written))

    advice = ask("validate", review(patched(written, mutated)))["warnings"]
    assert [each.rpartition(" ")[2] for each in advice] == ["[heap]", "[empty-dir]"]
    assert mutated["warnings"][:2] == advice


def test_a_limit_ranges_limit_that_we_removed_is_no_lost_patch():
    spec = "containers: {cpu: {limit: {presence: forbidden}}}\nemptyDir: {sizeLimit: {default: 1G}}"
    stored = pod(COMPLETE, volumes=[{"name": "v", "emptyDir": {"sizeLimit": "1G"}}])
    namespace = namespace_with(limit_range("default: {cpu: 500m}"))

    decided = decision(stored, spec, namespace=namespace, webhook="validate")

    assert decided.allowed
    assert not decided.lost_changes
