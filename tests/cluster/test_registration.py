"""What replicas register, evaluated by a real API server."""

import time

import pytest

from tests.support.apiserver import eventually
from tests.support.objects import policy
from tests.support.traffic import (
    CONFIGURATIONS,
    UNEQUAL,
    Traffic,
    ca_bundle,
    decision_for,
    default_memory,
    workload,
)
from webhook.kube.workloads import BUILT_IN
from webhook.policy.skip.condition import SkipCondition
from webhook.replica import routing

DAEMON_SETS = {"Impersonate-User": "system:serviceaccount:kube-system:daemon-set-controller"}
REPLICA_SETS = {"Impersonate-User": "system:serviceaccount:kube-system:replicaset-controller"}
TENANT = {"Impersonate-User": "tenant"}
ROLLOUT = {"group": "example.com", "kind": "Rollout", "resource": "rollouts"}
ROLLOUT_DEFINITION = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "rollouts.example.com"},
    "spec": {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Rollout", "plural": "rollouts"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {
                        "type": "object",
                        "x-kubernetes-preserve-unknown-fields": True,
                    }
                },
            }
        ],
    },
}


def stays_unchanged(site):
    """Whether nobody writes either configuration for longer than a replica's longest rest."""
    before = [site.configuration(kind) for kind in CONFIGURATIONS]
    time.sleep(2)
    return [site.configuration(kind) for kind in CONFIGURATIONS] == before


def test_racing_replicas_agree_and_lose_no_admission(site):
    with Traffic(site, site.api.make_namespace(), patched=False) as traffic:
        site.install(replicas=3)

    assert traffic.lost == []
    assert sum(len(each.logged(message="issued a certificate")) for each in site.replicas) == 1
    assert default_memory(site, site.shop) == "512Mi"
    assert eventually(lambda: stays_unchanged(site))
    for replica in site.replicas:
        assert replica.metric("plimsoll_repairs_total") == 0


def test_nothing_is_intercepted_until_the_api_server_reaches_a_replica(site):
    site.apply({"baseline": {"enabled": False}})
    shop = site.api.make_namespace()
    (replica,) = site.launch()
    eventually(lambda: replica.ready)

    eventually(lambda: replica.reported("plimsoll_fault", "registration", "not-reached"))
    assert decision_for(site, shop) == "unseen"
    assert replica.metric("plimsoll_registered") == 0

    with Traffic(site, shop, patched=False) as traffic:
        site.service.ports.append(replica.port)
        site.await_decision(shop, "denied")
    assert traffic.lost == []


def test_an_outage_closes_only_what_is_enforced(site):
    old, switched_on = site.api.make_namespace(), site.api.make_namespace()
    overrides = [{"match": {"namespaces": ["lenient-*"]}, "mode": "warn"}]
    site.install({"policy": {"overrides": overrides}, "excludeNamespaces": ["left-out"]})
    lenient, left_out = site.api.make_namespace("lenient-1"), site.api.make_namespace("left-out")
    site.api.kubectl("label", "namespace", switched_on, "plimsoll.dev/mode=enforce")
    site.api.kubectl("apply", "-n", site.shop, "-f", "-", input=workload("web"))
    binding = ("rolebinding", "tenant", "--clusterrole=system:aggregate-to-edit", "--user=tenant")
    site.api.kubectl("create", "-n", site.shop, *binding)
    site.await_decision(switched_on, "denied")
    eventually(lambda: switched_on not in str(site.configuration()))
    eventually(lambda: lenient in str(site.configuration()))

    def decisions():
        return {
            "new": decision_for(site, site.shop),
            "switched on": decision_for(site, switched_on),
            "baseline": decision_for(site, old),
            "warn mode": decision_for(site, lenient),
            "left out": decision_for(site, left_out),
            "host network": decision_for(site, site.shop, hostNetwork=True),
            "tenant's host network": decision_for(
                site, site.shop, headers=TENANT, hostNetwork=True
            ),
            "controller's": decision_for(site, site.shop, headers=REPLICA_SETS, hostNetwork=True),
            "daemon": decision_for(site, site.shop, headers=DAEMON_SETS),
        }

    assert decisions() == {
        "new": "denied",
        "switched on": "denied",
        "baseline": "warned",
        "warn mode": "warned",
        "left out": "unseen",
        "host network": "denied",
        "tenant's host network": "denied",
        "controller's": "denied",
        "daemon": "denied",
    }

    site.kill()
    closed = dict.fromkeys(["new", "switched on", "tenant's host network"], "failed")
    assert decisions() == dict.fromkeys(decisions(), "unseen") | closed
    assert decision_for(site, site.api.make_namespace()) == "failed"
    web = f"/apis/apps/v1/namespaces/{site.shop}/deployments/web"
    assert site.patch(web, {"spec": {"replicas": 5}, "metadata": {"labels": {"a": "b"}}}).is_success
    assert "failed calling webhook" in site.patch(web, workload("web", UNEQUAL)).text
    assert site.apply({"policy": {"mode": "warn"}}).returncode == 0


def test_a_policy_that_only_warns_fails_open_in_new_namespaces(site):
    site.apply({"policy": {"mode": "warn"}})
    site.start()
    site.await_decision(site.api.make_namespace(), "warned")
    site.kill()

    assert decision_for(site, site.api.make_namespace()) == "unseen"


def test_rules_follow_the_policys_workloads(site):
    site.api.kubectl("apply", "-f", "-", input=ROLLOUT_DEFINITION)
    site.install()
    rollouts = f"/apis/example.com/v1/namespaces/{site.shop}/rollouts"

    def rollout(resources):
        template = workload("web", resources)["spec"]["template"]
        return {
            "apiVersion": "example.com/v1",
            "kind": "Rollout",
            "metadata": {"name": "web"},
            "spec": {"pod-template": template},
        }

    eventually(lambda: site.http.post(rollouts, json=rollout(None)).is_success)
    site.apply({"policy": {"workloads": [ROLLOUT | {"template": "spec.pod-template"}]}})

    dry_run = f"{rollouts}/web?dryRun=All"
    eventually(lambda: "request-equals-limit" in site.patch(dry_run, rollout(UNEQUAL)).text)
    site.kill()
    assert site.patch(dry_run, {"spec": {"replicas": 3}}).is_success


@pytest.mark.parametrize("kind", CONFIGURATIONS)
def test_drift_is_repaired(site, kind):
    replica = site.install()
    whole = site.configuration(kind)["webhooks"]

    def damage(change):
        configuration = site.configuration(kind)
        for entry in configuration["webhooks"]:
            change(entry)
        site.http.put(CONFIGURATIONS[kind], json=configuration).raise_for_status()
        eventually(lambda: site.configuration(kind)["webhooks"] == whole)

    damage(lambda entry: entry["clientConfig"].pop("caBundle"))
    eventually(lambda: replica.reported("plimsoll_repairs_total", "registration", "wiped"))
    damage(lambda entry: entry.pop("rules"))
    damage(lambda entry: entry["rules"][0].update(operations=["DELETE"]))
    site.await_decision(site.shop, "denied")


def test_the_emergency_switch_stays_off_until_the_chart_is_applied_again(site):
    replica = site.install()
    for path in CONFIGURATIONS.values():
        site.http.delete(path)

    eventually(lambda: replica.reported("plimsoll_fault", "registration", "deleted"))
    site.await_decision(site.shop, "unseen")
    assert site.start().ready

    site.apply()
    site.await_decision(site.shop, "denied")
    assert ca_bundle(site) == ca_bundle(site, "mutating")


def test_old_and_new_replicas_do_not_fight(site):
    old = site.api.make_namespace()
    site.install()
    secret = site.secret()

    site.apply({"baseline": {"enabled": False}, "certificates": {"lifetimeSeconds": 3600}})
    site.start()

    eventually(lambda: old not in str(site.configuration()) and site.secret() != secret)
    secret = site.secret()
    assert eventually(lambda: stays_unchanged(site))
    assert site.secret() == secret


def test_an_api_server_accepts_the_longest_list_of_namespaces(site):
    names = {f"{number:05}-{'n' * 20}": number % 2 == 0 for number in range(10_000)}
    enforced, _ = routing.enforced_expression(names, others=True)
    fields = routing.validating(enforced, BUILT_IN, SkipCondition(policy()).cel, "controllers")
    site.apply()
    configuration = site.configuration()
    for entry in configuration["webhooks"]:
        entry |= fields.get(entry["name"], {})

    site.http.put(CONFIGURATIONS["validating"], json=configuration).raise_for_status()

    first, second = (site.api.make_namespace(name) for name in list(names)[:2])
    site.await_decision(first, "failed")
    assert decision_for(site, second) == "unseen"


def test_replicas_can_write_only_what_is_theirs(site):
    site.apply()
    apply = {"Content-Type": "application/apply-patch+yaml"}

    def status(kind, name):
        body = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}
        path = site.path(f"{kind.lower()}s", name)
        return http.patch(f"{path}?fieldManager=test", json=body, headers=apply).status_code

    with site.api.client(site.token_file.read_text().strip()) as http:
        eventually(lambda: status("Secret", "plimsoll-tls") == 201)
        assert status("Secret", "another") == 403
        assert status("ConfigMap", "plimsoll-policy") == 403
        assert http.get(f"/api/v1/namespaces/{site.namespace}/secrets").status_code == 403
        assert http.put(CONFIGURATIONS["mutating"], json={}).status_code == 403
        assert http.delete(CONFIGURATIONS["validating"]).status_code == 403
