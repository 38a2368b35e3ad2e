"""Who is refused, and whose pods are repaired."""

import json
import random

import pytest

from tests.admission.test_operations import ask
from tests.support.generated import random_pod, random_spec
from tests.support.objects import (
    DEPLOYMENT,
    amounts,
    container,
    decision,
    deployment,
    in_context,
    limit_range,
    namespace_with,
    owned,
    patched,
    pod,
    policy,
    review,
    with_repair,
)
from webhook.engine.decide import decide, decide_repaired
from webhook.errors import InputError

REPAIRED = "its pods will be repaired: "
COMMAND = "kubectl annotate --overwrite -n shop deployments.apps/app plimsoll.dev/repair=true"


def sized(memory):
    return pod(container(cpu="1/", memory=memory, storage="1G/1G"))


def web(memory="1Gi/2Gi"):
    return deployment(sized(memory))


def admit(written, spec=None):
    """The memory that a pod is stored with, or None."""
    written = patched(written, ask("mutate", review(written), spec))
    is_allowed = ask("validate", review(written), spec)["allowed"]
    return amounts(decision(written, "mode: disabled"))["memory"] if is_allowed else None


@pytest.mark.parametrize(
    ("written", "spec", "stored"),
    [
        pytest.param(owned(sized("1Gi/2Gi")), None, "2Gi/2Gi", id="owned"),
        pytest.param(owned(sized("2Gi/1Gi")), None, "2Gi/2Gi", id="request-above-limit"),
        pytest.param(owned(sized("1Gi/5Gi")), None, "5Gi/5Gi", id="at-the-bound"),
        pytest.param(owned(sized("1Gi/5368709121")), None, None, id="a-byte-over"),
        pytest.param(sized("1Gi/6Gi"), "patch: fix", "6Gi/6Gi", id="fix-has-no-bound"),
        pytest.param(owned(sized("1Gi/2Gi")), "patch: defaults", None, id="opted-out"),
        pytest.param(sized("1Gi/2Gi"), None, None, id="a-persons"),
        pytest.param(owned(sized("1Gi/2Gi"), False), None, None, id="owner-is-no-controller"),
        pytest.param(with_repair(sized("1Gi/2Gi")), None, None, id="annotated-pod"),
        pytest.param(
            owned(sized("1Gi/2Gi")),
            "containers: {memory: {limit: {max: 1Gi}}}",
            None,
            id="never-lowered",
        ),
        pytest.param(
            owned(pod(container(memory="0/", args=["-Xmx4g"]))),
            "containers: {memory: {request: {min: 2Gi}}}",
            None,
            id="over-the-bound-with-our-limit",
        ),
    ],
)
def test_pods(written, spec, stored):
    assert admit(written, spec) == stored


@pytest.mark.parametrize(
    ("defaults", "memory", "stored"),
    [
        ("{default: {memory: 1Gi}, defaultRequest: {memory: 64Mi}}", None, "1Gi/1Gi"),
        ("{default: {memory: 1Gi}}", "256Mi/", "1Gi/1Gi"),
        ("{default: {memory: 1Gi}}", "2Gi/", "2Gi/2Gi"),
        ("{default: {memory: 8Gi}, defaultRequest: {memory: 64Mi}}", None, None),
        ("{default: {memory: 1Gi}}", "256Mi/512Mi", None),
        ("{default: {cpu: 1}}", "256Mi/512Mi", None),
    ],
)
def test_a_limit_ranges_values_are_repaired_for_anyone(defaults, memory, stored):
    namespace = namespace_with(limit_range(defaults))
    decided = decision(pod(container(memory=memory)), namespace=namespace)

    assert (amounts(decided)["memory"] if decided.allowed else None) == stored


@pytest.mark.parametrize(
    ("new", "old"),
    [
        pytest.param(owned(web()), None, id="owned"),
        pytest.param(with_repair(web()), None, id="annotated"),
        pytest.param(with_repair(web()), web("2Gi/2Gi"), id="annotated-now"),
        pytest.param(web(), with_repair(web("2Gi/2Gi")), id="annotated-before"),
        pytest.param(web("1500Mi/2Gi"), web(), id="better"),
        pytest.param(web(), web("1Gi/9Gi"), id="was-beyond-repair"),
    ],
)
def test_workloads_that_are_admitted_with_a_warning(new, old):
    response = ask("validate", review(new, old))

    assert response["allowed"]
    assert response["warnings"][0].startswith(REPAIRED)
    assert "memory request raised from" in response["warnings"][1]
    assert not ask("validate", review(new, old), "patch: defaults")["allowed"]
    warning = ask("validate", review(new, old), "mode: warn")["warnings"][0]
    assert warning.startswith("its pods would be repaired: ")


@pytest.mark.parametrize(
    ("new", "old", "has_command"),
    [
        pytest.param(web(), None, False, id="new"),
        pytest.param(with_repair(web(), "false"), None, False, id="annotation-is-false"),
        pytest.param(web(), web("2Gi/2Gi"), True, id="adds-a-violation"),
        pytest.param(web("1Gi/3Gi"), web(), True, id="worse"),
        pytest.param(web(), owned(web("2Gi/2Gi")), True, id="no-longer-owned"),
        pytest.param(web("1Gi/8Gi"), web("1Gi/9Gi"), False, id="better-but-beyond-repair"),
        pytest.param(with_repair(owned(web("1Gi/8Gi"))), None, False, id="beyond-repair"),
    ],
)
def test_workloads_that_are_denied(new, old, has_command):
    message = ask("validate", review(new, old))["status"]["message"]

    assert "[request-equals-limit]" in message
    assert message.endswith(COMMAND) == has_command


def test_only_the_workloads_own_metadata_counts():
    written = web()
    written["spec"]["template"] = with_repair(owned(written["spec"]["template"]))
    written["spec"]["template"]["plimsoll.dev/origin"] = "controller"

    assert not ask("validate", review(written))["allowed"]


def test_a_repair_that_breaks_another_rule_excuses_nothing():
    spec = "pod: {memory: {request: {max: 1500Mi}}}"

    assert not ask("validate", review(with_repair(web())), spec)["allowed"]


@pytest.mark.parametrize(
    ("memory", "spec", "expected"),
    [
        ("1Gi/2Gi", None, True),
        ("1Gi/1Gi", None, False),
        ("1Gi/6Gi", None, False),
        ("1Gi/2Gi", "patch: defaults", False),
    ],
)
def test_whether_denials_are_repairable(memory, spec, expected):
    read, context = in_context(sized(memory), spec, kind=DEPLOYMENT)

    written, repaired = decide(read, context), decide_repaired(read, context)

    assert (not written.allowed and repaired.allowed) == expected


def test_a_pod_that_breaks_no_rule_is_patched_as_with_defaults_alone():
    compared = 0
    for seed in range(800):
        rng = random.Random(seed)
        text, written = json.dumps(random_spec(rng) | {"patch": "controllers"}), random_pod(rng)
        try:
            repairing, plain = policy(text), policy(text.replace("controllers", "defaults"))
        except InputError:
            continue
        if not (expected := decision(owned(written), plain)).violations:
            found = decision(owned(written), repairing)
            compared += 1

            assert (found.violations, found.edits) == ([], expected.edits), seed
    assert compared > 100
