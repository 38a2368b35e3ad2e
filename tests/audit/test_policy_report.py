import json

from tests.capacity.clusters import installation, namespace, on_saved, owned_by, running
from tests.support.objects import container
from webhook.audit import as_policy_report


def reports(objects):
    done = on_saved(objects, "audit", "--format=policy-report")
    return json.loads(done.stdout)["items"]


def test_each_namespace_gets_a_report_with_a_result_for_each_violation():
    idle, shop = reports(
        [
            namespace("idle"),
            running(
                "db-0", container(memory="1G/6G", storage="/1G"), meta=owned_by("StatefulSet", "db")
            ),
            running("bare"),
        ]
    )

    assert (idle["metadata"]["namespace"], idle["results"]) == ("idle", [])
    assert (shop["apiVersion"], shop["kind"]) == ("wgpolicyk8s.io/v1alpha2", "PolicyReport")
    assert shop["summary"] == {"pass": 1, "fail": 1, "warn": 1, "error": 0, "skip": 0}
    failed, unmeasured, passed = shop["results"]
    assert (unmeasured["rule"], unmeasured["result"]) == ("unmeasured", "warn")
    assert (failed["rule"], failed["result"]) == ("request-equals-limit", "fail")
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "u"}
    assert failed["resources"] == [owner | {"namespace": "shop"}]
    assert "limits.memory=512Mi" in passed["message"]


def test_no_report_outgrows_what_an_api_server_stores():
    sized = container(memory="1G/1G", storage="/1G")
    first, second = reports([running(f"p{n}", sized) for n in range(1001)])
    assert [len(each["results"]) for each in (first, second)] == [1000, 1]
    assert second["metadata"]["name"] == "plimsoll-2"
    assert len(json.dumps(first)) < 1 << 20


def test_long_results_are_split_by_size_and_those_left_out_are_counted(monkeypatch):
    monkeypatch.setattr(as_policy_report, "MAX_BYTES", 2000)
    sized = container(memory="1G/1G", storage="/1G")

    found = reports([running(f"p{n}", sized) for n in range(300)])

    assert len(found) == as_policy_report.MAX_REPORTS
    assert max(len(json.dumps(each["results"])) for each in found) < 2500
    passed = sum(each["summary"]["pass"] for each in found)
    assert found[-1]["results"][-1]["message"].startswith(f"left out: {300 - passed} results")


def test_a_result_is_the_same_from_pass_to_pass_and_has_an_id_of_its_own():
    def results(pods):
        two = container(memory="1G/6G"), container(memory="1G/6G") | {"name": "side"}
        meta = owned_by("StatefulSet", "db")
        objects = [running(f"db-{n}", *two, meta=meta) for n in range(pods)]
        (report,) = reports([*installation(), namespace("shop"), running("bare"), *objects])
        return [(each["properties"]["resultID"], each["message"]) for each in report["results"]]

    first = results(1)

    assert first == results(3)
    assert len(dict(first)) == len(first) > 3
    assert any("that a new pod would not have" in message for _, message in first)
