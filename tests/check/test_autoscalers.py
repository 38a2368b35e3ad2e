"""`check` names an autoscaler whose request the webhook, or a fix, would change."""

import json

import pytest
import yaml

from tests.check.running import check
from tests.recommend.test_autoscalers import hpa, rollout
from tests.support.objects import container
from tests.support.programs import require
from tests.usage.measured import workload

UNEQUAL = container(cpu="200m/", memory="500Mi/800Mi")
RAISED = (
    'HorizontalPodAutoscaler "auto" aims at 130% of the memory request, which goes from 500Mi to '
    "800Mi; to scale as before, write that request and set the target to 81%"
)


def manifest(container, *others):
    objects = [*workload("api", container, nodes=()), *others]
    return yaml.safe_dump_all(json.loads(json.dumps(objects)))


def warned(path, *flags):
    results = json.loads(check(path, "--format=json", *flags).stdout)["results"]
    details = (each for result in results for each in result["warningDetails"])
    return [each["text"] for each in details if each["type"] == "autoscaler"]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "api.yaml"


def test_a_raised_request_comes_with_the_target_that_keeps_its_behaviour(file):
    file.write_text(manifest(UNEQUAL, hpa("memory", 130)))
    assert warned(file) == warned(file, "--fix") == [RAISED]
    assert "500Mi" not in file.read_text()
    assert warned(file) == []


@pytest.mark.parametrize("flags", [(), ("--fix",), ("--fix", "--strict")])
def test_a_default_request_under_a_target_is_called_a_guess(file, flags):
    file.write_text(manifest(container(memory="500Mi/800Mi"), hpa("cpu", 80)))
    (warning,) = warned(file, *flags)
    assert "would scale by a guess of 100m" in warning


def test_an_autoscaler_of_another_resource_or_namespace_is_not_named(file):
    elsewhere = hpa("memory", 130)
    elsewhere["metadata"]["namespace"] = "blog"
    file.write_text(manifest(UNEQUAL, hpa("cpu", 80), elsewhere))
    assert warned(file, "--fix") == []


def test_a_rollouts_autoscaler_counts_for_the_template_that_it_refers_to(file):
    target = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "web"}
    file.write_text(manifest(UNEQUAL, rollout("web")[0], hpa("memory", 130, target)))
    assert warned(file, "--fix") == [RAISED]


def test_an_overlays_autoscaler_is_not_another_overlays(tmp_path):
    require("kustomize", "conda-forge has it")
    for name, others in {"dev": [], "prod": [hpa("memory", 130)]}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "api.yaml").write_text(manifest(UNEQUAL, *others))
        (tmp_path / name / "kustomization.yaml").write_text("resources: [api.yaml]\n")
    assert warned(tmp_path) == [RAISED]


def test_an_autoscaler_that_cannot_be_read_is_named_and_fails_nothing(file):
    file.write_text(manifest(container(), hpa("cpu", "${TARGET}")))
    done = check(file)
    assert (done.exit_code, "HorizontalPodAutoscaler cannot be read" in done.stdout) == (0, True)
