"""`plimsoll recommend --diff` and `--fix`."""

import json
import subprocess
from unittest.mock import patch

import pytest
import yaml

from tests.capacity.clusters import plimsoll, within, written
from tests.support.objects import STORAGE, container, policy_document
from tests.support.programs import require
from tests.usage.measured import recommend, stats, workload

MANIFEST = """\
# The shop's API.
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  template:
    spec:
      containers:
        - name: app
          image: app:1  # pinned
"""
SIZED = f"""\
{MANIFEST}\
          resources:
            requests:
              cpu: 150m
              memory: 608Mi
            limits:
              memory: 608Mi
"""
READINGS = [stats("api-0", app=(300, 150, 1)), stats("other-0", app=300)]


def run(tmp_path, text, *arguments, objects=None):
    file = tmp_path / "api.yaml"
    file.write_text(text)
    done = recommend(tmp_path, objects or workload("api"), READINGS, *arguments, file)
    return done, file.read_text()


def test_fix_writes_sizes_that_pass_and_then_has_nothing_to_do(tmp_path):
    done, text = run(tmp_path, MANIFEST, "--fix")
    assert (done.exit_code, text) == (0, SIZED)
    assert plimsoll("check", tmp_path / "api.yaml").exit_code == 0
    assert run(tmp_path, SIZED, "--diff")[0].stdout == ""


def test_diff_prints_only_the_diff_and_writes_nothing(tmp_path):
    done, text = run(tmp_path, MANIFEST, "--diff")
    assert text == MANIFEST
    assert done.stdout.startswith("--- ") and done.stdout.endswith("+              memory: 608Mi\n")


def test_a_manifest_on_standard_input_is_printed(tmp_path):
    assert (
        recommend(tmp_path, workload("api"), READINGS, "--fix", "-", input=MANIFEST).stdout == SIZED
    )


def test_what_cannot_be_matched_is_named(tmp_path):
    elsewhere = MANIFEST.replace(", namespace: shop", "")
    objects = workload("api") + workload("other")
    done, text = run(tmp_path, elsewhere, "--fix", "--format=json", objects=objects)
    report = json.loads(done.stdout)
    assert text == elsewhere
    assert [(each["namespace"], each["name"]) for each in report["notInCluster"]] == [
        ("default", "api")
    ]
    assert [each["name"] for each in report["notInFiles"]] == ["api", "other"]
    done, text = run(tmp_path, elsewhere, "--fix", "-n", "shop", objects=objects)
    assert "608Mi" in text and "not in the files: Deployment shop/other" in done.stdout


def test_one_reading_lowers_neither_the_files_value_nor_the_clusters(tmp_path):
    larger = SIZED.replace("608Mi", "3Gi")
    assert run(tmp_path, larger, "--fix")[1] == larger
    live = workload("api", container(memory="3Gi/3Gi"))
    assert run(tmp_path, MANIFEST, "--fix", objects=live)[1] == larger


def test_containers_are_matched_by_name(tmp_path):
    text = MANIFEST.replace("containers:\n", "containers:\n        - {name: new, image: new}\n")
    new, app = yaml.safe_load(run(tmp_path, text, "--fix")[1])["spec"]["template"]["spec"][
        "containers"
    ]
    assert "resources" not in new and app["resources"]["limits"] == {"memory": "608Mi"}


def test_a_workload_that_is_in_two_files_is_not_fixed(tmp_path):
    (tmp_path / "staging.yaml").write_text(MANIFEST)
    done, text = run(tmp_path, MANIFEST, "--fix", tmp_path / "staging.yaml")
    assert (done.exit_code, text, (tmp_path / "staging.yaml").read_text()) == (
        1,
        MANIFEST,
        MANIFEST,
    )
    assert "give only this cluster's PATH" in done.stdout


def test_sizes_go_into_an_overlay_and_not_into_its_base(tmp_path):
    kustomize = require("kustomize", "install it from conda-forge")
    top = tmp_path / "shop"  # Two folders above an overlay are searched, so keep other tests out.
    files = {
        "base/api.yaml": MANIFEST,
        "base/kustomization.yaml": "resources: [api.yaml]\n",
        "prod/kustomization.yaml": "resources: [../base]\n",
    }
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)
    done = recommend(tmp_path, workload("api"), READINGS, "--fix", top / "prod")
    assert (done.exit_code, (top / "base/api.yaml").read_text()) == (0, MANIFEST), done.output
    built = subprocess.check_output([kustomize, "build", top / "prod"])
    assert yaml.safe_load(built) == yaml.safe_load(SIZED)


@pytest.mark.parametrize("name", ["prod.yaml", "chart/values-prod.yaml"])
def test_sizes_go_into_a_charts_values(tmp_path, name):
    """With `--lower`, since no limit may fall in a build other than the one that was given."""
    require("helm", "install it from conda-forge")
    chart, values = tmp_path / "chart", tmp_path / name
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    (chart / "values.yaml").write_text("resources: {limits: {memory: 2Gi}}\n")
    template = MANIFEST.replace("name: api", 'name: "{{ .Release.Name }}"')
    resources = "          resources: {{- toYaml .Values.resources | nindent 12 }}\n"
    (chart / "templates/api.yaml").write_text(template + resources)
    values.write_text("replicas: 2\n")
    arguments = "--fix", chart, "--values", values, "--release=api", "--lower"
    with patch("webhook.recommend.sizer.doubts_about", return_value=[]):
        done = recommend(tmp_path, workload("api"), READINGS, *arguments)
    assert done.exit_code == 0, done.output
    assert yaml.safe_load(values.read_text())["resources"]["limits"] == {"memory": "608Mi"}


def test_a_path_and_fix_need_each_other(tmp_path):
    assert (
        plimsoll("recommend", "--fix").exit_code == plimsoll("recommend", tmp_path).exit_code == 2
    )


@pytest.mark.parametrize("hours", [1, 48])
@pytest.mark.parametrize("is_resized", [False, True])
def test_nothing_is_written_below_what_the_pods_run_with(tmp_path, hours, is_resized):
    small = workload("api", container(cpu="100m/1", memory="256Mi/256Mi", storage="/100Mi"))
    large = workload("api", container(cpu="2/3", memory="2Gi/2Gi", storage="/9Gi"))
    file = tmp_path / "api.yaml"
    file.write_text(yaml.safe_dump(small[0]))
    objects = [(small if is_resized else large)[0], large[1]]
    recommend(tmp_path, objects, [stats("api-0", app=(300, 50, 200), hours=hours)], "--fix", file)
    (app,) = yaml.safe_load(file.read_text())["spec"]["template"]["spec"]["containers"]
    requests, limits = app["resources"]["requests"], app["resources"]["limits"]
    assert (str(requests["cpu"]), limits["memory"], limits["ephemeral-storage"]) == (
        "2",
        "2Gi",
        "9Gi",
    )


def written_resources(text):
    containers = yaml.safe_load(text)["spec"]["template"]["spec"]["containers"]
    return [each.get("resources") for each in containers]


def test_no_storage_value_is_written_below_the_clusters(tmp_path):
    def with_storage(app, side):
        return workload("api", container(storage=app), container("side", storage=side))

    file = tmp_path / "api.yaml"
    file.write_text(yaml.safe_dump(with_storage("/100Mi", "/")[0]))
    readings = [stats("api-0", app=(30, 50, 200), side=30)]
    recommend(tmp_path, with_storage("/100Mi", "3Gi/9Gi"), readings, "--fix", file)
    _, side = written_resources(file.read_text())
    assert (side["requests"][STORAGE], side["limits"][STORAGE]) == ("3Gi", "9Gi")


def test_a_size_limit_is_not_written_below_the_clusters(tmp_path):
    def with_size(size):
        return workload("api", volumes=[{"name": "cache", "emptyDir": {"sizeLimit": size}}])

    file = tmp_path / "api.yaml"
    file.write_text(yaml.safe_dump(with_size("10Mi")[0]))
    recommend(tmp_path, with_size("6Gi"), [stats("api-0", {"cache": 100}, app=30)], "--fix", file)
    assert "sizeLimit: 6Gi" in file.read_text()


def test_a_storage_limit_that_caps_the_pod_leaves_room_for_the_other_containers(tmp_path):
    objects = workload("api", container(storage="/100Mi"), container("side"))
    file = tmp_path / "api.yaml"
    file.write_text(yaml.safe_dump(objects[0]))
    readings = [stats("api-0", app=(30, 50, 200), side=(30, 50, 1500))]
    recommend(tmp_path, objects, readings, "--fix", file)
    assert written_resources(file.read_text())[1]["limits"][STORAGE] == "3008Mi"
    assert recommend(tmp_path, objects, readings, "--diff", file).stdout == ""


def test_a_limit_of_0_is_not_corrected_to_a_guess(tmp_path):
    objects = workload("api", container(cpu="100m/", memory="128Mi/0"))
    file = tmp_path / "api.yaml"
    file.write_text(text := yaml.safe_dump(objects[0]))
    done = recommend(tmp_path, objects, [stats("api-0", app=900, hours=1)], "--fix", file)
    assert (done.exit_code, file.read_text()) == (1, text)


def test_room_is_counted_only_for_the_workloads_in_the_files(tmp_path):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}}
    quota = within("shop", quota | {"spec": {"hard": {"limits.memory": "2Gi"}}})
    objects = [*workload("api"), *workload("other"), quota]
    readings = [stats("api-0", app=(300, 150, 1)), stats("other-0", app=3000)]
    (file := tmp_path / "api.yaml").write_text(MANIFEST)
    done = recommend(tmp_path, objects, readings, "--fix", "--format=json", file)
    assert (done.exit_code, file.read_text()) == (0, SIZED)
    assert json.loads(done.stdout)["totals"]["memory"]["recommended"] == "1120Mi"


def test_a_file_that_is_far_from_the_cluster_is_fixed_in_one_run(tmp_path):
    """The CPU limit that the webhook derives from each new request leaves room for a higher one."""
    spec = "containers: {cpu: {maxRatio: 2, limit: {default: 1}}}"
    policy = "--policy", written(tmp_path, policy_document(spec), "policy.json")
    objects = workload("api", container(cpu="500m/1"))
    file = written(tmp_path, workload("api", container(cpu="10m/"))[0], "api.json")
    readings = [stats("api-0", app=(30, 900, 1))]
    recommend(tmp_path, objects, readings, *policy, "--fix", file)
    assert written_resources(file.read_text()) == [{"requests": {"cpu": "900m"}}]
    assert recommend(tmp_path, objects, readings, *policy, "--diff", file).stdout == ""
