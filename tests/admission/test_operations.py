"""The table of operations, on reviews that are written here or were captured from a cluster."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.fuzzing import damaged
from tests.support.objects import (
    TODAY,
    container,
    deployment,
    patched,
    pod,
    policy,
    policy_document,
    review,
)
from webhook.admission.operations import PodReview, route
from webhook.admission.review import read_review
from webhook.engine.cache import DecisionCache
from webhook.errors import InputError
from webhook.kube.namespace import Namespace

CAPTURED = Path(__file__).parent.parent / "reviews"
UNEVEN = pod(container(cpu="1/", memory="1G/2G", storage="1G/1G"))
ROLLOUTS = (
    "workloads: [{group: argoproj.io, kind: Rollout, resource: rollouts, template: spec.template}]"
)
CONTROLLER = "system:serviceaccount:kube-system:{}-controller"


def ask(webhook, body, spec=None):
    request = read_review(json.dumps(body).encode())
    routed = route(request, webhook, policy(spec))
    result = routed
    if isinstance(routed, PodReview):
        result = routed.respond(Namespace.named(request.namespace or ""), TODAY, DecisionCache())
    response = json.loads(result.body(request.uid))["response"]
    assert response["uid"] == body["request"]["uid"]
    return response


def as_kind(api_version, kind, of=UNEVEN):
    return deployment(of) | {"apiVersion": api_version, "kind": kind}


def config_map(text, **labels):
    metadata = {"name": "plimsoll-policy", "labels": labels}
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": metadata,
        "data": {"policy.yaml": text},
    }


@pytest.mark.parametrize(
    ("name", "is_patched", "allowed"),
    [
        ("pod-create", True, False),
        ("pod-create-compliant", False, True),
        ("pod-update", False, True),
        ("pod-resize", False, True),
        ("pod-ephemeralcontainers", False, True),
        ("deployment-create", False, False),
        ("cronjob-create", False, True),
    ],
)
def test_captured_reviews(name, is_patched, allowed):
    body = json.loads((CAPTURED / f"{name}.json").read_text())

    mutated, validated = ask("mutate", body), ask("validate", body)

    assert (mutated["allowed"], "patch" in mutated) == (True, is_patched)
    assert (validated["allowed"], "patch" in validated) == (allowed, False)


@pytest.mark.parametrize("metadata", [None, {}, {"annotations": {}}, {"annotations": {"a": "b"}}])
@pytest.mark.parametrize("resources", [None, {}, {"limits": None, "requests": {}}])
def test_a_patch_creates_whichever_parents_are_missing(metadata, resources):
    written = pod(container(resources=resources)) | {"metadata": metadata}

    result = patched(written, ask("mutate", review(written)))

    assert result["spec"]["containers"][0]["resources"]["limits"]["memory"] == "512Mi"
    assert result["metadata"]["annotations"].keys() == {
        "plimsoll.dev/patched",
        *(metadata or {}).get("annotations", ()),
    }
    assert "patch" not in ask("mutate", review(result))


@pytest.mark.parametrize(
    ("written", "user", "allowed"),
    [
        (as_kind("apps/v1", "ReplicaSet"), CONTROLLER.format("deployment"), True),
        (as_kind("apps/v1", "ReplicaSet"), "system:kube-controller-manager", True),
        (as_kind("apps/v1", "ReplicaSet"), CONTROLLER.format("cronjob"), False),
        (as_kind("batch/v1", "Job"), CONTROLLER.format("cronjob"), True),
        (as_kind("batch/v1", "Job"), "system:serviceaccount:shop:cronjob-controller", False),
        (UNEVEN, CONTROLLER.format("replicaset"), False),
    ],
)
def test_only_a_built_in_controllers_own_children_pass_unchecked(written, user, allowed):
    assert ask("validate", review(written, user=user))["allowed"] == allowed


def test_kinds_are_told_apart_by_group():
    rollout, lookalike = (
        as_kind("argoproj.io/v1", "Rollout"),
        as_kind("example.com/v1", "Deployment"),
    )

    assert not ask("validate", review(rollout))["allowed"]
    assert not ask("validate", review(rollout), ROLLOUTS)["allowed"]
    assert ask("validate", review(lookalike), ROLLOUTS)["allowed"]
    assert "patch" not in ask("mutate", review(pod() | {"apiVersion": "example.com/v1"}))


def test_a_custom_kind_named_like_a_built_in_one_gets_no_exemption():
    spec = "workloads: [{group: example.com, kind: Job, resource: jobs, template: spec.template}]"
    body = review(as_kind("example.com/v1", "Job"), user=CONTROLLER.format("cronjob"))

    assert not ask("validate", body, spec)["allowed"]


def test_a_rollout_that_refers_to_another_workload_has_nothing_to_check():
    rollout = as_kind("argoproj.io/v1", "Rollout") | {"spec": {"workloadRef": {"name": "app"}}}

    assert ask("validate", review(rollout), ROLLOUTS) == {"uid": "a-uid", "allowed": True}


@pytest.mark.parametrize(
    ("amounts", "allowed"),
    [
        pytest.param({"memory": "1G/2G"}, True, id="same"),
        pytest.param({"memory": "1500M/2G"}, True, id="better"),
        pytest.param({"memory": "1G/3G"}, False, id="worse"),
        pytest.param({"memory": "1G/2G", "storage": "/0"}, False, id="another-rule"),
    ],
)
def test_a_resize_is_refused_only_for_what_is_new_or_worse(amounts, allowed):
    new = pod(container(**{"cpu": "1/", "storage": "1G/1G"} | amounts))

    assert ask("validate", review(new, UNEVEN, sub_resource="resize"))["allowed"] == allowed


@pytest.mark.parametrize(
    "change",
    [
        pytest.param({"metadata": {"annotations": {"restartedAt": "now"}}}, id="restart"),
        pytest.param({"spec": UNEVEN["spec"] | {"hostname": "a"}}, id="a-field-that-is-not-read"),
        pytest.param({"spec": pod(container(memory="1500M/2G"))["spec"]}, id="better"),
    ],
)
def test_a_template_change_is_denied_if_its_pods_would_be(change):
    new = deployment(UNEVEN)
    new["spec"]["template"] |= change

    assert not ask("validate", review(new, deployment(UNEVEN)), "patch: defaults")["allowed"]
    assert ask("validate", review(new, deployment(UNEVEN)))["allowed"]


@pytest.mark.parametrize(
    ("spec", "reason"),
    [("patch: defaults", "new pods will be refused: "), ("{}", "its pods will be repaired: ")],
)
def test_an_update_that_leaves_the_template_alone_only_warns(spec, reason):
    new = deployment(UNEVEN)
    new["spec"]["replicas"] = 5

    response = ask("validate", review(new, deployment(UNEVEN)), spec)

    assert response["allowed"]
    assert response["warnings"][0].startswith(reason)


def test_leaving_an_exception_by_relabelling_the_template_is_newly_broken():
    spec = "exceptions: [{match: {podSelector: {matchLabels: {legacy: 'yes'}}}}]"
    old = deployment(pod(container(memory="1G/2G"), labels={"legacy": "yes"}))

    assert not ask("validate", review(deployment(UNEVEN), old), spec)["allowed"]


@pytest.mark.parametrize(
    "fields",
    [
        {"operation": "DELETE", "object": None},
        {"sub_resource": "scale"},
        {"sub_resource": "status"},
    ],
)
def test_other_operations_are_never_refused(fields):
    assert ask("validate", review(deployment(UNEVEN), **fields))["allowed"]


def test_audit_mode_leaves_an_annotation_and_nothing_else():
    response = ask("validate", review(pod(container(memory="1G/2G"))), "mode: audit")

    assert response.keys() == {"uid", "allowed", "auditAnnotations"}
    assert "[request-equals-limit]" in response["auditAnnotations"]["violations"]
    assert "requests.cpu=100m" in response["auditAnnotations"]["would-patch"]


def test_warnings_stay_within_what_the_api_server_passes_on():
    many = pod(*(container(f"{n:063}", memory="1G/2G") for n in range(100)))

    warnings = ask("validate", review(many), "mode: warn")["warnings"]

    assert max(map(len, warnings)) < 256
    assert sum(map(len, warnings)) < 4096
    assert warnings[0].endswith("[request-equals-limit]")
    assert " more; " in warnings[-1]


@pytest.mark.parametrize(("mode", "allowed"), [("enforce", False), ("warn", True)])
def test_a_pod_that_cannot_be_read_is_refused_only_where_enforced(mode, allowed):
    body = review(pod() | {"spec": {"containers": "many"}})

    assert ask("mutate", body, {"mode": mode})["allowed"]
    assert ask("validate", body, {"mode": mode})["allowed"] == allowed


@pytest.mark.parametrize(
    ("new", "old", "allowed"),
    [
        pytest.param(config_map(json.dumps(policy_document())), None, True, id="valid"),
        pytest.param(config_map("mode: ["), None, False, id="invalid"),
        pytest.param(config_map(None), None, False, id="missing"),
        pytest.param(
            config_map("x", **{"app.kubernetes.io/version": "99.0.0"}), None, True, id="newer"
        ),
        pytest.param(
            config_map("x", **{"app.kubernetes.io/version": "0.0.9"}), None, False, id="older"
        ),
        pytest.param(config_map("x", team="a"), config_map("x"), True, id="relabelled"),
    ],
)
def test_the_policys_config_map(new, old, allowed):
    assert ask("validate", review(new, old))["allowed"] == allowed


def test_any_other_config_map_is_left_alone():
    assert ask("validate", review(config_map("mode: ["), name="settings"))["allowed"]


def test_a_template_that_the_api_server_took_is_never_denied_unless_enforced():
    """A later Kubernetes may take what this one refuses."""
    novel = deployment(pod(resources={"limits": {"ephemeral-storage": "1Gi"}}))

    assert ask("validate", review(novel), "mode: warn")["allowed"]


BUSY = pod(
    container(cpu="1/2", memory="1G/2G", volumeMounts=[{"name": "v"}]),
    initContainers=[container("init", restartPolicy="Always")],
    volumes=[{"name": "v", "emptyDir": {"sizeLimit": "1Gi", "medium": "Memory"}}],
    resources={"limits": {"cpu": "4"}},
    overhead={"cpu": "1"},
    labels={"a": "b"},
)
STRICT = "{patch: fix, pod: {cpu: {request: {max: 9}}}, emptyDir: {sizeLimit: {default: 1Gi}}}"


@given(
    damaged(review(BUSY)) | damaged(review(deployment(BUSY), deployment(BUSY))),
    st.sampled_from(["mutate", "validate"]),
    st.sampled_from(["{}", STRICT, "mode: warn"]),
)
def test_a_damaged_review_gets_a_response_and_a_patch_that_applies(body, webhook, spec):
    try:
        response = ask(webhook, body, spec)
    except InputError as error:
        assert "not an admission.k8s.io/v1 AdmissionReview" in str(error)
    else:
        assert all(warning.isprintable() for warning in response.get("warnings", ()))
        assert (
            patched(body["request"].get("object"), response) != body["request"].get("object")
        ) == ("patch" in response)


@pytest.mark.parametrize(
    ("api_version", "kind", "holder"),
    [
        ("argoproj.io/v1alpha1", "Rollout", None),
        ("serving.knative.dev/v1", "Service", None),
        ("apps.openshift.io/v1", "DeploymentConfig", None),
        ("apps.kruise.io/v1alpha1", "CloneSet", None),
        ("keda.sh/v1alpha1", "ScaledJob", "jobTargetRef"),
    ],
)
def test_common_custom_kinds_are_checked_by_default(api_version, kind, holder):
    written = as_kind(api_version, kind)
    if holder:
        written["spec"] = {holder: written["spec"]}

    assert not ask("validate", review(written))["allowed"]


@pytest.mark.parametrize(
    ("name", "manual", "allowed"),
    [("nightly", False, True), ("other", False, False), ("nightly", True, False)],
)
def test_a_selector_sees_the_labels_that_the_api_server_adds_to_a_job(name, manual, allowed):
    spec = """
    overrides:
      - match: {podSelector: {matchLabels: {batch.kubernetes.io/job-name: nightly}}}
        containers: {memory: {requestEqualsLimit: false}}
    """
    job = as_kind("batch/v1", "Job") | {"metadata": {"name": name}}
    job["spec"]["manualSelector"] = manual

    assert ask("validate", review(job), spec)["allowed"] == allowed
