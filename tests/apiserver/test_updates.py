"""Objects that are older than the policy must never get stuck because of it."""

import json

import pytest

from tests.support.objects import container, deployment, pod


@pytest.fixture
def old(kubectl, plimsoll):
    """kubectl, in a namespace with a pod and a Deployment that break the policy."""
    plimsoll.use({"mode": "disabled"})
    uneven = pod(container(cpu="1/", memory="1G/2G"))
    for manifest in (uneven, deployment(uneven)):
        manifest["metadata"]["finalizers"] = ["example.com/hold"]
        kubectl("create", "-f", "-", input=manifest)
    plimsoll.use({})
    return kubectl


def resize(kubectl, memory):
    change = {"spec": {"containers": [container(memory=memory)]}}
    return kubectl(
        "patch", "pod/app", "--subresource=resize", "-p", json.dumps(change), check=False
    )


def test_a_resize_must_keep_equality(kubectl, can_resize):
    kubectl("create", "-f", "-", input=pod(container(memory="1G/1G")))

    assert "memory request 1G differs from its limit 2G" in resize(kubectl, "1G/2G").stderr
    assert resize(kubectl, "2G/2G").returncode == 0


def test_an_old_pod_can_be_resized_for_the_better_but_not_the_worse(old, can_resize):
    assert "denied the request" in resize(old, "1G/3G").stderr
    assert resize(old, "1500M/2G").returncode == 0


@pytest.mark.parametrize("target", ["pod/app", "deployment/app"])
def test_relabelling_deleting_and_removing_a_finalizer_are_allowed(old, target):
    old("label", target, "team=a")
    old("delete", target, "--wait=false")
    old("patch", target, "--type=merge", "-p", '{"metadata": {"finalizers": null}}')

    assert "NotFound" in old("get", target, check=False).stderr


def test_scaling_is_allowed_by_either_route(old):
    old("scale", "deployment/app", "--replicas=3")
    old("patch", "deployment/app", "-p", '{"spec": {"replicas": 5}}')

    assert old("get", "deployment/app", "-o", "jsonpath={.spec.replicas}").stdout == "5"


def test_a_debug_container_is_allowed(old):
    old("debug", "pod/app", "--image=busybox", "--container=shell", "--profile=general")

    assert old("get", "pod/app", "-o", "jsonpath={..ephemeralContainers[0].name}").stdout == "shell"


def test_an_old_deployment_gets_a_new_image_only_if_fixed_or_repaired(old, plimsoll):
    warned = old("set", "image", "deployment/app", "app=app:3").stderr
    assert "Warning: its pods will be repaired: " in warned
    plimsoll.use({"patch": "defaults"})
    refused = old("set", "image", "deployment/app", "app=app:2", check=False).stderr
    fixed = {"containers": [container(memory="2G/2G", image="app:2")]}
    change = {"spec": {"template": {"spec": fixed}}}

    assert "[request-equals-limit]" in refused
    assert old("patch", "deployment/app", "-p", json.dumps(change)).returncode == 0


def test_a_restart_beyond_repair_is_denied_once_its_exception_has_expired(kubectl, plimsoll):
    exception = {"rules": ["request-equals-limit"], "match": {"containers": ["app"]}}
    stateful_set = deployment(pod(container(memory="1G/6G"))) | {"kind": "StatefulSet"}
    stateful_set["metadata"]["finalizers"] = ["example.com/hold"]
    plimsoll.use({"exceptions": [exception | {"expires": "2999-01-01"}]})
    kubectl("create", "-f", "-", input=stateful_set)
    plimsoll.use({"exceptions": [exception | {"expires": "2020-01-01"}]})

    refused = kubectl("rollout", "restart", "statefulset/app", check=False)

    assert "[request-equals-limit]" in refused.stderr
    assert "restartedAt" not in kubectl("get", "statefulset/app", "-o", "json").stdout
    kubectl("patch", "statefulset/app", "-p", '{"spec": {"replicas": 3}}')
    kubectl("label", "statefulset/app", "team=a")
    kubectl("patch", "statefulset/app", "--type=merge", "-p", '{"metadata": {"finalizers": null}}')
