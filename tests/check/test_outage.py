import json

import pytest

from tests.check.running import BARE, GOOD, UNEQUAL, check, json_report
from tests.support.objects import container, deployment, limit_range, pod, quota, with_repair
from webhook.engine.outage import REMEDIES

POD_LEVEL = GOOD + "      resources: {limits: {cpu: 1, memory: 1Gi}}\n"


def clone_set(text):
    """Its pods come from a controller that is not built in."""
    return text.replace("apps/v1", "apps.kruise.io/v1alpha1").replace("Deployment", "CloneSet")


def beside(text, other):
    return f"{text}---\n{json.dumps(other)}"


SCALED_JOB = {
    "apiVersion": "keda.sh/v1alpha1",
    "kind": "ScaledJob",
    "metadata": {"name": "a"},
    "spec": {"jobTargetRef": {"template": {"spec": {"containers": [{"name": "a", "image": "a"}]}}}},
}


@pytest.mark.parametrize(
    ("text", "outage"),
    [
        pytest.param(BARE, "starts", id="built-in"),
        pytest.param(UNEQUAL, "denied", id="denied"),
        pytest.param(beside(BARE, quota({"limits.memory": "9Gi"})), "needs-patch", id="quota"),
        pytest.param(beside(BARE, quota({"pods": "9"})), "starts", id="quota-on-pods"),
        pytest.param(
            beside(BARE, limit_range("{type: Pod, max: {memory: 2Gi}}")),
            "needs-patch",
            id="limit-range",
        ),
        pytest.param(clone_set(GOOD), "starts", id="complete"),
        pytest.param(clone_set(BARE), "needs-patch", id="bare"),
        pytest.param(clone_set(POD_LEVEL), "not-skipped", id="pod-level"),
        pytest.param(json.dumps(SCALED_JOB), "needs-job", id="scaled-job"),
    ],
)
def test_each_result_says_whether_it_starts(text, outage):
    [result] = json_report(text)["results"]

    assert result["duringOutage"] == {"starts": outage == "starts", "remedy": REMEDIES.get(outage)}


@pytest.mark.parametrize(
    ("bounds", "memory", "starts"),
    [
        ("default: {memory: 256Mi}", "512Mi/", False),
        ("default: {memory: 256Mi}", "128Mi/", True),
        ("maxLimitRequestRatio: {memory: 2}", "256Mi/1Gi", False),
        ("maxLimitRequestRatio: {memory: 2}", "512Mi/1Gi", True),
        ("min: {memory: 512Mi}", "256Mi/1Gi", False),
    ],
)
def test_a_pod_that_is_valid_only_once_repaired_does_not_start(bounds, memory, starts):
    written = with_repair(deployment(pod(container(memory=memory))))

    [result] = json_report(beside(json.dumps(written) + "\n", limit_range(bounds)))["results"]

    assert result["allowed"]
    assert result["duringOutage"]["starts"] == starts


def test_anything_starts_where_nothing_is_enforced(write):
    policy = write(
        "policy.yaml", "apiVersion: plimsoll.dev/v1alpha1\nkind: ResourcePolicy\nspec: {mode: warn}"
    )

    for options in (("--namespace", "kube-system"), ("--policy", policy)):
        [result] = json_report(clone_set(UNEQUAL), *options)["results"]
        assert result["duringOutage"]["starts"]


def test_the_summary_names_those_that_would_not_start():
    text = "---\n".join([GOOD, clone_set(BARE).replace("name: api", "name: web"), UNEQUAL])

    assert (
        "While Plimsoll is down, 1 of 2 allowed workloads could start pods.\n"
        f"For default/web to start, {REMEDIES['needs-patch']}.\n"
        "Checked 3 workloads"
    ) in check("-", input=text).stdout
