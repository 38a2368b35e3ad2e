"""What `check` says of inputs whose result depends on more than the pod's own resources."""

import json

import pytest

from tests.check.running import check, json_report
from tests.support.objects import container, pod, policy_document
from webhook.kube.workloads import COMMON_CUSTOM

UNEQUAL = container(memory="64Mi/1Gi")


def kube(version, kind, name="web", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def template(*containers, **spec):
    return {"spec": {"containers": list(containers or [container()]), **spec}}


def deployment(name="web", replicas=1, **spec):
    spec = {"replicas": replicas, "template": template(**spec)}
    return kube("apps/v1", "Deployment", name, spec=spec)


def quota(hard):
    return kube("v1", "ResourceQuota", "team", spec={"hard": hard})


def result(*objects, policy=None):
    (only,) = json_report(list(objects), *([f"--policy={policy}"] if policy else []))["results"]
    return only


def with_heap(size, **resources):
    return pod(container(**resources) | {"env": [{"name": "JAVA_OPTS", "value": f"-Xmx{size}"}]})


def test_a_default_holds_the_heap():
    assert result(with_heap("2g"))["containers"][0]["limits"]["memory"] == "2752Mi"


def test_a_heap_above_its_limit_is_named():
    warnings = result(with_heap("1303m", memory="/1Gi"))["warnings"]
    assert any("-Xmx" in each and "1Gi" in each for each in warnings)


def test_a_default_request_does_not_become_the_limit():
    limits = [{"type": "Container", "defaultRequest": {"memory": "64Mi"}}]
    (app,) = result(kube("v1", "LimitRange", spec={"limits": limits}), deployment())["containers"]
    assert (app["requests"]["memory"], app["limits"]["memory"]) == ("512Mi", "512Mi")


def test_a_memory_volume_above_a_copied_limit_is_named():
    app = container(memory="256Mi/") | {"volumeMounts": [{"name": "shm", "mountPath": "/shm"}]}
    volume = {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "2Gi"}}
    warnings = result(pod(app, volumes=[volume]))["warnings"]
    assert any("2Gi" in each and "256Mi" in each for each in warnings)


def test_an_injected_proxy_is_allowed():
    image = "gcr.io/istio-release/proxyv2:1.27.1"
    proxy = container(memory="128Mi/1Gi") | {"name": "istio-proxy", "image": image}
    assert result(pod(container(), proxy))["allowed"]


def test_a_job_has_the_label_that_the_api_server_adds(write):
    match = {"podSelector": {"matchLabels": {"batch.kubernetes.io/job-name": "nightly"}}}
    override = {"match": match, "containers": {"memory": {"requestEqualsLimit": False}}}
    policy = write("policy", json.dumps(policy_document({"overrides": [override]})))
    for name in ("nightly", "other"):
        job = kube("batch/v1", "Job", name, spec={"template": template(UNEQUAL)})
        assert result(job, policy=policy)["allowed"] == (name == "nightly")


def test_a_quota_that_refuses_every_pod():
    violations = result(quota({"limits.cpu": "4"}), deployment())["violations"]
    assert [(each["rule"], each["effect"]) for each in violations] == [("quota", "deny")]


def test_the_workloads_of_a_namespace_add_up_against_its_quota():
    job = kube("batch/v1", "Job", spec={"parallelism": 2, "template": template()})
    report = json_report([deployment(replicas=3), job, quota({"requests.memory": "2Gi"})])

    first, second = ([w for w in each["warnings"] if "Quota" in w] for each in report["results"])
    assert report["allowed"]
    assert "takes 2Gi (3 pods and 1 more pod in a rollout), beside 1Gi for other" in first[0]
    assert (
        "takes 1Gi (2 pods), beside 1536Mi for other workloads; raise the quota to 3Gi" in second[0]
    )


def test_overhead_is_counted_or_named_as_not_counted(write):
    policy = write("policy", json.dumps(policy_document("pod: {memory: {limit: {max: 512Mi}}}")))
    kata = kube("node.k8s.io/v1", "RuntimeClass", "kata", overhead={"podFixed": {"memory": "1Mi"}})
    for workload in (deployment(runtimeClassName="kata"), pod(runtimeClassName="kata")):
        assert not result(workload, kata, policy=policy)["allowed"]
        assert "not counted" in json_report([workload], "--policy=policy")["notes"][0]
        assert json_report([workload])["notes"] == []


@pytest.mark.parametrize(
    ("kind", "written", "right"),
    [
        ("CronJob", "batch/v1beta1", "batch/v1"),
        ("RuntimeClass", "node.k8s.io/v1beta1", "node.k8s.io/v1"),
        ("LimitRange", "V1", "v1"),
        *(
            ("Deployment", each, "apps/v1")
            for each in ("apps/v1beta2", "extensions/v1beta1", "apps/v2", "app/v1", "v1")
        ),
    ],
)
def test_a_wrong_api_version_is_an_error(kind, written, right):
    done = check("-", input=json.dumps(kube(written, kind)))
    assert done.exit_code == 2
    assert f"a {kind} needs {right}\n" in done.stdout


@pytest.mark.parametrize("kind", COMMON_CUSTOM, ids=lambda kind: kind.kind)
def test_common_custom_kinds_are_checked_and_fixed(kind):
    unnamed = {"image": "app", "resources": UNEQUAL["resources"]}
    fields = template(unnamed if "knative" in kind.group else UNEQUAL)
    for key in reversed(kind.template_path):
        fields = {key: fields}
    text = json.dumps(kube(f"{kind.group}/v1", kind.kind, **fields))

    assert check("-", input=text).exit_code == 1
    done = check("-", "--fix", input=text)
    assert (done.exit_code, done.stdout) == (0, text.replace("64Mi", "1Gi"))


def test_the_suggested_line_adds_an_unchecked_kind(write):
    proxy = kube("example.com/v1", "Proxy", spec={"worker": template(UNEQUAL)})

    note = json_report([proxy])["notes"][0]

    line = note[note.index("{") : note.index("}") + 1]
    assert "resource: proxies" in line
    policy = write("policy", json.dumps(policy_document(f"workloads: [{line}]")))
    assert not result(proxy, policy=policy)["allowed"]


def test_containers_outside_a_template_are_named_but_not_schemas_or_text():
    schema = {"properties": {"containers": {"name": "a"}}}
    objects = [
        kube("tekton.dev/v1", "Task", spec={"steps": [{"image": "a"}]}),
        kube("apiextensions.k8s.io/v1", "CustomResourceDefinition", spec=schema),
        kube("v1", "ConfigMap", data={"containers": json.dumps(pod())}),
        pod(),
    ]
    (note,) = json_report(objects)["notes"]
    assert "this Task holds containers" in note
    assert "only its pods are checked, at admission" in note


def test_an_image_may_mean_pods_to_an_operator_but_not_to_flux():
    scan = kube("image.toolkit.fluxcd.io/v1", "ImageRepository", spec={"image": "web"})
    cache = kube("example.com/v1", "Cache", spec={"image": "cache"})

    (note,) = json_report([scan, cache, pod()])["notes"]

    assert "this Cache may make pods" in note


def test_sarif_rules_have_a_full_description():
    sarif = json.loads(check("-", "--format=sarif", input=json.dumps(pod())).stdout)
    rules = sarif["runs"][0]["tool"]["driver"]["rules"]
    assert rules
    assert all(rule["fullDescription"]["text"] for rule in rules)
