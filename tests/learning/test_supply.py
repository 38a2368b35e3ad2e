"""What the engine makes of a learned size."""

import jsonpatch
import pytest
from msgspec.structs import replace

from tests.capacity.clusters import owned_by, within
from tests.support.objects import (
    STORAGE,
    amounts,
    container,
    decision,
    fixed,
    limit_range,
    namespace_with,
    pod,
    quota,
    warnings_of,
)
from webhook.engine.annotation import PATCHED, annotation_text, format_changes, undo_patch
from webhook.engine.edits import edits_for
from webhook.kube.edit import json_patch
from webhook.kube.namespace import LearnedSizes
from webhook.kube.owners import WorkloadRef
from webhook.kube.quantity import Quantity
from webhook.kube.workloads import POD


def shop(*objects, size="2Gi"):
    sizes = ("app", "memory", Quantity.parse(size)), ("app", STORAGE, Quantity.parse("3Gi"))
    learned = LearnedSizes({WorkloadRef("shop", "StatefulSet", "web", "apps"): sizes})
    return replace(namespace_with(*objects), learned=learned)


def replica(*containers, of="web", **spec):
    return within("shop", pod(*containers, **spec), **owned_by("StatefulSet", of))


@pytest.mark.parametrize(
    ("memory", "size", "spec", "expected"),
    [
        pytest.param(None, "2Gi", None, "2Gi/2Gi", id="nothing-written"),
        pytest.param(None, "100Mi", None, "512Mi/512Mi", id="never-below-the-default"),
        pytest.param("64Mi/", "2Gi", None, "2Gi/2Gi", id="lone-request-rises"),
        pytest.param("3Gi/", "2Gi", None, "3Gi/3Gi", id="lone-request-is-a-minimum"),
        pytest.param("/64Mi", "2Gi", None, "64Mi/64Mi", id="written-limit"),
        pytest.param("32Mi/64Mi", "2Gi", None, "64Mi/64Mi", id="repaired-limit"),
        pytest.param(None, "9Gi", None, "4Gi/4Gi", id="ceiling"),
        pytest.param(None, "2Gi", "containers: {memory: {limit: {max: 1Gi}}}", "1Gi/1Gi", id="max"),
        pytest.param(None, "2Gi", "patch: defaults", "512Mi/512Mi", id="opted-out"),
    ],
)
def test_only_a_supplied_limit_rises(memory, size, spec, expected):
    decided = decision(replica(container(memory=memory)), spec, namespace=shop(size=size))

    assert decided.allowed
    assert amounts(decided)["memory"] == expected


@pytest.mark.parametrize("written", [pod(name="web"), replica(of="other")])
def test_a_size_is_for_its_own_workload(written):
    assert amounts(decision(written, namespace=shop()))["memory"] == "512Mi/512Mi"


@pytest.mark.parametrize("webhook", [None, "mutate"])
def test_a_limit_from_a_limit_range_stays(webhook):
    """At the webhook, only an injected container still lacks it."""
    namespace = shop(limit_range("{default: {memory: 300Mi}, defaultRequest: {memory: 300Mi}}"))

    decided = decision(replica(), namespace=namespace, webhook=webhook)

    assert amounts(decided)["memory"] == "300Mi/300Mi"


def test_a_size_that_would_be_refused_costs_no_other_resource_its_own():
    decided = decision(replica(), namespace=shop(limit_range("{type: Pod, max: {memory: 1Gi}}")))

    assert decided.allowed
    assert (amounts(decided)["memory"], amounts(decided)["storage"]) == ("1Gi/1Gi", "0/3Gi")


@pytest.mark.parametrize(
    ("proxy", "memory"), [("1Gi", "2Gi"), ("1025Mi", "1792Mi"), ("2500Mi", "512Mi")]
)
@pytest.mark.parametrize(
    ("objects", "spec"),
    [
        ([limit_range("{type: Pod, max: {memory: 3Gi}}")], None),
        ([], "pod: {memory: {limit: {max: 3Gi}}}"),
    ],
)
def test_a_size_gives_way_to_a_new_container_only_as_far_as_it_must(objects, spec, proxy, memory):
    written = replica(container(), container("proxy", memory=f"{proxy}/{proxy}"))

    decided = decision(written, spec, namespace=shop(*objects))

    assert decided.allowed
    assert amounts(decided)["memory"] == f"{memory}/{memory}"


def test_a_quota_that_the_webhook_does_not_see_changes_no_prediction():
    predicted = decision(replica(), namespace=shop(quota("{limits.memory: 1Gi}")))

    assert amounts(predicted) == amounts(decision(replica(), namespace=shop(), webhook="mutate"))
    assert [each.rule for each in predicted.violations] == ["quota"]


def test_a_strict_fix_writes_no_less_than_was_learned():
    (written,) = fixed(replica(), namespace=shop())["spec"]["containers"]

    assert written["resources"]["limits"] == {"memory": "2Gi", STORAGE: "3Gi"}


def admitted(written, namespace):
    decided = decision(written, namespace=namespace, webhook="mutate")
    stored = jsonpatch.apply_patch(written, json_patch(edits_for(decided.pod, decided.changes)))
    earlier = written["metadata"].get("annotations", {}).get(PATCHED, "")
    annotations = {PATCHED: annotation_text(format_changes(decided.changes), earlier, 10_000)}
    return within("shop", stored, annotations=annotations), decided


def test_the_patch_says_that_it_was_learned_and_is_made_once():
    stored, decided = admitted(replica(container(memory="64Mi/")), shop())

    assert "memory learned" in stored["metadata"]["annotations"]["plimsoll.dev/patched"]
    assert any("learned" in each for each in warnings_of(decided))
    assert not decision(stored, namespace=shop(size="3Gi"), webhook="mutate").changes


@pytest.mark.parametrize("size", ["1Mi", "2Gi"], ids=["copied", "learned"])
def test_a_lone_request_is_still_known_after_our_resize(size):
    stored, _ = admitted(replica(container(memory="64Mi/")), shop(size=size))
    for side in stored["spec"]["containers"][0]["resources"].values():
        side["memory"] = "3Gi"
    read = POD.pod_in(stored)

    undo_patch(read, "memory")

    resources = read.spec.containers[0].resources
    assert (resources.requests, resources.limits) == ({"memory": "64Mi"}, {})


@pytest.mark.parametrize("proxy", ["1Gi", "1025Mi", "2500Mi", "2900Mi"])
@pytest.mark.parametrize("memory", [None, "64Mi/", "2Gi/2Gi"])
def test_a_size_gives_way_alike_to_a_container_injected_between_our_two_calls(memory, proxy):
    namespace = shop(limit_range("{type: Pod, max: {memory: 3Gi}}"))
    own, injected = container(memory=memory), container("proxy", memory=f"{proxy}/{proxy}")
    at_once, predicted = admitted(replica(own, injected), namespace)
    first, _ = admitted(replica(own), namespace)
    first["spec"]["containers"].append(injected)

    stored, _ = admitted(first, namespace)

    assert decision(stored, namespace=namespace).allowed == predicted.allowed
    assert not decision(stored, namespace=namespace, webhook="mutate").changes
    if predicted.allowed:
        assert stored["spec"] == at_once["spec"]
        pods = [POD.pod_in(each) for each in (stored, at_once)]
        for each in pods:
            undo_patch(each)
        assert pods[0].spec == pods[1].spec


@pytest.mark.parametrize(
    ("name", "memory", "spec"),
    [
        pytest.param("app", "6Gi", "pod: {memory: {limit: {max: 3Gi}}}", id="above-its-size"),
        pytest.param("other", "2Gi", "pod: {memory: {limit: {max: 1Gi}}}", id="has-no-size"),
        pytest.param("app", "2Gi", "containers: {memory: {limit: {max: 1Gi}}}", id="own-maximum"),
    ],
)
def test_a_copied_annotation_does_not_make_a_written_limit_ours(name, memory, spec):
    written = replica(container(name, memory=f"{memory}/{memory}"))
    text = f"{name}: requests.memory={memory}, limits.memory={memory}, memory learned"
    written["metadata"]["annotations"] = {PATCHED: text}

    decided = decision(written, spec, namespace=shop(), webhook="mutate")

    assert str(decided.pod.containers[0].limits["memory"]) == memory
