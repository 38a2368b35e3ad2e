"""Installing on a cluster that is in use."""

from tests.support.apiserver import eventually
from tests.support.traffic import UNEQUAL, decision_for, default_memory, resources_of, workload


def test_an_install_whose_image_cannot_start_blocks_nothing(cluster, absent, no_admission_fails):
    def is_stuck():
        statuses = [
            status["state"].get("waiting", {}).get("reason")
            for replica in absent.replicas
            for status in replica["status"].get("containerStatuses", [])
        ]
        return statuses.count("ErrImageNeverPull") == 2

    with no_admission_fails("failed install", cluster.make_namespace(), patched=False):
        broken = {"image": {"tag": "none", "pullPolicy": "Never"}, "baseline": {"enabled": False}}
        absent.upgrade(broken, wait=False)
        eventually(is_stuck, interval=0.5)
        assert decision_for(cluster, cluster.make_namespace()) == "unseen"


def test_what_ran_before_is_left_alone_until_it_is_switched_on(cluster, absent, no_admission_fails):
    old = cluster.make_namespace()
    cluster.apply(old, workload("legacy", UNEQUAL))
    before = cluster.running(old, "legacy")

    with no_admission_fails("install", old, patched=False):
        notes = absent.upgrade().stdout
        assert "plimsoll.dev/mode=enforce" in notes
        assert "Succeeded" in absent.helm("test", "plimsoll").stdout
        assert default_memory(cluster, cluster.make_namespace()) == "512Mi"

    restart = cluster.kubectl("rollout", "restart", "-n", old, "deployment/legacy")
    assert "request-equals-limit" in restart.stderr
    cluster.kubectl("rollout", "status", "-n", old, "deployment/legacy")
    after = cluster.running(old, "legacy")
    assert after["metadata"]["name"] != before["metadata"]["name"]
    assert resources_of(after) == UNEQUAL
    assert default_memory(cluster, old) is None

    cluster.kubectl("label", "namespace", old, "plimsoll.dev/mode=enforce")
    absent.await_decision(old, "denied")
    eventually(lambda: default_memory(cluster, old) == "512Mi")


def test_new_namespaces_and_an_empty_default_are_enforced(cluster, plimsoll):
    assert decision_for(cluster, cluster.make_namespace()) == "denied"
    assert decision_for(cluster, "default") == "denied"
    assert decision_for(cluster, "kube-system") == "unseen"
    assert plimsoll.metrics("plimsoll_fault") == [0, 0]
