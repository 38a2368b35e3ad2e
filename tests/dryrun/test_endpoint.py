"""The dry run of a real `plimsoll serve`."""

import json

import jsonschema
import pytest
import yaml
from fastapi.openapi.models import OpenAPI

from tests.check.running import BARE, GOOD, SHOP, UNEQUAL, check, json_report
from tests.support.objects import container, pod, policy_document, review
from webhook.policy.load import default_policy

LIVE = {"source": "live", "extends": "default", "digest": default_policy().digest}
LIVE_LINE = f"Used the live policy ({LIVE['digest']}), which extends default.\n"
ROLLOUT = BARE.replace("apps/v1", "argoproj.io/v1alpha1").replace("Deployment", "Rollout")
BODIES = {
    "denied": (UNEQUAL, 200),
    "several documents": ((SHOP / "web.yaml").read_text(), 200),
    "a List": ((SHOP / "tools.json").read_text(), 200),
    "a review": (json.dumps(review(pod(container(memory="1G/2G")))), 200),
    "UTF-16": (UNEQUAL.encode("utf-16"), 200),
    "no workload": ("apiVersion: v1\nkind: ConfigMap\n", 200),
    "empty": ("", 400),
    "no manifest": ("hello", 400),
    "one bad document": (f"{GOOD}---\na: [", 400),
    "too deep": ("[" * 300, 413),
}


def with_policy(manifest, spec):
    return f"{manifest}---\n{yaml.safe_dump(policy_document(spec))}"


@pytest.fixture(scope="module")
def described(served):
    return served.http.get(f"{served.urls['dry_run']}/openapi.json").json()


@pytest.mark.parametrize("case", BODIES)
def test_it_responds_as_check_does_and_as_openapi_says(dry_run, described, case):
    body, status = BODIES[case]

    as_json = dry_run(body, params={"namespace": "team"})
    as_text = dry_run(body, params={"namespace": "team"}, headers={"accept": "text/plain"})

    assert (as_json.status_code, as_text.status_code) == (status, status)
    assert as_json.json() == json_report(body, "-n", "team") | {"policy": LIVE}
    assert as_text.text == check("-", "-n", "team", input=body).stdout + LIVE_LINE
    assert as_text.headers["content-type"].startswith("text/plain")
    content = described["paths"]["/dry-run"]["post"]["responses"][str(status)]["content"]
    schema = content[as_json.headers["content-type"]]["schema"]
    jsonschema.validate(as_json.json(), schema | {"components": described["components"]})


def test_the_description_is_openapi(described):
    operation = described["paths"]["/dry-run"]["post"]
    form = operation["requestBody"]["content"]["multipart/form-data"]["schema"]

    assert OpenAPI.model_validate(described).info.title == "Plimsoll dry run"
    assert {each["name"]: each["schema"]["type"] for each in operation["parameters"]} == {
        "namespace": "string",
        "strict": "boolean",
        "fix": "boolean",
    }
    assert list(form["properties"]) == ["manifest", "policy"]


def test_a_fix_is_as_openapi_says(dry_run, described):
    report = dry_run(UNEQUAL, params={"fix": True, "strict": True}).json()

    schemas = described["components"]["schemas"]
    jsonschema.validate(report, schemas["DryRunReport"] | {"components": described["components"]})
    assert "fix" in report.keys() <= schemas["DryRunReport"]["properties"].keys()


@pytest.mark.parametrize("name", ["my team", "Shop", "a.b", "-a", "a\n", "a" * 64])
def test_an_invalid_namespace_is_refused(dry_run, name):
    response = dry_run(GOOD, params={"namespace": name})

    assert (response.status_code, response.json()["policy"]) == (400, None)
    assert "is not a valid name" in response.json()["errors"][0]["cause"]


@pytest.mark.parametrize(
    "stated", ["application/x-www-form-urlencoded", "application/json", "multipart/form-data"]
)
def test_the_content_type_does_not_matter(dry_run, stated):
    assert dry_run(UNEQUAL, headers={"content-type": stated}).json() == dry_run(UNEQUAL).json()


@pytest.mark.parametrize(
    ("value", "allowed"), [("no", True), ("0", True), ("yes", False), ("", False)]
)
def test_strict_is_a_boolean(dry_run, value, allowed):
    assert dry_run(BARE, params={"strict": value}).json()["allowed"] is allowed


def test_a_parameter_of_the_wrong_type_gets_400_and_a_report(dry_run):
    response = dry_run(BARE, params={"strict": "maybe"})

    assert (response.status_code, response.json()["allowed"]) == (400, False)
    assert "?strict" in response.json()["errors"][0]["cause"]


@pytest.mark.parametrize(
    ("path", "status"), [("/", 200), ("/main.js", 200), ("/dry-run", 405), ("/docs", 404)]
)
def test_every_response_has_the_security_headers(served, path, status):
    response = served.http.get(served.urls["dry_run"] + path)

    assert (response.status_code, response.headers["x-content-type-options"]) == (status, "nosniff")
    assert "default-src 'self'" in response.headers["content-security-policy"]


def test_strict(dry_run):
    assert dry_run(BARE).json()["allowed"]
    assert not dry_run(BARE, params={"strict": "true"}).json()["allowed"]


def test_a_candidate_policy_is_tried_and_not_kept(dry_run):
    assert dry_run(with_policy(UNEQUAL, "extends: none")).json()["allowed"]
    assert not dry_run(UNEQUAL).json()["allowed"]


def test_a_candidate_policy_brings_its_own_workloads(dry_run):
    kind = {"group": "argoproj.io", "kind": "Rollout", "resource": "rollouts"}

    response = dry_run(with_policy(ROLLOUT, {"workloads": [kind | {"template": "spec.template"}]}))

    assert [each["kind"] for each in response.json()["results"]] == ["Rollout"]


@pytest.mark.parametrize(
    ("body", "line", "cause"),
    [
        (with_policy(UNEQUAL, "mod: warn"), 21, 'did you mean "mode"?'),
        (with_policy(UNEQUAL, "mode: warn") + "  mode: audit\n", 22, "given twice"),
        (with_policy(with_policy(UNEQUAL, {}), {}), 22, "only one policy"),
    ],
)
def test_a_wrong_candidate_is_refused_at_its_line(dry_run, body, line, cause):
    response = dry_run(body)

    [error] = response.json()["errors"]
    assert (response.status_code, error["line"]) == (400, line)
    assert cause in error["cause"]


def test_it_follows_the_live_policy(served, dry_run):
    assert not dry_run(UNEQUAL).json()["allowed"]
    served.use("mode: warn")
    try:
        assert dry_run(UNEQUAL).json()["results"][0]["mode"] == "warn"
    finally:
        served.use({})
