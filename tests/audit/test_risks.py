"""The five risks, and what they make of a namespace's state and of the exit code."""

import json

import pytest

from tests.admission.test_operations import ask
from tests.audit.test_workloads import workload
from tests.capacity.clusters import (
    installation,
    namespace,
    node,
    on_saved,
    owned_by,
    report,
    running,
    within,
    written,
)
from tests.support.objects import STORAGE, container, patched, policy_document, quota, review
from tests.usage.measured import saved_with_kubelets, stats, storage_watched

SIZED = container(cpu="10m/", memory="64Mi/64Mi")
CACHE = {"volumes": [{"name": "cache", "emptyDir": {}}]}
OOM_KILLED = {
    "containerStatuses": [{"name": "app", "lastState": {"terminated": {"reason": "OOMKilled"}}}]
}
EVICTED = {
    "phase": "Failed",
    "reason": "Evicted",
    "message": "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. ",
}
OF_WEB = owned_by("Deployment", "web")


@pytest.fixture
def uses():
    """Gives the saved cluster a kubelet. Amounts are in Mi."""
    pods = []

    def uses(pod, memory=10, layer=1, millicores=5, containers=("app",), cache=None, **options):
        volumes = None if cache is None else {"cache": cache}
        used = dict.fromkeys(containers, (memory, millicores, layer))
        pods.append(stats(pod, volumes, **used, **options))

    with saved_with_kubelets(pods), storage_watched():
        yield uses


def waiting(*objects, spec=None):
    return [node(), namespace("shop"), *installation(spec, ["shop"]), *objects]


def enforced(*objects, spec=None):
    return [node(), namespace("shop"), *installation(spec), *objects]


def admitted(pod, status=None, spec=None):
    """As the webhook stores it, by default under the default policy."""
    response = ask("mutate", review(pod, namespace=pod["metadata"].get("namespace")), spec)
    return patched(pod, response) | {"status": pod["status"] | (status or {})}


def risks(objects, *flags):
    return {
        each["name"]: [
            (risk["type"], risk["container"], risk["resource"]) for risk in each["risks"]
        ]
        for each in report(objects, "audit", *flags)["workloads"]
        if each["risks"]
    }


def state(objects):
    (shop,) = report(objects, "audit")["namespaces"]
    return shop["state"], shop["ready"], on_saved(objects, "audit").exit_code


@pytest.mark.parametrize(
    ("written_memory", "used", "expected"),
    [
        pytest.param(None, 256, ("ready", True, 0), id="twice-the-reading-fits"),
        pytest.param(None, 257, ("not ready", False, 1), id="one-Mi-more"),
        pytest.param("128Mi/", 100, ("not ready", False, 1), id="a-copied-request"),
        pytest.param("128Mi/128Mi", 127, ("ready", True, 0), id="the-authors-own-limit"),
    ],
)
def test_our_limit_must_hold_the_need(uses, written_memory, used, expected):
    uses("a", memory=used)
    assert state(waiting(running("a", container(memory=written_memory)))) == expected


def test_the_use_stands_beside_each_limit_and_the_worst_comes_first(uses):
    for name, memory in {"a": 10, "b": 300, "c": 702}.items():
        uses(name, memory)
    objects = waiting(*map(running, "abc"))

    worst, *others = report(objects, "audit")["workloads"]
    text = on_saved(objects, "audit").stdout

    assert [each["name"] for each in (worst, *others)] == ["c", "b", "a"]
    assert worst["outcome"] == "patched"
    (risk,) = worst["risks"]
    assert [risk[key] for key in ("peak", "need", "limit")] == ["702Mi", "1404Mi", "512Mi"]
    assert "memory uses 702Mi, would get 512Mi" in risk["message"]
    assert 'container "app": memory uses 10Mi, would get 512Mi\n' in text
    (memory,) = [size for size in worst["sizes"] if size["resource"] == "memory"]
    assert [memory[key] for key in ("request", "limit", "peak")] == ["512Mi", "512Mi", "702Mi"]


def test_an_empty_dir_counts_against_the_whole_pods_storage(uses):
    uses("writer", cache=1200)
    uses("pair", cache=600, containers=["app", "proxy"])
    pair = running("pair", container(), container("proxy"), meta=OF_WEB, **CACHE)
    objects = waiting(running("writer", **CACHE), workload("Deployment", "web", container()), pair)
    assert risks(objects) == {"writer": [("limit-below-use", None, STORAGE)]}


@pytest.mark.parametrize(("files", "is_at_risk"), [(445, False), (446, True)])
def test_our_memory_limit_must_hold_files_that_are_in_no_working_set(uses, files, is_at_risk):
    uses("a", cache=files)
    volumes = [{"name": "cache", "emptyDir": {"medium": "Memory"}}]
    found = risks(
        waiting(running("a", container(volumeMounts=[{"name": "cache"}]), volumes=volumes))
    )
    assert found == ({"a": [("limit-below-use", "app", "memory")]} if is_at_risk else {})


def test_a_cpu_limit_and_a_size_limit_are_compared_too(uses):
    uses("a", millicores=900, cache=100)
    spec = {"extends": "guaranteed", "emptyDir": {"sizeLimit": {"default": "64Mi"}}}
    assert risks(waiting(running("a", **CACHE), spec=spec)) == {
        "a": [("limit-below-use", "app", "cpu"), ("limit-below-use", None, STORAGE)]
    }


def test_with_no_reading_the_namespace_is_unknown_and_says_what_to_check():
    objects = waiting(running("a"))
    assert risks(objects) == {"a": [("unmeasured", "app", r) for r in ("memory", STORAGE)]}
    assert state(objects) == ("unknown", False, 0)
    assert "# Check that the peak use of Pod/a is below" in on_saved(objects, "audit").stdout


@pytest.mark.parametrize(
    ("options", "expected", "words"),
    [
        ({"hours": 24}, None, "memory uses 10Mi, would get 512Mi"),
        ({"hours": 20}, "unmeasured", "audit again in 4 hours"),
        ({"marks": False}, "unmeasured", "it takes a kubelet's high-water mark, three days of"),
        ({"hours": 0, "memory": 300}, "limit-below-use", "it needs 600Mi"),
        ({"hours": 0, "marks": {"app": 700}}, "limit-below-use", "memory uses 700Mi"),
    ],
    ids=["a-day", "less", "one-reading", "too-high-already", "spike-at-start"],
)
def test_a_new_limit_rests_on_a_mark_that_covers_a_day(uses, options, expected, words):
    uses("a", **options)
    objects = waiting(running("a"))
    assert risks(objects) == ({"a": [(expected, "app", "memory")]} if expected else {})
    assert words in on_saved(objects, "audit", columns=300).stdout


def test_one_reading_of_storage_is_not_enough():
    with saved_with_kubelets([stats("a", app=10)]):
        assert risks(waiting(running("a"))) == {"a": [("unmeasured", "app", STORAGE)]}


@pytest.mark.parametrize(
    ("marks", "expected"), [(True, "unknown"), ({"": 400}, "ready"), ({"": 700}, "not ready")]
)
def test_an_init_container_that_has_ended_has_its_pods_mark(uses, marks, expected):
    uses("a", marks=marks)
    assert state(waiting(running("a", initContainers=[container("migrate")])))[0] == expected


def test_a_sidecar_is_measured_like_any_container(uses):
    uses("a", memory=300, containers=["app", "proxy"])
    proxy = container("proxy", restartPolicy="Always")
    objects = waiting(running("a", container(memory="1Gi/1Gi"), initContainers=[proxy]))
    assert risks(objects) == {"a": [("limit-below-use", "proxy", "memory")]}


@pytest.mark.parametrize(
    ("memory", "mark", "expected"),
    [
        pytest.param(100, 200, [], id="fits"),
        pytest.param(150, 300, ["limit-below-use"], id="only-each-alone-fits"),
        pytest.param(100, 600, ["limit-below-use"], id="finished-init-container"),
    ],
)
def test_a_pod_level_limit_must_hold_all_its_containers(uses, memory, mark, expected):
    uses("a", memory, containers=["app", "other"], marks={"": mark})
    shared = {
        "resources": {"requests": {"memory": "512Mi"}},
        "initContainers": [container("migrate")],
    }
    found = risks(waiting(running("a", container(), container("other"), **shared)))
    assert found.get("a", []) == [(each, None, "memory") for each in expected]


@pytest.mark.parametrize(("pods", "expected"), [(8, "ready"), (9, "unknown")])
def test_pods_that_would_overfill_their_node_are_not_known_to_come_back(uses, pods, expected):
    for number in range(pods):
        uses(f"p{number}")
    objects = waiting(*(running(f"p{number}") for number in range(pods)))
    assert state(objects) == (expected, expected == "ready", 0)
    text = on_saved(objects, "audit").stdout
    assert ("Check that other nodes can take its pods" in text) == (expected == "unknown")
    only_warned = enforced(*(running(f"p{n}") for n in range(pods)), spec={"mode": "warn"})
    assert state(only_warned)[0] == expected


def test_one_replica_that_was_not_read_leaves_the_workload_unmeasured(uses):
    uses("read")
    assert state(waiting(*(running(n, meta=OF_WEB) for n in ("read", "not")))) == (
        "unknown",
        False,
        0,
    )


@pytest.mark.parametrize("phase", ["Running", "Succeeded"])
def test_a_limit_that_its_pods_have_run_under_is_not_new(phase):
    pod = admitted(running("a", meta=OF_WEB), {"phase": phase})
    assert risks(enforced(workload("Deployment", "web", container()), pod)) == {}


def test_the_label_brings_limits_that_the_mode_warn_holds_back(uses):
    uses("a", memory=700)
    assert state(waiting(running("a"), spec={"mode": "warn"})) == ("not ready", False, 1)
    assert state(enforced(running("a"), spec={"mode": "warn"})) == ("not ready", False, 1)


def test_only_a_kill_at_our_limit_is_ours():
    objects = enforced(
        admitted(running("default"), OOM_KILLED),
        admitted(running("copied", container(memory="128Mi/")), OOM_KILLED),
        admitted(running("own", SIZED), OOM_KILLED),
        admitted(running("evicted"), EVICTED),
        admitted(running("evicted-at-own", container(storage="/1Gi")), EVICTED),
    )
    assert risks(objects) == {
        "default": [("killed", "app", "memory")],
        "copied": [("killed", "app", "memory")],
        "evicted": [("killed", None, STORAGE)],
        "own": [("killed-at-own-limit", "app", "memory")],
    }
    assert state(objects) == ("not ready", False, 1)
    assert state(enforced(admitted(running("own", SIZED), OOM_KILLED))) == ("ready", True, 0)
    (found,) = json.loads(on_saved(objects, "audit", "--format=policy-report").stdout)["items"]
    assert [r["rule"] for r in found["results"] if r["result"] == "fail"] == ["killed"] * 3


@pytest.mark.parametrize(("storage", "is_killed"), [(None, True), ("/3Gi", False)])
def test_an_evicted_pod_counts_until_its_workload_is_given_more(storage, is_killed):
    web = workload("Deployment", "web", container(storage=storage))
    found = risks(enforced(web, admitted(running("old", meta=OF_WEB), EVICTED)))
    assert (("killed", None, STORAGE) in found.get("web", ())) == is_killed


def test_a_limit_that_an_earlier_policy_set_counts_while_pods_have_it(uses):
    uses("a", memory=470)
    spec = {"containers": {"memory": {"limit": {"default": "2Gi"}}}}
    (result,) = report(enforced(admitted(running("a")), spec=spec), "audit")["workloads"]
    (risk,) = result["risks"]
    assert "was given 512Mi" in risk["message"]
    assert risk["message"].endswith("recreate its pods")


def test_pods_admitted_in_an_outage_run_unenforced(uses):
    uses("agent")
    expected = [("running-unenforced", "app", resource) for resource in ("memory", STORAGE)]
    assert risks(enforced(running("agent"))) == {"agent": expected}
    assert state(enforced(running("agent"))) == ("not ready", False, 1)
    assert risks(waiting(running("agent"))) == risks([node(), running("agent")]) == {}


@pytest.mark.parametrize(
    ("amounts", "words"),
    [
        ({"memory": "1Gi/2Gi"}, "memory request 1Gi in 1 pod, where a new pod gets 2Gi"),
        ({"memory": "1Gi/9Gi"}, "request-equals-limit is broken in 1 pod, where a new pod is"),
        ({"cpu": None}, "no cpu request in 1 pod, where a new pod gets 100m"),
    ],
    ids=["repairable", "denied", "no-request"],
)
def test_so_do_those_that_have_limits_but_break_the_policy(uses, amounts, words):
    uses("a-0")
    own = container(**{"cpu": "1/", "memory": "1Gi/1Gi", "storage": "0/1Gi"} | amounts)
    stored = running("a-0", own, meta=owned_by("StatefulSet", "a"))

    (result,) = report(enforced(stored), "audit")["workloads"]

    (risk,) = result["risks"]
    assert (risk["type"], words in risk["message"]) == ("running-unenforced", True)
    if "broken" not in words:
        assert risks(enforced(admitted(stored))) == {}


def test_a_pod_that_obeys_thanks_to_an_earlier_patch_is_not_unenforced(uses):
    uses("a", memory=100)

    assert risks(enforced(admitted(running("a")), spec={"patch": "none"})) == {}


def test_a_candidate_names_what_it_newly_puts_at_risk(uses, tmp_path):
    uses("fits", memory=200)
    uses("already", memory=470)
    objects = enforced(admitted(running("fits")), admitted(running("already")))
    lower = policy_document({"containers": {"memory": {"limit": {"default": "256Mi"}}}})
    flags = "audit", "--policy", written(tmp_path, lower)

    found = report(objects, *flags)["workloads"]

    assert {each["name"]: [(r["type"], r["new"]) for r in each["risks"]] for each in found} == {
        "fits": [("limit-below-use", True)],
        "already": [("limit-below-use", False)],
    }
    assert "1 newly at risk" in on_saved(objects, *flags).stdout


def quota_risks(hard, *objects, **scopes):
    found = report(waiting(within("shop", quota(hard, **scopes)), *objects), "audit")["workloads"]
    assert {each["outcome"] for each in found} <= {"patched", "clean"}
    return {e["name"]: r["need"] for e in found for r in e["risks"] if r["type"] == "quota"}


@pytest.mark.parametrize(
    ("strategy", "enough"),
    [
        ({}, 5),
        ({"rollingUpdate": {"maxSurge": "30%"}}, 6),
        ({"rollingUpdate": {"maxSurge": 3}}, 7),
        ({"rollingUpdate": {"maxSurge": 0}}, 4),
        ({"type": "Recreate"}, 4),
    ],
)
def test_a_quota_must_hold_every_replica_and_the_surge(strategy, enough):
    web = workload("Deployment", "web", SIZED, replicas=4)
    web["spec"]["strategy"] = strategy
    assert quota_risks({f"limits.{STORAGE}": f"{enough}Gi"}, web) == {}
    assert quota_risks({f"limits.{STORAGE}": f"{enough - 1}Gi"}, web) == {"web": f"{enough}Gi"}


def test_a_quota_is_shared_and_counts_injected_containers_and_the_next_job():
    objects = [
        workload("StatefulSet", "db", container(), replicas=2),
        running("db-0", container(), container("proxy"), meta=owned_by("StatefulSet", "db")),
        workload("CronJob", "nightly", SIZED, version="batch/v1"),
        workload("Deployment", "idle", container(), replicas=0),
    ]
    assert quota_risks({"memory": "2Gi"}, *objects) == {"nightly": "2112Mi"}
    assert quota_risks({"memory": "1Gi"}, *objects).keys() == {"db", "nightly"}


def test_a_quota_that_is_as_full_without_the_patch_is_not_a_risk():
    assert quota_risks({"memory": "64Mi", "pods": "1"}, workload("Deployment", "web", SIZED)) == {}


def test_the_patch_can_move_pods_into_a_quotas_scope():
    web = workload("Deployment", "web", container())
    assert quota_risks({"pods": "1"}, web, scopes=["NotBestEffort"]) == {"web": "2"}
    assert quota_risks({"limits.cpu": "9"}, web, scopes=["NotBestEffort"]) == {"web": None}
    assert quota_risks({"pods": "1"}, web, scopes=["BestEffort"]) == {}
