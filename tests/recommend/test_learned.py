"""No limit is pinned below what Plimsoll supplies, whether or not that could be read."""

import json
import time
from unittest.mock import patch

import pytest
import yaml

from tests.capacity.clusters import (
    as_list,
    installation,
    namespace,
    on_saved,
    plimsoll,
    within,
    written,
)
from tests.support.objects import STORAGE, container, policy_document
from tests.support.programs import require
from tests.usage.measured import MI, oom_killed, recommend, stats, workload
from webhook.cluster.sizes import LABEL, VERSION
from webhook.usage.collector import UsageCollector
from webhook.usage.model import DAY

WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/plimsoll"
HOME, OWN = (f"/api/v1/namespaces/{name}/configmaps" for name in ("guard", "shop"))
NO_STORE, NO_POLICY = {HOME: 403}, {WEBHOOKS: 403}
NEAR_LIMIT = [stats("api-0", app=(500, 1, 1000))]


def store(size, *, is_copy=False, kind="Deployment", days_old=0, damaged=False, **evidence):
    limit = {"scope": "container", "name": "app", "resource": "memory", "size": size * MI}
    entry = {"group": "batch" if kind == "CronJob" else "apps", "kind": kind, "name": "api"}
    entry |= {"limits": [limit | evidence], "lastPodDay": int(time.time()) // DAY - days_old}
    meta = {"name": f"plimsoll-sizes{'' if is_copy else '-shop'}", "labels": {LABEL: VERSION}}
    data = {"api": json.dumps(entry)[: 20 if damaged else None]}
    stored = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": meta, "data": data}
    return within("shop" if is_copy else "guard", stored)


def supplied(limit="512Mi", **options):
    """A workload with no resources, and a pod that Plimsoll gave this limit."""
    template, pod = workload("api", **options)
    pod["spec"]["containers"] = [container(memory=f"{limit}/{limit}", storage="0/1Gi")]
    patch = f"requests.memory={limit}, limits.memory={limit}, requests.{STORAGE}=0"
    pod["metadata"]["annotations"] = {"plimsoll.dev/patched": f"app: {patch}, limits.{STORAGE}=1Gi"}
    return [template, pod]


def installed(tmp_path, objects, readings, *arguments, refused=None, spec=None):
    webhooks, *config_maps = installation(spec)
    paths = {f"{HOME}/{each['metadata']['name']}": (200, each) for each in config_maps}
    paths |= {WEBHOOKS: (200, webhooks), **(refused or {})}
    return recommend(tmp_path, objects, readings, "-n", "shop", *arguments, paths=paths)


def limits_in(file, side="limits"):
    spec = json.loads(file.read_text())["spec"]
    (app,) = spec.get("jobTemplate", {"spec": spec})["spec"]["template"]["spec"]["containers"]
    return app.get("resources", {}).get(side, {})


@pytest.mark.parametrize(
    ("stores", "refused"),
    [
        pytest.param([], NO_STORE | {OWN: 403}, id="no-right"),
        pytest.param([], NO_POLICY | {OWN: 403}, id="no-right-to-the-policy-either"),
        pytest.param([], NO_STORE, id="no-copy"),
        pytest.param([store(2048, is_copy=True, damaged=True)], NO_STORE, id="damaged-copy"),
        pytest.param([store(600, is_copy=True, days_old=9)], NO_STORE, id="old-copy"),
        pytest.param([store(2048, damaged=True)], {}, id="damaged-store"),
    ],
)
def test_no_supplied_limit_is_pinned_while_its_learned_size_is_unknown(tmp_path, stores, refused):
    objects = supplied()
    file = written(tmp_path, objects[0])
    done = installed(tmp_path, objects + stores, NEAR_LIMIT, "--fix", file, refused=refused)
    assert (done.exit_code, limits_in(file)) == (1, {})
    assert "it needs 656Mi of memory, which is not written" in " ".join(done.stdout.split())


@pytest.mark.parametrize(
    ("stores", "refused", "limit"),
    [
        pytest.param([], {}, "656Mi", id="nothing-was-learned"),
        pytest.param([store(2048, days_old=9)], {}, "2Gi", id="store"),
        pytest.param([store(2048, is_copy=True)], NO_STORE, "2Gi", id="copy"),
        pytest.param([store(6144, is_copy=True)], NO_POLICY, "6Gi", id="above-the-presets-bound"),
    ],
)
def test_a_size_that_was_read_is_pinned(tmp_path, stores, refused, limit):
    objects = supplied()
    file = written(tmp_path, objects[0])
    done = installed(tmp_path, objects + stores, NEAR_LIMIT, "--fix", file, refused=refused)
    assert (done.exit_code, limits_in(file)["memory"]) == (0, limit)


def test_a_policy_that_learns_nothing_needs_no_sizes(tmp_path):
    file = written(tmp_path, supplied()[0])
    options = {"refused": NO_STORE, "spec": "patch: defaults"}
    installed(tmp_path, supplied(), NEAR_LIMIT, "--fix", file, **options)
    assert limits_in(file)["memory"] == "656Mi"


def test_a_copy_is_stale_if_the_last_run_was_given_more(tmp_path):
    objects = supplied("2Gi", kind="CronJob", status={"phase": "Succeeded"})
    file = written(tmp_path, objects[0])
    objects.append(store(1024, is_copy=True, kind="CronJob"))
    done = installed(tmp_path, objects, [], "--fix", file, refused=NO_STORE)
    assert (done.exit_code, limits_in(file)) == (0, {})
    assert "a pod was given 2Gi" in " ".join(done.stdout.split())


@pytest.mark.parametrize("is_saved", [False, True])
def test_a_saved_cluster_needs_its_sizes_saved_too(tmp_path, is_saved):
    objects = supplied(status=oom_killed())
    file = written(tmp_path, objects[0])
    objects += [namespace("shop"), *installation(), *[store(2048)] * is_saved]
    done = on_saved(objects, "recommend", "--fix", file)
    assert done.exit_code == (0 if is_saved else 1)
    assert limits_in(file) == ({"memory": "2Gi"} if is_saved else {})


@pytest.mark.parametrize("has_other_sizes", [False, True])
def test_only_some_saved_store_shows_that_a_namespace_has_learned_nothing(
    tmp_path, has_other_sizes
):
    objects = supplied(status=oom_killed())
    file = written(tmp_path, objects[0])
    other = store(2048)
    other["metadata"]["name"] = "plimsoll-sizes-other"
    saved = [
        written(tmp_path, as_list([namespace("shop"), *objects]), "cluster.json"),
        written(tmp_path, as_list(installation()), "plimsoll.json"),
        written(tmp_path, as_list([other] * has_other_sizes), "sizes.json"),
    ]
    done = plimsoll("recommend", *(f"--from={each}" for each in saved), "--fix", file)
    # kubectl also writes an empty list when it is refused.
    expected = (0, {"memory": "1Gi"}) if has_other_sizes else (1, {})
    assert (done.exit_code, limits_in(file)) == expected


@pytest.mark.parametrize("refused", [{}, NO_POLICY], ids=["admin", "team"])
def test_sizes_are_written_where_nothing_shows_that_plimsoll_is_installed(tmp_path, refused):
    objects = workload("api")
    file = written(tmp_path, objects[0])
    readings = [stats("api-0", app=1000)]
    done = recommend(tmp_path, objects, readings, "-n", "shop", "--fix", file, paths=refused)
    assert (done.exit_code, limits_in(file)) == (0, {"memory": "2Gi"})


def test_a_pod_from_before_a_lower_default_casts_no_doubt_on_the_store(tmp_path):
    file = written(tmp_path, supplied()[0])
    spec = "containers: {memory: {limit: {default: 256Mi}}}"
    done = installed(tmp_path, supplied(), NEAR_LIMIT, "--fix", file, spec=spec)
    assert (done.exit_code, limits_in(file)["memory"]) == (0, "656Mi")


@pytest.mark.parametrize(("has_run", "cpu"), [(False, None), (True, "500m")])
def test_no_cpu_request_is_written_below_a_default_that_was_not_read(tmp_path, has_run, cpu):
    template, pod = supplied(kind="CronJob", status={"phase": "Succeeded"})
    pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "500m"
    file = written(tmp_path, template)

    def add_history(_, workloads, namespaces):
        for usage, _ in workloads.values():
            usage.add_cpu("app", 200)

    with patch.object(UsageCollector, "read_history", add_history):
        installed(tmp_path, [template, *[pod] * has_run], [], "--fix", file, refused=NO_POLICY)
    assert limits_in(file, "requests").get("cpu") == cpu


@pytest.mark.parametrize("kind", ["Deployment", "CronJob"])
@pytest.mark.parametrize("differs", ["file", "policy"])
def test_what_the_next_pod_would_get_is_a_floor(tmp_path, kind, differs):
    objects = [*workload("api", kind=kind, nodes=()), store(3072, kind=kind, nearLimit=600 * MI)]
    own = container(memory="256Mi/256Mi" if differs == "file" else None)
    file = written(tmp_path, workload("api", own, kind=kind)[0])
    policy = written(tmp_path, policy_document("patch: defaults"), "policy.json")
    installed(tmp_path, objects, [], "--fix", file, *["--policy", policy] * (differs == "policy"))
    assert limits_in(file) == {"memory": "3Gi"}


def test_no_limit_is_pinned_below_a_default_that_was_not_read(tmp_path):
    objects = [*workload("api", nodes=()), store(0, nearLimit=600 * MI)]
    file = written(tmp_path, objects[0])
    refused = {"/api/v1/namespaces/shop/limitranges": 403}
    done = installed(tmp_path, objects, [], "--fix", file, refused=refused)
    assert (done.exit_code, limits_in(file)) == (1, {})


def chart_with(tmp_path, **values):
    require("helm", "install it from conda-forge")
    chart = tmp_path / "top/shop/chart"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    template = yaml.safe_dump(workload("api", container(resources="HERE"))[0])
    resources = "{{- toYaml .Values.resources | nindent 10 }}"
    (chart / "templates/api.yaml").write_text(template.replace("HERE", resources))
    for name, text in {"values": "resources: {}\n", **values}.items():
        (chart / f"{name.replace('_', '-')}.yaml").write_text(text)
    return chart


@pytest.mark.parametrize(
    ("own", "is_fixed"),
    [("{}", False), ("{requests: {memory: 2Gi}, limits: {memory: 2Gi}}", True)],
    ids=["supplied", "written"],
)
def test_no_limit_is_pinned_in_a_build_that_was_not_named(tmp_path, own, is_fixed):
    """It may be for another namespace or cluster, which has learned more."""
    chart = chart_with(tmp_path, values_prod=f"resources: {own}\n")
    readings = [stats("api-0", app=500)]
    done = installed(
        tmp_path, supplied(), readings, "--fix", chart, "--values", chart / "values.yaml"
    )
    assert (done.exit_code, "656Mi" in (chart / "values.yaml").read_text()) == (
        not is_fixed,
        is_fixed,
    )
    assert ("memory limit pinned at 656Mi" in " ".join(done.output.split())) != is_fixed


def test_a_limit_is_pinned_in_the_values_that_were_named(tmp_path):
    chart = chart_with(tmp_path, values_prod="resources: {}\n", values_test="resources: {}\n")
    values = chart / "values-prod.yaml"
    done = installed(
        tmp_path, supplied(), NEAR_LIMIT, "--fix", chart, "--values", values, "--release=x"
    )
    assert (done.exit_code, "656Mi" in values.read_text()) == (0, True), done.output


@pytest.mark.parametrize("path", ["base", "base/api.yaml"])
def test_no_limit_is_pinned_in_an_overlay_for_another_namespace(tmp_path, path):
    require("kustomize", "install it from conda-forge")
    top = tmp_path / "top/shop"
    files = {
        "base/api.yaml": yaml.safe_dump(workload("api")[0]),
        "base/kustomization.yaml": "resources: [api.yaml]\n",
        "prod/kustomization.yaml": "namespace: prod\nresources: [../base]\n",
    }
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)
    installed(tmp_path, supplied(), NEAR_LIMIT, "--fix", top / path)
    assert {name: (top / name).read_text() for name in files} == files
