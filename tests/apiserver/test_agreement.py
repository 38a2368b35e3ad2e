"""The webhooks on a real API server, the dry run and `check` give one response."""

import json
import random
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
import yaml

from tests.check.running import json_report
from tests.support.generated import random_pod
from tests.support.objects import deployment
from webhook.kube.quantity import Quantity
from webhook.kube.workloads import BUILT_IN
from webhook.manifests.reader import read_documents

CASES = sorted(Path(__file__).parents[1].joinpath("cases").iterdir())
WORKLOADS = {each.kind: each for each in BUILT_IN}


@pytest.fixture
def agree(api, plimsoll, make_namespace):
    """Holds a manifest to the three interfaces. Returns how often the words could be compared."""
    namespace = make_namespace()

    def create(written):
        workload = WORKLOADS[written["kind"]]
        group = f"/apis/{workload.group}" if workload.group else "/api"
        route = f"{group}/v1/namespaces/{namespace}/{workload.resource}"
        return api.http.post(route, params={"dryRun": "All"}, json=written)

    def agree(text):
        text = text.replace("namespace: shop", f"namespace: {namespace}")
        # `check` would point into the templates that Helm's comments name, not into this text.
        text = text.replace("# Source: ", "# From: ")
        checked = json_report(text, "-n", namespace, "--policy", plimsoll.policy_file)
        url = f"{plimsoll.urls['dry_run']}/dry-run?namespace={namespace}"
        dry_run = plimsoll.http.post(url, content=text).json()
        assert dry_run.pop("policy")["source"] == "live"
        assert dry_run == checked
        assert checked["errors"] == []

        documents = read_documents(text.encode(), "")
        objects = [o for d in documents for o in d.value.get("items", [d.value])]
        workloads = [each for each in objects if each["kind"] in WORKLOADS]
        compared = 0
        for written, result in zip(workloads, checked["results"], strict=True):
            written["spec"].pop("ephemeralContainers", None)  # Only `kubectl debug` can add them.
            response = create(written)
            assert response.is_success == result["allowed"], response.text
            if response.is_success or "denied the request" in response.text:
                assert_same_words(result, response)
                compared += 1
            if response.is_success and written["kind"] != "Pod":
                template = reduce(getitem, WORKLOADS[written["kind"]].template_path, written)
                response = create(template | {"kind": "Pod", "metadata": {"name": "one"}})
            if result["allowed"]:
                assert_same_resources(result, response.raise_for_status().json())
        return compared

    return agree


def assert_same_words(result, response):
    denials = [each for each in result["violations"] if each["effect"] == "deny"]
    message = response.json().get("message", "")
    assert message.count("] at spec") == len(denials), (message, denials)
    for each in denials:
        assert "{problem}; {remedy} [{rule}] at {path}".format_map(each) in message
    warned = {
        json.loads(each.removeprefix("299 - ")) for each in response.headers.get_list("warning")
    }
    # The API server adds warnings of its own, which begin with a field.
    ours = {each for each in warned if not each.startswith("spec.")}
    assert ours == set(result["warnings"]) if result["allowed"] else ours <= set(result["warnings"])


def amounts(quantities):
    return {resource: Quantity.parse(written) for resource, written in quantities.items()}


def assert_same_resources(result, stored):
    spec = stored["spec"]
    all_requirements = {
        each["name"]: each for each in spec["containers"] + spec.get("initContainers", [])
    }
    pairs = [(each, all_requirements[each["name"]]["resources"]) for each in result["containers"]]
    for each, resources in [*pairs, (result.get("resources", {}), spec.get("resources", {}))]:
        for side in ("requests", "limits"):
            assert amounts(resources.get(side, {})) == amounts(each.get(side, {}))
    assert stored["status"]["qosClass"] == result["qos"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_the_cases(agree, case, request):
    if case.stem == "pod-level-resources":
        request.getfixturevalue("has_pod_resources")
    # The API server refuses that template in its own words, before any webhook is called.
    assert agree(case.read_text()) or case.stem == "request-above-limit"


@pytest.mark.parametrize("spec", ["{}", "patch: fix", "extends: guaranteed", "mode: warn"])
def test_generated_pods_and_their_deployments(agree, plimsoll, spec, minor):
    plimsoll.use(spec)
    rng = random.Random(spec)
    pods = [random_pod(rng, pod_level=minor >= 34) for _ in range(25)]

    assert agree(yaml.safe_dump_all([*pods, *map(deployment, pods)])) > 10
