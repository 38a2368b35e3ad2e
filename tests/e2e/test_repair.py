"""The runbook's rollback, by someone who has rights in one namespace only."""

import json

from tests.e2e.kind import KUBECONFIG
from tests.support.chart import helm
from tests.support.traffic import resources_of, workload

WORKLOADS = {"web": "Deployment", "db": "StatefulSet"}
CHART = {"apiVersion": "v2", "name": "shop", "version": "1.0.0"}


def write_chart(directory):
    (directory / "templates").mkdir()
    (directory / "Chart.yaml").write_text(json.dumps(CHART))
    resources = {"requests": {"memory": "{{ .Values.request }}"}, "limits": {"memory": "64Mi"}}
    for name, kind in WORKLOADS.items():
        manifest = json.dumps(workload(name, resources, kind))
        (directory / "templates" / f"{name}.yaml").write_text(manifest)


def test_a_chart_rolls_back_to_a_burstable_revision_after_one_annotate(cluster, absent, tmp_path):
    shop = cluster.make_namespace()
    cluster.kubectl(
        "create", "rolebinding", "admin", "-n", shop, "--clusterrole=admin", "--user=on-call"
    )

    def as_admin(*arguments, **options):
        flags = f"--kubeconfig={KUBECONFIG}", "-n", shop, "--kube-as-user=on-call"
        return helm(*flags, *arguments, **options)

    def kubectl(*arguments, **options):
        return cluster.kubectl("-n", shop, "--as=on-call", *arguments, **options)

    write_chart(tmp_path)
    as_admin("install", "shop", tmp_path, "--set=request=32Mi", "--wait")
    as_admin("upgrade", "shop", tmp_path, "--set=request=64Mi", "--wait")
    absent.upgrade()
    cluster.kubectl("label", "namespace", shop, "plimsoll.dev/mode=enforce")
    absent.await_decision(shop, "denied")

    refused = as_admin("rollback", "shop", "1", check=False)
    assert f"kubectl annotate --overwrite -n {shop} deployments.apps/web " in refused.stderr

    kubectl(
        "annotate", "--overwrite", "deployments,statefulsets", "--all", "plimsoll.dev/repair=true"
    )
    as_admin("rollback", "shop", "1", "--wait")

    assert json.loads(as_admin("status", "shop", "-ojson").stdout)["info"]["status"] == "deployed"
    for name, kind in WORKLOADS.items():
        kubectl("rollout", "status", f"{kind}/{name}", "--timeout=120s")
        stored = json.loads(kubectl("get", f"{kind}/{name}", "-ojson").stdout)
        assert resources_of(stored["spec"]["template"])["requests"] == {"memory": "32Mi"}
        running = cluster.running(shop, name)
        assert resources_of(running)["requests"]["memory"] == "64Mi"
        assert "(was 32Mi)" in running["metadata"]["annotations"]["plimsoll.dev/patched"]
