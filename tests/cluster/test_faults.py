"""Faults between a replica and its API server: no wrong decision_for, a named cause, recovery."""

import httpx
import pytest

from tests.support.apiserver import eventually
from tests.support.objects import review
from tests.support.traffic import UNEQUAL, Traffic, decision_for, default_memory, pod, workload


def memory_policy(default):
    return {"policy": {"containers": {"memory": {"limit": {"default": default}}}}}


def follows_the_policy(site):
    site.apply(memory_policy("100Mi"))
    return eventually(lambda: default_memory(site, site.shop) == "100Mi")


def recovers(replica):
    return eventually(lambda: replica.metric("plimsoll_fault") == 0)


def test_the_api_server_restarts(site):
    old = site.api.make_namespace()
    replica = site.install()

    def ask(namespace):
        """As another API server of the same cluster would."""
        url = f"https://127.0.0.1:{replica.port}/validate"
        with httpx.Client(verify=trust, trust_env=False, timeout=60) as client:
            body = review(pod(UNEQUAL), namespace=namespace)
            return client.post(url, json=body, extensions={"sni_hostname": site.host})

    trust = site.trust()
    site.api.stop()
    try:
        eventually(lambda: replica.reported("plimsoll_fault", "watch-policy", "unreachable"))
        assert replica.ready
        assert ask(site.shop).json()["response"]["allowed"] is False
        assert ask(old).json()["response"]["allowed"] is True
        unknown = ask("unheard-of")
        assert (unknown.status_code, unknown.headers["retry-after"]) == (503, "1")
    finally:
        site.api.start()

    with Traffic(site, site.shop) as traffic:
        assert recovers(replica)
        assert follows_the_policy(site)
    assert traffic.lost == []
    assert decision_for(site, old) == "warned"


def test_the_watches_die_silently(site):
    replica = site.install()

    with Traffic(site, site.shop, threads=1) as traffic:
        site.network.freeze()
        assert decision_for(site, site.api.make_namespace()) == "denied"
        assert follows_the_policy(site)

    assert traffic.lost == []
    eventually(lambda: replica.reported("plimsoll_faults_total", "watch-policy", "silent"))


def test_the_token_is_rotated(site):
    site.apply()
    site.put_secret({}, "anchor")
    site.issue_token("--bound-object-kind=Secret", "--bound-object-name=anchor")
    replica = site.install()

    with Traffic(site, site.shop, threads=1) as traffic:
        site.http.delete(site.path("secrets", "anchor"))
        eventually(
            lambda: (
                site.network.cut()
                or replica.reported("plimsoll_fault", "watch-policy", "unauthorized")
            ),
            interval=2,
        )
        site.issue_token()
        assert follows_the_policy(site)

    assert traffic.lost == []
    assert recovers(replica)


def test_a_permission_is_withdrawn(site):
    old = site.api.make_namespace()
    replica = site.install()

    with Traffic(site, site.shop) as traffic:
        site.api.kubectl("delete", "clusterrolebinding", "plimsoll")
        site.network.cut()
        eventually(lambda: replica.reported("plimsoll_fault", "watch-namespaces", "forbidden"))
        assert (decision_for(site, old), decision_for(site, site.shop)) == ("warned", "denied")
        site.api.kubectl("label", "namespace", old, "plimsoll.dev/mode=enforce")
        site.apply()
        site.await_decision(old, "denied")

    assert traffic.lost == []
    assert recovers(replica)


def test_an_invalid_policy_is_refused(site):
    site.install()

    refused = site.apply(memory_policy("1gb"), check=False)

    assert "spec.containers.memory.limit.default" in refused.stderr
    assert default_memory(site, site.shop) == "512Mi"
    others = {"metadata": {"generateName": "other-"}, "data": {"policy.yaml": "not ours"}}
    assert site.http.post(site.path("configmaps"), json=others).is_success


@pytest.mark.parametrize("cause", ["deleted", "invalid"])
def test_the_last_good_policy_outlives_the_replicas(site, cause):
    replica = site.install(memory_policy("200Mi"))
    eventually(lambda: site.data("plimsoll-last-good-policy") == site.data("plimsoll-policy"))

    # The entry that guards the policy fails open, so an outage lets anything through.
    site.service.ports.clear()
    site.service.cut()
    if cause == "deleted":
        site.http.delete(site.path("configmaps", "plimsoll-policy"))
    else:
        site.apply(memory_policy("1gb"))
    site.service.ports.append(replica.port)

    eventually(lambda: replica.reported("plimsoll_fault", "policy", cause))
    assert default_memory(site, site.shop) == "200Mi"
    site.kill()
    replica = site.start()
    assert replica.metric("plimsoll_fault", part="policy", cause=cause)
    eventually(lambda: replica.logged(part="policy", cause=cause))  # Lines are written in batches.
    assert default_memory(site, site.shop) == "200Mi"
    assert follows_the_policy(site)
    assert recovers(replica)


def test_a_first_policy_that_is_invalid_intercepts_nothing(site):
    site.apply(memory_policy("1gb"))
    (replica,) = site.launch()
    site.service.ports.append(replica.port)

    eventually(lambda: replica.logged(part="policy", cause="invalid"))
    eventually(lambda: replica.logged(message="registered"))
    assert not replica.ready
    assert decision_for(site, site.api.make_namespace()) == "unseen"

    site.service.ports.clear()
    site.install()


def test_a_replica_is_killed_outright(site):
    replica = site.install(replicas=2)

    with Traffic(site, site.shop) as traffic:
        traffic.flow()
        site.kill(replica)
        traffic.flow()
        site.start()

    # The API server repeats no call, so those in flight are refused. None is admitted unpatched:
    # if the call that patches is lost, the other replica finds the defaults missing.
    assert len(traffic.lost) <= 4
    for loss in traffic.lost:
        assert "failed calling webhook" in loss or "is not set" in loss


def test_a_namespace_is_used_in_the_instant_it_is_made(site):
    relaxed = {"match": {"namespaceSelector": {"matchLabels": {"a": "b"}}}, "mode": "warn"}
    site.install({"policy": {"overrides": [relaxed]}})

    for _ in range(25):
        assert decision_for(site, site.api.make_namespace()) == "denied"
        assert decision_for(site, site.api.make_namespace(labels={"a": "b"})) == "warned"


def test_limit_ranges_are_followed_and_an_unreadable_one_harms_nobody(site):
    replica = site.install()

    def limit_range(name, **item):
        body = {"metadata": {"name": name}, "spec": {"limits": [{"type": "Container", **item}]}}
        return site.http.post(f"/api/v1/namespaces/{site.shop}/limitranges", json=body)

    def template_is_allowed():
        path = f"/apis/apps/v1/namespaces/{site.shop}/deployments?dryRun=All"
        return site.http.post(path, json=workload("web")).is_success

    limit_range("absurd", max={"cpu": "1e2001"}).raise_for_status()
    eventually(lambda: "ignoring a LimitRange" in replica.log)
    limit_range("unequal", default={"memory": "5Gi"}, defaultRequest=UNEQUAL["requests"])
    eventually(lambda: not template_is_allowed())
    site.api.kubectl("delete", "limitranges", "--all", "-n", site.shop)
    assert eventually(template_is_allowed)
