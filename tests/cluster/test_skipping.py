"""Pods that need nothing from Plimsoll skip its validation, with the chart's registration."""

import pytest

from tests.support.apiserver import eventually
from tests.support.registration import other_mutator, register
from tests.support.traffic import (
    CONFIGURATIONS,
    decision_for,
    try_pod,
    workload,
)

COMPLETE = {
    "requests": {"cpu": "10m", "memory": "2Gi"},
    "limits": {"memory": "2Gi", "ephemeral-storage": "1Gi"},
}
STRICTER = {"policy": {"containers": {"memory": {"limit": {"max": "1Gi"}}}}}


@pytest.fixture
def replica(site):
    return site.install()


def reviews_of(site, replica, resources):
    """How many times each webhook is called for one such pod."""

    def counts():
        webhooks = ("mutate", "validate")
        return {w: replica.metric("plimsoll_decisions_total", webhook=w) for w in webhooks}

    before = counts()
    try_pod(site, site.shop, resources).raise_for_status()
    return {w: count - before[w] for w, count in counts().items() if count > before[w]}


def test_a_pod_is_sent_once_and_a_template_always(site, replica):
    assert reviews_of(site, replica, {}) == reviews_of(site, replica, COMPLETE) == {"mutate": 1}
    java = try_pod(site, site.shop, COMPLETE, script="java -Xmx4g")
    assert "[heap]" in java.headers["warning"]

    site.api.kubectl("create", "-n", site.shop, "-f", "-", input=workload("web", COMPLETE))

    assert replica.metric("plimsoll_decisions_total", webhook="validate", dry_run="false") == 1


def test_only_a_complete_pod_starts_during_an_outage(site, replica):
    site.kill()

    assert try_pod(site, site.shop, COMPLETE).is_success
    assert "failed calling webhook" in try_pod(site, site.shop).text
    assert decision_for(site, site.shop) == "failed"


def test_a_container_that_is_injected_after_our_call_gets_its_defaults(site, replica, tmp_path):
    def inject(incoming):
        agent = {"op": "add", "path": "/spec/containers/-", "value": {"name": "b", "image": "b"}}
        return [agent] if len(incoming["spec"]["containers"]) == 1 else []

    def injected():
        stored = try_pod(site, site.shop, COMPLETE).raise_for_status().json()
        return stored["spec"]["containers"][1:]

    with other_mutator(tmp_path, inject) as (url, authority):
        labels = {"kubernetes.io/metadata.name": site.shop}
        register(site.api, "mutating", "zzzzz-injector", url, authority, labels=labels)
        (agent,) = eventually(injected)

    assert agent["resources"]["limits"]["memory"] == "512Mi"


@pytest.mark.parametrize(
    "more", [{}, {"image": {"tag": "never-starts"}}], ids=["alone", "in-a-stuck-upgrade"]
)
def test_a_stricter_policy_tightens_the_condition(site, replica, more):
    site.apply(STRICTER | more)

    eventually(lambda: "[maximum]" in try_pod(site, site.shop, COMPLETE).text, timeout=10)


def test_a_pod_that_the_mutating_webhook_missed_is_told_to_retry(site):
    optional = {"cpu": {"limit": {"default": "1"}}}
    replica = site.install({"policy": {"containers": optional}})

    site.http.delete(CONFIGURATIONS["mutating"])

    eventually(lambda: "patching call was lost" in try_pod(site, site.shop, COMPLETE).text)
    eventually(lambda: replica.reported("plimsoll_fault", "registration", "deleted"))


def test_deleting_the_validating_configuration_stops_all_patching(site, replica):
    site.http.delete(CONFIGURATIONS["validating"])

    eventually(lambda: "limits" not in try_pod(site, site.shop).text)
