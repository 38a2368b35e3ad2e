"""Pod-level resources from Kubernetes 1.37 on, whose API server is modelled from its source."""

import copy
import random

import jsonpatch
import pytest
from msgspec.structs import replace

from tests.support.generated import random_pod
from tests.support.objects import DEPLOYMENT, SHOP, amounts, container, decision, owned, pod
from webhook.engine.annotation import PATCHED
from webhook.kube.edit import json_patch
from webhook.kube.namespace import LearnedSizes
from webhook.kube.owners import WorkloadRef
from webhook.kube.pod_resources import read_resources
from webhook.kube.quantity import Quantity
from webhook.kube.totals import containers_total
from webhook.kube.workloads import POD

EXEMPT_PROXY = "overrides: [{match: {containers: [proxy]}, mode: disabled}]"


def patched(written, spec):
    """Until the mutators have run, 1.37 fills in only the containers' requests."""
    written = copy.deepcopy(written)
    for each in (*written["spec"]["containers"], *written["spec"].get("initContainers", ())):
        resources = each.setdefault("resources", {})
        resources["requests"] = resources.get("limits", {}) | resources.get("requests", {})
    return jsonpatch.apply_patch(
        written, json_patch(decision(written, spec, webhook="mutate").edits)
    )


def stored(written, spec=None):
    result = patched(written, spec)
    own, read = result["spec"]["resources"], read_resources(POD.pod_in(result))
    requests, limits = read.pod_level.requests, read.pod_level.limits
    for resource in ("cpu", "memory") if requests or limits else ():
        request = requests.get(resource, containers_total(read.containers, resource, "request"))
        request = limits.get(resource) if request is None else request
        if request is not None:
            own.setdefault("requests", {})[resource] = str(request)
            if all(resource in each.limits for each in read.containers):
                total = containers_total(read.containers, resource, "limit")
                own.setdefault("limits", {}).setdefault(resource, str(max(request, total)))
    return result


@pytest.mark.parametrize(
    ("written", "spec"),
    [
        pytest.param(
            pod(container(memory="/256Mi"), resources={"requests": {"memory": "1Gi"}}),
            None,
            id="request-above-the-containers-limits",
        ),
        pytest.param(
            pod(
                container(),
                container("istio-proxy", image="auto", memory="128Mi/1Gi"),
                resources={"requests": {"cpu": "1"}},
            ),
            None,
            id="beside-an-unequal-proxy",
        ),
        pytest.param(
            pod(container(), container("proxy"), resources={"requests": {"cpu": "1"}}),
            EXEMPT_PROXY,
            id="beside-an-unlimited-proxy",
        ),
    ],
)
def test_what_the_server_sums_is_not_held_against_the_pod(written, spec):
    assert decision(written, spec, kind=DEPLOYMENT).allowed
    assert decision(stored(written, spec), spec, webhook="validate").allowed


def test_writing_the_sums_oneself_gains_nothing():
    summed = {"requests": {"memory": "1Gi"}, "limits": {"memory": "2Gi"}}
    written = pod(container(cpu="1/", memory="1Gi/2Gi", storage="/1Gi"), resources=summed)

    assert not decision(written, webhook="validate").allowed


@pytest.mark.parametrize("spec", ["extends: default", "extends: guaranteed", EXEMPT_PROXY])
def test_a_template_that_is_allowed_has_pods_that_are(spec):
    pods = (random_pod(random.Random(seed)) for seed in range(2500))
    with_pod_level = [each for each in pods if "resources" in each["spec"]]
    allowed = [each for each in with_pod_level if decision(each, spec, kind=DEPLOYMENT).allowed]

    assert len(allowed) > 50
    for written in allowed:
        assert not decision(stored(written, spec), spec, webhook="validate").denials, written


def injected_after_our_patch(injected):
    """Up to 1.36, our pod-level limit makes the API server sum the CPU requests at once."""
    summed = {"requests": {"cpu": "1", "memory": "512Mi"}, "limits": {"memory": "512Mi"}}
    written = pod(container(cpu="1/", storage="0/1Gi"), injected, resources=summed)
    written["metadata"]["annotations"] = {PATCHED: "pod: limits.memory=512Mi"}
    return written


@pytest.mark.parametrize("spec", ["patch: controllers", "patch: defaults"])
def test_a_sum_that_came_of_our_patch_follows_an_injected_container(spec):
    written = injected_after_our_patch(container("proxy", cpu="100m/"))
    decided = decision(written, spec, webhook="mutate")

    assert decided.allowed
    assert amounts(decided, "") == {"cpu": "1100m/", "memory": "512Mi/512Mi"}
    assert not decision(patched(written, spec), spec, webhook="mutate").changes
    del written["metadata"]["annotations"]
    assert not decision(written, spec, webhook="mutate").allowed


def test_a_pod_level_limit_follows_an_injected_container_only_as_a_repair():
    written = injected_after_our_patch(container("proxy", memory="128Mi/1Gi"))
    decided = decision(owned(written), webhook="mutate")

    assert decided.allowed
    assert amounts(decided, "")["memory"] == "1Gi/1Gi"
    assert not decision(written, webhook="mutate").allowed


@pytest.mark.parametrize("webhook", [None, "mutate"])
@pytest.mark.parametrize(
    ("spec", "pod_level"),
    [("extends: default", "limits"), ("extends: guaranteed", "requests")],
)
@pytest.mark.parametrize(
    ("others", "total"), [([], "3Gi/"), ([container("proxy", memory="1Gi/1Gi")], "4Gi/")]
)
def test_a_sum_follows_a_learned_size(webhook, spec, pod_level, others, total):
    learned = (("app", "memory", Quantity.parse("3Gi")),)
    sizes = LearnedSizes({WorkloadRef("shop", "Operator", "a", "example.com"): learned})
    written = owned(pod(container(), *others, resources={pod_level: {"cpu": "2"}}))

    decided = decision(written, spec, namespace=replace(SHOP, learned=sizes), webhook=webhook)

    assert decided.allowed
    assert amounts(decided)["memory"] == "3Gi/3Gi"
    assert amounts(decided, "")["memory"] == total


def test_a_template_is_predicted_with_a_repair_that_the_sum_hides():
    setup = container("setup", memory="64Mi/128Mi")
    written = pod(initContainers=[setup], resources={"limits": {"cpu": "2"}})

    predicted = decision(written, kind=DEPLOYMENT)

    assert predicted.allowed
    assert amounts(predicted, "setup")["memory"] == "128Mi/128Mi"
    assert predicted.changes == decision(owned(written), webhook="mutate").changes
