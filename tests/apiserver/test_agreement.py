"""The webhooks on a real API server, the dry run and `check` give one answer."""

import json
import random
from pathlib import Path

import pytest
import yaml

from tests.check.running import verdict
from tests.support.generated import random_pod
from tests.support.objects import deployment

CASES = sorted(Path(__file__).parents[1].joinpath("cases").iterdir())
ROUTES = {
    "Pod": "/api/v1/namespaces/{}/pods",
    "Deployment": "/apis/apps/v1/namespaces/{}/deployments",
}


@pytest.fixture
def agree(api, plimsoll, make_namespace):
    """Holds a manifest to the three interfaces. Returns how often the words could be compared."""
    namespace = make_namespace()

    def create(written):
        route = ROUTES[written["kind"]].format(namespace)
        return api.http.post(route, params={"dryRun": "All"}, json=written)

    def agree(text):
        text = text.replace("namespace: shop", f"namespace: {namespace}")
        checked = verdict(text, "-n", namespace, "--policy", plimsoll.policy_file)
        url = f"{plimsoll.urls['dry_run']}/dry-run?namespace={namespace}"
        assert plimsoll.http.post(url, content=text).json() == checked
        assert checked["errors"] == []

        objects = [o for d in yaml.safe_load_all(text) if d for o in d.get("items", [d])]
        workloads = [each for each in objects if each["kind"] in ROUTES]
        compared = 0
        for written, result in zip(workloads, checked["results"], strict=True):
            written["spec"].pop("ephemeralContainers", None)  # Only `kubectl debug` can add them.
            answer = create(written)
            assert answer.is_success == result["allowed"], answer.text
            if answer.is_success or "denied the request" in answer.text:
                assert_same_words(result, answer)
                compared += 1
            if answer.is_success and written["kind"] != "Pod":
                template = written["spec"]["template"]
                answer = create(template | {"kind": "Pod", "metadata": {"name": "one"}})
            if result["allowed"]:
                assert_same_resources(result, answer.raise_for_status().json())
        return compared

    return agree


def assert_same_words(result, answer):
    denials = [each for each in result["violations"] if each["effect"] == "deny"]
    message = answer.json().get("message", "")
    assert message.count("] at spec") == len(denials)
    for each in denials:
        assert "{problem}; {remedy} [{rule}] at {path}".format_map(each) in message
    warned = {
        json.loads(each.removeprefix("299 - ")) for each in answer.headers.get_list("warning")
    }
    # The API server adds warnings of its own, which begin with a field.
    ours = {each for each in warned if not each.startswith("spec.")}
    assert ours == set(result["warnings"]) if result["allowed"] else ours <= set(result["warnings"])


def assert_same_resources(result, stored):
    spec = stored["spec"]
    stanzas = {each["name"]: each for each in spec["containers"] + spec.get("initContainers", [])}
    for each in result["containers"]:
        resources = stanzas.get(each["name"], spec)["resources"]
        assert resources.get("requests", {}) == each["requests"]
        assert resources.get("limits", {}) == each["limits"]
    assert stored["status"]["qosClass"] == result["qos"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_the_cases(agree, case):
    assert agree(case.read_text())


@pytest.mark.parametrize("spec", ["{}", "patch: fix", "extends: guaranteed", "mode: warn"])
def test_generated_pods_and_their_deployments(agree, plimsoll, spec):
    plimsoll.use(spec)
    rng = random.Random(spec)
    pods = [random_pod(rng) for _ in range(25)]

    assert agree(yaml.safe_dump_all([*pods, *map(deployment, pods)])) > 10
