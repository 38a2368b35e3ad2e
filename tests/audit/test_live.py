"""Against a real API server with the chart installed. It has no kubelets and no controllers."""

import json
import shlex

import pytest

from tests.capacity.clusters import error_line, owned_by, plimsoll
from tests.capacity.test_live import custom_definition, manual_roles
from tests.support.apiserver import eventually, run
from tests.support.chart import render
from tests.support.objects import STORAGE, container, deployment, pod, quota

VALUES = {"policy": {"containers": {"memory": {"limit": {"default": "200Mi"}}}}}


@pytest.fixture
def site(api, site):
    site.old = api.make_namespace()
    api.kubectl("apply", "-n", site.old, "-f", "-", input=deployment(pod()))
    site.install(VALUES)
    return site


def audit(api, *flags):
    return plimsoll("audit", "--kubeconfig", api.kubeconfig, *flags)


def found(api, *flags):
    done = audit(api, "--format=json", *flags)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def default_memory(report):
    (result,) = report["workloads"]
    return next(size["limit"] for size in result["sizes"] if size["resource"] == "memory")


def test_a_daemon_sets_pod_from_an_outage_is_running_unenforced(api, site):
    agent = deployment(pod(name="agent")) | {"kind": "DaemonSet"}
    api.kubectl("apply", "-n", site.shop, "-f", "-", input=agent)
    role = ["--verb=create", "--resource=pods"]
    controller = "system:serviceaccount:kube-system:daemon-set-controller"
    api.kubectl("create", "role", "pods", "-n", site.shop, *role)
    api.kubectl(
        "create", "rolebinding", "pods", "-n", site.shop, "--role=pods", "--user", controller
    )

    def create(name):
        value = pod(name=name)
        value["metadata"] |= owned_by("DaemonSet", "agent")
        flags = ["-n", site.shop, "--as", controller, "--validate=false"]
        eventually(
            lambda: (
                not api.kubectl("create", *flags, "-f", "-", input=value, check=False).returncode
            )
        )

    create("before")
    assert audit(api, "-n", site.shop).exit_code == 0
    site.kill()
    create("during")

    (result,) = found(api, "-n", site.shop)["workloads"]
    unenforced = [risk for risk in result["risks"] if risk["type"] == "running-unenforced"]
    assert [risk["resource"] for risk in unenforced] == ["memory", STORAGE]
    assert "in 1 pod," in unenforced[0]["message"]
    assert audit(api, "-n", site.shop).exit_code == 1


def test_the_emergency_switch_is_named_and_the_printed_command_works(api, site):
    replicas = render(VALUES, "--skip-tests", namespace=site.namespace)["Deployment/plimsoll"]
    api.kubectl("apply", "-f", "-", input=replicas)
    before = found(api, "--context=admin")
    kinds = "validatingwebhookconfiguration,mutatingwebhookconfiguration"
    api.kubectl("delete", kinds, "--selector=app.kubernetes.io/name=plimsoll")

    after = found(api, "--context=admin")

    assert (before["emergencySwitch"], after["emergencySwitch"]) == (False, True)
    for key in ("policy", "namespaces", "excludedNamespaces", "workloads"):
        assert after[key] == before[key]
    (command,) = (each["command"] for each in after["namespaces"] if each["name"] == site.old)
    assert command.endswith(f" --kubeconfig={api.kubeconfig} --context=admin")
    run(*shlex.split(command))
    assert not found(api, "-n", site.old)["namespaces"][0]["baseline"]


def test_rights_in_one_namespace_go_as_far_as_they_can(api, site):
    api.kubectl("apply", "-n", site.old, "-f", "-", input=manual_roles()["plimsoll-team-reader"])
    binding = ["team", "-n", site.old, "--role=plimsoll-team-reader", "--user=developer"]
    api.kubectl("create", "rolebinding", *binding)
    api.kubectl("apply", "-n", site.old, "-f", "-", input=quota({f"limits.{STORAGE}": "1Gi"}))
    as_team = "--context=developer", "-n", site.old
    eventually(lambda: audit(api, *as_team).exit_code == 1)

    report = found(api, *as_team)

    assert (report["policy"]["source"], default_memory(report)) == ("default", "512Mi")
    assert {"the live policy and baseline", "nodes"} <= set(report["notRead"])
    assert report["risks"]["quota"] == 1
    assert "you may not read the live one" in audit(api, *as_team).stdout
    assert error_line(audit(api, "--context=developer")).startswith("permission refused")
    assert error_line(audit(api, "--context=developer", "-n", site.shop)).startswith("permission")

    site.apply(VALUES | {"policyReaderGroups": ["developers"]})
    eventually(lambda: found(api, *as_team)["policy"]["source"] == "live")
    report = found(api, *as_team)
    assert (default_memory(report), report["namespaces"][0]["baseline"]) == ("200Mi", True)
    assert report["notRead"] == ["nodes", "the pods of other namespaces"]


def test_what_an_older_role_may_not_list_is_named_and_leaves_readiness_unknown(api):
    shop = api.make_namespace()
    sized = container(cpu="1/", memory="1G/1G", storage="/1G")
    api.kubectl("apply", "-n", shop, "-f", "-", input=deployment(pod(sized)))
    api.kubectl("apply", "-f", "-", input=custom_definition("argoproj.io", "Rollout"))
    eventually(lambda: api.http.get("/apis/argoproj.io/v2beta1/rollouts").is_success)
    role = manual_roles()["plimsoll-reader"]
    role["rules"] = [rule for rule in role["rules"] if "rollouts" not in rule["resources"]]
    role["rules"][0]["resources"].remove("resourcequotas")
    api.kubectl("apply", "-f", "-", input=role)
    binding = ["old", "--clusterrole=plimsoll-reader", "--user=someone"]
    api.kubectl("create", "clusterrolebinding", *binding)
    kubeconfig = api.directory / "someone"
    api.write_kubeconfig(kubeconfig, {"someone": {"token": api.tokens["admin"], "as": "someone"}})

    def as_someone():
        return plimsoll("audit", "--kubeconfig", kubeconfig, "--format=json").stdout

    eventually(lambda: "rollouts" in as_someone())

    report = json.loads(as_someone())
    assert report["notRead"] == ["resourcequotas", "rollouts.argoproj.io"]
    assert [each["state"] for each in report["namespaces"] if each["name"] == shop] == ["unknown"]
    assert found(api, "-n", shop)["namespaces"][0]["state"] == "ready"
