"""Holds the commands against each other, on the same objects in a file."""

import json
import random

import pytest

from tests.audit.test_risks import EVICTED, admitted, enforced
from tests.audit.test_workloads import workload
from tests.capacity.clusters import as_list, owned_by, plimsoll, report, running, within
from tests.support.objects import STORAGE, container, quota


def random_workloads(choose):
    for number in range(choose.randint(1, 4)):
        kind = choose.choice(["Deployment", "Deployment", "StatefulSet", "CronJob", "Job"])
        version = "batch/v1" if "Job" in kind else "apps/v1"
        app = container(memory=choose.choice([None, "64Mi/64Mi", "1Gi/1Gi"]))
        value = workload(kind, f"w{number}", app, version=version, replicas=choose.randrange(6))
        if kind == "Deployment":
            surge = {"rollingUpdate": {"maxSurge": choose.choice([0, 2, "50%"])}}
            value["spec"]["strategy"] = choose.choice([{}, {"type": "Recreate"}, surge])
        yield value


def test_check_audit_and_recommend_fit_a_quota_alike():
    choose, short = random.Random(1), 0
    for _ in range(40):
        hard = {f"limits.{STORAGE}": f"{choose.randint(1, 12)}Gi"}
        objects = [within("shop", quota(hard)), *random_workloads(choose)]

        audited = {
            (each["name"], risk["message"])
            for each in report(objects, "audit")["workloads"]
            for risk in each["risks"]
            if risk["type"] == "quota"
        }
        done = plimsoll("check", "-", "--format=json", input=json.dumps(as_list(objects)))
        checked = {
            (each["name"], warning)
            for each in json.loads(done.stdout)["results"]
            for warning in each["warnings"]
            if "ResourceQuota" in warning
        }
        notes = [each for each in report(objects, "recommend")["notes"] if "roll out" in each]

        assert checked == audited
        assert {tuple(each.split("/", 1)[1].split(": ", 1)) for each in notes} == audited
        short += bool(audited)
    assert 10 < short < 35


@pytest.mark.parametrize(("sidecar", "is_ours"), [(None, True), ("/512Mi", False)])
def test_a_pods_storage_limit_is_ours_only_if_every_part_of_it_is(sidecar, is_ours):
    containers = container(), container("sidecar", storage=sidecar)
    total = "2Gi" if is_ours else "1536Mi"
    status = EVICTED | {"message": EVICTED["message"].replace("1Gi", total)}
    evicted = admitted(running("old", *containers, meta=owned_by("Deployment", "web")), status)

    web = workload("Deployment", "web", *containers)
    (found,) = report(enforced(web, evicted), "audit")["workloads"]

    (size,) = (each for each in found["sizes"] if each["scope"] == "pod")
    is_killed = any(risk["type"] == "killed" for risk in found["risks"])
    assert (size["limit"], size["limitFromPlimsoll"]) == (total, is_ours)
    assert is_killed == is_ours


def test_workloads_that_differ_only_in_their_api_group_stay_apart(tmp_path):
    ours = workload("StatefulSet", "db", container(memory="1Gi/2Gi"))
    theirs = owned_by("StatefulSet", "db", "apps.kruise.io/v1")
    objects = [ours, running("db-0", container(memory="3Gi/4Gi"), meta=theirs)]
    (tmp_path / "db.json").write_text(json.dumps(ours))

    fixed = report(objects, "recommend", "--fix", tmp_path / "db.json")

    (app,) = json.loads((tmp_path / "db.json").read_text())["spec"]["template"]["spec"][
        "containers"
    ]
    assert app["resources"]["limits"]["memory"] == "2Gi"
    assert fixed["notInFiles"] == [{"kind": "StatefulSet", "namespace": "shop", "name": "db"}]
