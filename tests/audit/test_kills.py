"""Every kill is seen, and blamed on the limit that the container really had."""

import pytest

from tests.audit.test_risks import OF_WEB, admitted, enforced, risks
from tests.audit.test_workloads import workload
from tests.capacity.clusters import report, running, within
from tests.support.objects import STORAGE, container
from tests.usage.measured import saved_with_kubelets, stats

WEB = workload("Deployment", "web", container())


def at(minute):
    return f"2027-01-01T10:{minute:02}:00Z"


def ended(reason="OOMKilled", code=137, start=0, end=5, **status):
    state = {"reason": reason, "exitCode": code, "startedAt": at(start), "finishedAt": at(end)}
    return {"containerStatuses": [{"name": "app", "lastState": {"terminated": state}, **status}]}


def eviction(pod, limit="1Gi"):
    event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": pod}, "reason": "Evicted"}
    message = f'Container app exceeded its local ephemeral storage limit "{limit}". '
    return within("shop", event | {"involvedObject": {"name": pod}, "message": message})


def resized(pod, limit, minute, manager="kubectl"):
    (app,) = pod["spec"]["containers"]
    app["resources"]["requests"]["memory"] = app["resources"]["limits"]["memory"] = limit
    if minute is not None:
        entry = {"manager": manager, "subresource": "resize", "time": at(minute)}
        pod["metadata"]["managedFields"] = [entry]
    return pod


def only_risk(*objects):
    (found,) = report(enforced(*objects), "audit")["workloads"]
    (risk,) = found["risks"]
    return risk


@pytest.mark.parametrize("phase", ["Succeeded", "Running"], ids=["exits-with-0", "replaced"])
def test_an_eviction_is_known_by_its_event(phase):
    pod = admitted(running("web-0", meta=OF_WEB), {"phase": phase})
    risk = only_risk(WEB, pod, eviction("web-0"))
    assert (risk["type"], risk["resource"], risk["need"]) == ("killed", STORAGE, "2Gi")
    assert risks(enforced(WEB, pod, eviction("web-0", "7Gi"))) == {}


@pytest.mark.parametrize(
    ("status", "minute", "need"),
    [
        pytest.param(ended(end=5), 9, "1Gi", id="before-the-resize"),
        pytest.param(ended(end=5), None, "1Gi", id="at-an-unknown-time"),
        pytest.param(ended(start=10, end=11), 9, "1Gi", id="resized-while-crashing"),
        pytest.param(ended(start=0, end=11), 9, "1280Mi", id="ran-through-it"),
    ],
)
def test_a_kill_near_a_resize_is_at_the_limit_of_that_time(status, minute, need):
    pod = resized(admitted(running("web-0", meta=OF_WEB), status), "640Mi", minute)
    assert only_risk(WEB, pod)["need"] == need


def test_a_kill_before_an_authors_limit_was_resized_is_not_at_the_new_one():
    own = container(cpu="1/", memory="64Mi/64Mi", storage="0/1Gi")
    assert risks(enforced(resized(running("a", own, status=ended()), "1Gi", 9))) == {}


@pytest.mark.parametrize(("template", "pod"), [("64Mi", None), ("1Gi", "64Mi")])
def test_a_kill_at_a_written_limit_is_seen_in_a_stalled_rollout(template, pod):
    def app(memory):
        return container(memory=memory and f"{memory}/{memory}")

    new = admitted(running("new", app(template), meta=OF_WEB), None if pod else ended())
    old = admitted(running("old", app(pod), meta=OF_WEB), ended() if pod else None)
    risk = only_risk(workload("Deployment", "web", app(template)), old, new)
    assert (risk["type"], risk["limit"], risk["need"]) == ("killed-at-own-limit", "64Mi", "128Mi")


def test_exit_code_137_with_no_reason_is_shown_as_that_and_doubles_nothing():
    risk = only_risk(admitted(running("a"), ended("Error")))
    assert "exit code 137 and no reason (an OOM kill, or a failed probe)" in risk["message"]
    assert (risk["type"], risk["need"]) == ("killed", None)


def test_a_failure_is_ours_only_if_it_used_to_run_with_no_limit():
    failing = admitted(running("new", meta=OF_WEB), ended("Error", 1))
    assert risks(enforced(WEB, failing)) == {}
    with saved_with_kubelets([stats("old", app=100)]):
        (found,) = report(enforced(WEB, failing, running("old", meta=OF_WEB)), "audit")["workloads"]
    assert (
        "ended with exit code 1 in pod new under the memory limit" in found["risks"][0]["message"]
    )


@pytest.mark.parametrize(
    ("status", "since", "need"), [("True", 1, None), ("False", 6, None), ("False", 4, "1Gi")]
)
def test_a_kill_on_a_node_that_was_short_of_memory_doubles_nothing(status, since, need):
    node, *others = enforced(admitted(running("a"), ended(end=5)))
    condition = {"type": "MemoryPressure", "status": status, "lastTransitionTime": at(since)}
    node["status"]["conditions"] = [condition]
    (found,) = report([node, *others], "audit")["workloads"]
    assert [(each["type"], each["need"]) for each in found["risks"]] == [("killed", need)]
