"""What a person sees at `kubectl apply`."""

import json

import pytest

from tests.support.apiserver import eventually
from tests.support.objects import STORAGE, container, deployment, pod
from tests.support.registration import CONFIGURATIONS, other_mutator, register

DEFAULTS = {
    "requests": {"cpu": "100m", "memory": "512Mi", STORAGE: "0"},
    "limits": {"memory": "512Mi", STORAGE: "1Gi"},
}


def apply(kubectl, manifest, *flags):
    """The stored object, and the warnings."""
    done = kubectl("apply", "-o", "json", "-f", "-", *flags, input=manifest)
    return json.loads(done.stdout), done.stderr


def refusal(kubectl, manifest):
    done = kubectl("apply", "-f", "-", input=manifest, check=False)
    assert done.returncode == 1
    assert "denied the request" in done.stderr
    return done.stderr


def resources(stored, index=0):
    return stored["spec"]["containers"][index]["resources"]


def cron_job(of):
    template = {"spec": {**of["spec"], "restartPolicy": "Never"}}
    spec = {"schedule": "0 3 * * *", "jobTemplate": {"spec": {"template": template}}}
    return {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "app"}, "spec": spec}


@pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["client-side", "server-side"])
def test_a_bare_pod_gets_the_defaults_and_can_be_applied_again(kubectl, flags):
    stored, warnings = apply(kubectl, pod(), *flags)

    assert resources(stored) == DEFAULTS
    assert "limits.memory=512Mi" in stored["metadata"]["annotations"]["plimsoll.dev/patched"]
    assert "gets memory limit 512Mi and ephemeral-storage limit 1Gi" in warnings
    assert resources(apply(kubectl, pod(), *flags)[0]) == DEFAULTS


def test_a_lone_memory_request_becomes_the_limit_with_a_warning(kubectl):
    stored, warnings = apply(kubectl, pod(container(memory="1G/")))

    assert resources(stored)["limits"]["memory"] == "1G"
    assert 'Warning: container "app" gets memory limit 1G' in warnings


@pytest.mark.parametrize(
    ("cpu", "memory"), [("1/2", "1G/1G"), ("0/0", "512M/512M")], ids=["burstable-cpu", "scavenger"]
)
def test_admitted_as_written(kubectl, cpu, memory):
    stored, _ = apply(kubectl, pod(container(cpu=cpu, memory=memory)))

    found = resources(stored)
    assert f"{found['requests']['cpu']}/{found['limits']['cpu']}" == cpu
    assert f"{found['requests']['memory']}/{found['limits']['memory']}" == memory


@pytest.mark.parametrize(
    ("sized", "words"),
    [
        ({"memory": "1G/2G"}, "memory request 1G differs from its limit 2G"),
        ({"memory": "/0"}, "memory limit is 0, which means no limit"),
        ({"cpu": "2/1"}, "cpu request 2 is above its limit 1; lower the request to 1"),
    ],
)
def test_refused_with_our_message(kubectl, sized, words):
    assert f'container "app": {words}' in refusal(kubectl, pod(container(**sized)))


def test_a_request_above_its_limit_is_refused_with_every_other_violation(kubectl):
    said = refusal(kubectl, pod(container(cpu="2/1", memory="1G/2G")))

    assert "[request-within-limit]" in said
    assert "[request-equals-limit]" in said


@pytest.mark.parametrize(
    ("wrap", "path"),
    [(deployment, "spec.template"), (cron_job, "spec.jobTemplate.spec.template")],
    ids=["Deployment", "CronJob"],
)
def test_a_bad_workload_is_refused_and_a_good_one_is_stored_unedited(kubectl, wrap, path):
    said = refusal(kubectl, wrap(pod(container(memory="1G/2G"))))
    template, warnings = apply(kubectl, wrap(pod()))

    assert f"{path}.spec.containers[0].resources" in said
    for key in path.split("."):
        template = template[key]
    assert resources(template) == {}
    assert "gets memory limit 512Mi" in warnings


def test_a_container_injected_by_a_later_mutator_gets_defaults(api, make_namespace, tmp_path):
    def inject(incoming):
        if len(incoming["spec"]["containers"]) > 1:
            return []
        return [{"op": "add", "path": "/spec/containers/-", "value": container("proxy")}]

    path = f"/api/v1/namespaces/{make_namespace(labels={'mesh': 'on'})}/pods?dryRun=All"

    def injected():
        stored = api.http.post(path, json=pod()).raise_for_status().json()
        return len(stored["spec"]["containers"]) == 2 and stored

    with other_mutator(tmp_path, inject) as (url, authority):
        register(api, "mutating", "zz-mesh", url, authority, labels={"mesh": "on"})
        stored = eventually(injected)
        api.http.delete(f"{CONFIGURATIONS.format('mutating')}/zz-mesh").raise_for_status()

    assert resources(stored, 0) == resources(stored, 1) == DEFAULTS
    note = stored["metadata"]["annotations"]["plimsoll.dev/patched"]
    assert note.count("app: ") == note.count("proxy: ") == 1


def test_warn_mode_admits_the_pod_untouched_and_says_what_would_happen(kubectl, plimsoll):
    plimsoll.use({"mode": "warn"})

    stored, warnings = apply(kubectl, pod(container(memory="1G/2G")))

    assert resources(stored) == {"requests": {"memory": "1G"}, "limits": {"memory": "2G"}}
    assert 'would be refused: container "app": memory request 1G differs' in warnings
    assert "would get cpu request 100m" in warnings


def test_a_pod_whose_annotations_are_full_is_still_patched(kubectl):
    full = pod()
    full["metadata"]["annotations"] = {"a": "x" * (256 * 1024 - 1)}

    stored = json.loads(kubectl("create", "-o", "json", "-f", "-", input=full).stdout)

    assert resources(stored) == DEFAULTS


def test_a_seventeen_megabyte_review_is_handled(api, make_namespace):
    wordy = pod(container(args=["<" * 1_400_000]))
    path = f"/api/v1/namespaces/{make_namespace()}/pods"
    stored = api.http.post(path, json=wordy).raise_for_status().json()
    stored["metadata"]["labels"] = {"edited": "yes"}

    assert api.http.put(f"{path}/app", json=stored).status_code == 200
    assert resources(stored) == DEFAULTS
