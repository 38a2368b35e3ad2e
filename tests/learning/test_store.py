"""The store's format, which every later release must read."""

import json

import msgspec
import pytest

from tests.capacity.clusters import installation, namespace, report
from tests.learning.rounds import app, config_map
from webhook.cluster.sizes import NamespaceStore
from webhook.kube.config_map import ConfigMap
from webhook.kube.owners import WorkloadRef

# As release 0.3.0 wrote it. Never edit this.
V1 = {
    "learningPeriodSeconds": "259200",
    "StatefulSet.web.1bfe5413": """{"group":"apps","kind":"StatefulSet","name":"web","limits":[
        {"scope":"container","name":"app","resource":"memory","size":1073741824,
         "default":536870912,"raisedAt":1798761600,"reason":"killed at 512Mi","isSupplied":true,
         "withheld":"no room","healedAt":1798761605,"healed":"evicted pod web-0","peak":1,"mark":2,
         "markSeconds":3,"watchedSeconds":4,"watchedUntil":5,"nearLimit":6,
         "workingSetNearLimit":7,"killedAtLimit":536870912},
        {"scope":"pod","name":"","resource":"ephemeral-storage","peak":8},
        {"scope":"volume","name":"shm","resource":"ephemeral-storage","peak":9}],
        "lastPodDay":20819,"since":10}""",
    "CronJob.backup.3e57808f": """{"group":"batch","kind":"CronJob","name":"backup","limits":[
        {"scope":"container","name":"dump","resource":"ephemeral-storage","size":2147483648}],
        "lastPodDay":20819,"children":[["Job","by-hand"]]}""",
}
WEB = WorkloadRef("shop", "StatefulSet", "web", "apps")
BACKUP = WorkloadRef("shop", "CronJob", "backup", "batch")
WEB_KEY = next(key for key in V1 if "web" in key)


def read(data, **options):
    return NamespaceStore.read(msgspec.convert(config_map(data, **options), ConfigMap))


def sizes(store):
    return {ref: [(n, r, str(s)) for n, r, s in own] for ref, own in store.learned.sizes.items()}


def test_version_1_opens_whole_and_is_written_back_whole():
    store = read(V1)

    assert (store.namespace, store.period, store.damaged) == ("shop", 259200, [])
    assert sizes(store) == {
        WEB: [("app", "memory", "1Gi")],
        BACKUP: [("dump", "ephemeral-storage", "2Gi")],
    }
    assert (
        store.learned.controllers[WorkloadRef("shop", "Job", "by-hand", "batch")].name == "backup"
    )
    assert {k: json.loads(v) for k, v in store.data.items()} == {
        k: json.loads(v) for k, v in V1.items()
    }


def test_a_field_of_a_later_release_is_no_damage():
    later = V1[WEB_KEY].replace('"peak":1,', '"peak":1,"next":[{}],')

    assert read(V1 | {WEB_KEY: later}) == read(V1)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("", id="empty"),
        pytest.param(V1[WEB_KEY][:90], id="cut-short"),
        pytest.param("null", id="null"),
        pytest.param(V1[WEB_KEY].replace("1073741824", '"1Gi"'), id="typed-by-hand"),
        pytest.param(V1[WEB_KEY].replace("1073741824", "-1"), id="negative"),
        pytest.param(V1[WEB_KEY].replace("1073741824", "9" * 30), id="huge"),
        pytest.param('{"next":' + "[" * 100_000, id="nested"),
    ],
)
def test_damage_to_a_key_costs_only_that_workload(text):
    store = read(V1 | {WEB_KEY: text})

    assert (store.damaged, list(sizes(store))) == ([WEB_KEY], [BACKUP])


def test_the_largest_size_that_the_format_allows_can_be_supplied():
    assert WEB in sizes(read(V1 | {WEB_KEY: V1[WEB_KEY].replace("1073741824", str(1 << 60))}))


def test_a_store_that_has_lost_its_label_keeps_its_sizes_and_is_reported():
    objects = [*installation(), namespace("shop"), config_map(V1, labels={}), *app()]

    found = report(objects, "audit")

    assert "1Gi" in [each["limit"] for each in found["workloads"][0]["sizes"]]
    assert any("the label plimsoll.dev/sizes" in note for note in found["notes"])


def test_a_tenant_cannot_write_sizes_in_its_own_namespace():
    forged = [config_map(V1), config_map(V1, "plimsoll-sizes")]
    for each in forged:
        each["metadata"]["namespace"] = "shop"

    found = report([*installation(), namespace("shop"), *forged, *app()], "audit", "-n", "shop")

    assert "512Mi" in [each["limit"] for each in found["workloads"][0]["sizes"]]
