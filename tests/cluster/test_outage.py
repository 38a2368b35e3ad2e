"""With every replica down, the API server does what `check` and `audit` say it will."""

import json

import pytest

from tests.capacity.clusters import plimsoll, written
from tests.support.traffic import pod, workload

BUILT_IN = "system:serviceaccount:kube-system:{}-controller"
MANAGER = "system:kube-controller-manager"
CREATORS = {
    ("apps/v1", "DaemonSet"): BUILT_IN.format("daemon-set"),
    ("apps/v1", "ReplicaSet"): BUILT_IN.format("replicaset"),
    ("apps/v1", "StatefulSet"): BUILT_IN.format("statefulset"),
    ("batch/v1", "Job"): BUILT_IN.format("job"),
    ("v1", "ReplicationController"): BUILT_IN.format("replication"),
    ("apps.kruise.io/v1alpha1", "DaemonSet"): "system:serviceaccount:kruise-system:kruise-manager",
}
KRUISE = {"group": "apps.kruise.io", "kind": "DaemonSet", "resource": "daemonsets"}


def starts(site, api_version, kind, user):
    owner = {"apiVersion": api_version, "kind": kind, "name": "a", "uid": "1", "controller": True}
    body = pod() | {"metadata": {"name": "a", "ownerReferences": [owner]}}
    headers = {"Impersonate-User": user, "Impersonate-Group": "system:masters"}
    path = f"/api/v1/namespaces/{site.shop}/pods?dryRun=All"
    response = site.http.post(path, json=body, headers=headers)
    assert response.is_success or "failed calling webhook" in response.text, response.text
    return response.is_success


@pytest.mark.parametrize(
    ("webhook", "starting"),
    [({}, 5), ({"controllersFailOpen": False}, 1), ({"failurePolicy": "Ignore"}, 6)],
    ids=["default", "controllers-fail-closed", "ignore"],
)
def test_the_forecast_is_what_the_api_server_does(site, tmp_path, webhook, starting):
    policy = {"workloads": [KRUISE | {"template": "spec.template"}]}
    site.install({"webhook": webhook, "policy": policy})
    site.api.kubectl("create", "-n", site.shop, "-f", "-", input=workload("web"))
    site.kill()
    items = [workload(f"w{n}", kind=k) | {"apiVersion": v} for n, (v, k) in enumerate(CREATORS)]
    file = written(tmp_path, {"apiVersion": "v1", "kind": "List", "items": items})
    where = ("--kubeconfig", site.api.kubeconfig, "-n", site.shop, "--format=json")

    checked = json.loads(plimsoll("check", "--cluster", file, *where).stdout)["results"]

    found = [starts(site, *kind, user) for kind, user in CREATORS.items()]
    assert found == [True] * starting + [False] * (len(CREATORS) - starting)
    assert [each["duringOutage"]["starts"] for each in checked] == found
    assert [starts(site, *kind, MANAGER) for kind in CREATORS][:5] == found[:5]
    assert starts(site, "apps/v1", "DaemonSet", "forger") == ("failurePolicy" in webhook)
    (audited,) = json.loads(plimsoll("audit", *where).stdout)["workloads"]
    assert audited["duringOutage"]["starts"] == found[1]
