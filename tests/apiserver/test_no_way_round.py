"""An author with edit rights in one enforced namespace cannot run an unbounded container."""

import json

import pytest

from tests.support.apiserver import eventually
from tests.support.objects import STORAGE, container, deployment, pod
from webhook.kube.quantity import Quantity

OWNER = {"apiVersion": "apps/v1", "name": "x", "uid": "1", "controller": True}
UNLIMITED = container(memory="0/0")


@pytest.fixture
def author(kubectl):
    resources = "--resource=pods,pods/resize,replicasets,jobs,deployments"
    kubectl("create", "role", "author", "--verb=*", resources)
    kubectl("create", "rolebinding", "author", "--role=author", "--user=developer")
    kubectl("create", "rolebinding", "node", "--role=author", "--group=system:nodes")
    eventually(lambda: kubectl("get", "pods", user="developer", check=False).returncode == 0)

    def create(manifest, user="developer"):
        return kubectl(
            "create",
            "--validate=false",
            "-o",
            "json",
            "-f",
            "-",
            input=manifest,
            user=user,
            check=False,
        )

    return create


def marked(manifest, **metadata):
    return manifest | {"metadata": manifest["metadata"] | metadata}


def with_quantity(resource, value):
    return pod(container(resources={"requests": {resource: value}, "limits": {resource: value}}))


REFUSED = {
    **{
        f"{resource}={value}": with_quantity(resource, value)
        for resource in ("memory", STORAGE)
        for value in ("0", 0, None, "Mi", ".", "e3", "-0", "0e9", "1n")
    },
    "init-container": pod(initContainers=[UNLIMITED | {"name": "init"}]),
    "sidecar": pod(initContainers=[UNLIMITED | {"name": "init", "restartPolicy": "Always"}]),
    "host-network": pod(UNLIMITED, hostNetwork=True),
    "daemon-set-owner": marked(pod(UNLIMITED), ownerReferences=[OWNER | {"kind": "DaemonSet"}]),
    "our-annotation": marked(pod(UNLIMITED), annotations={"plimsoll.dev/patched": "app: all"}),
    "our-label": marked(pod(UNLIMITED), labels={"plimsoll.dev/mode": "disabled"}),
    "limit-ranger-annotation": marked(
        pod(UNLIMITED),
        annotations={
            "kubernetes.io/limit-ranger": "LimitRanger plugin set: memory limit for container app"
        },
    ),
    "mirror-annotation": marked(
        pod(UNLIMITED, nodeName="node"), annotations={"kubernetes.io/config.mirror": "x"}
    ),
    "deployment-owner": marked(
        deployment(pod(UNLIMITED)) | {"kind": "ReplicaSet"},
        ownerReferences=[OWNER | {"kind": "Deployment"}],
    ),
    "too-many-containers": pod(*(container(f"c{n}") for n in range(1001))),
}


def test_every_attempt_is_refused(author):
    said = {name: author(manifest).stderr for name, manifest in REFUSED.items()}

    assert {name: text for name, text in said.items() if "denied the request" not in text} == {}


@pytest.mark.parametrize(
    "pod_level",
    [{}, {"requests": {"memory": "1Gi"}}, {"requests": {"cpu": "1"}}, {"limits": {"cpu": "1"}}],
)
def test_a_partial_pod_level_limit_still_ends_with_limits(author, pod_level, has_pod_resources):
    spec = json.loads(author(pod(resources=pod_level)).stdout)["spec"]

    limits = spec["resources"].get("limits", {}) | spec["containers"][0]["resources"]["limits"]
    assert Quantity.parse(limits["memory"]) > 0
    assert Quantity.parse(limits[STORAGE]) > 0


def test_a_pod_level_limit_does_not_lift_a_containers_bounds(author, plimsoll, has_pod_resources):
    plimsoll.use({"containers": {"memory": {"limit": {"max": "1Gi"}}}})

    assert "[required]" in author(pod(resources={"limits": {"memory": "0"}})).stderr
    assert "[maximum]" in author(pod(resources={"limits": {"memory": "64Gi"}})).stderr


def test_a_resize_cannot_lift_a_limit(author, kubectl, plimsoll, can_resize):
    plimsoll.use({"containers": {"cpu": {"limit": {"presence": "required"}}}})
    assert author(pod(container(cpu="1/2", memory="1G/1G"))).returncode == 0

    for sized in ({"cpu": "0/0"}, {"memory": "0/0"}):
        change = json.dumps({"spec": {"containers": [container(**sized)]}})
        arguments = ("patch", "pod/app", "--subresource=resize", "-p", change)
        assert "[required]" in kubectl(*arguments, user="developer", check=False).stderr


def test_a_nodes_own_mirror_pod_is_left_alone(author):
    stored = json.loads(author(REFUSED["mirror-annotation"], user="node").stdout)

    assert stored["spec"]["containers"][0]["resources"] == UNLIMITED["resources"]
