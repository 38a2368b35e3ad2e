"""A policy that is sent with a dry run is either used or refused, never ignored."""

import json
from textwrap import indent

import pytest
from click.testing import CliRunner

from tests.check.running import GOOD, ROOT, UNEQUAL
from webhook.cli.main import main

STRICT = (ROOT / "deploy/policies/strict.yaml").read_text()
WHOLE = "apiVersion: plimsoll.dev/v1alpha1\nkind: ResourcePolicy\nspec:\n  mode: warn\n"
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\ndata:\n  policy.yaml: "
FORMS = {
    "a whole policy": (WHOLE, 4),
    "after a separator": (f"# Ours.\n---\n{WHOLE}", 6),
    "the spec": ("spec:\n  mode: warn\n", 2),
    "what is in the spec": ("mode: warn", 1),
    "the chart's values": ("replicas: 3\npolicy:\n  mode: warn\npolicyFile: ''\n", 3),
    "the chart's policyFile": (f"policy: {{}}\npolicyFile: |\n{indent(WHOLE, '  ')}", 6),
    "the ConfigMap": (f"{CONFIG_MAP}|\n{indent(WHOLE, '    ')}", 8),
    "the ConfigMap, quoted": (CONFIG_MAP + json.dumps(WHOLE), 4),
}
NEAR_MISSES = [
    ("kind: ResourcePolicy", "kind: ResourcePolcy"),
    ("kind: ResourcePolicy", "kind: Policy"),
    ("plimsoll.dev", "plimsol.dev"),
    ("plimsoll.dev", "plimsoll.io"),
    ("plimsoll.dev/v1alpha1", "v1"),
    ("v1alpha1", "v1"),
]


@pytest.fixture
def send(dry_run):
    return lambda **parts: dry_run(None, files=parts)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_used_and_its_errors_have_their_lines(send, form):
    text, line = FORMS[form]

    used = send(manifest=UNEQUAL, policy=text).json()
    refused = send(manifest=UNEQUAL, policy=text.replace("mode", "mod"))

    assert (used["policy"]["source"], used["results"][0]["mode"]) == ("request", "warn")
    [error] = refused.json()["errors"]
    assert (refused.status_code, error["file"], error["line"]) == (400, "policy", line)
    assert 'did you mean "mode"?' in error["cause"]


@pytest.mark.parametrize(("right", "wrong"), NEAR_MISSES)
def test_a_near_miss_gets_the_error_of_policy_validate(send, dry_run, right, wrong):
    policy = STRICT.replace(right, wrong)
    validated = CliRunner().invoke(main, ["policy", "validate", "-", "--format=json"], input=policy)
    expected = [each["cause"] for each in json.loads(validated.stdout)["errors"]]

    for response in (send(manifest=GOOD, policy=policy), dry_run(f"{GOOD}---\n{policy}")):
        assert (response.status_code, response.json()["results"]) == (400, [])
        assert [each["cause"] for each in response.json()["errors"]] == expected


def test_another_products_resource_policy_is_not_ours(dry_run):
    theirs = "apiVersion: compute.example.com/v1\nkind: ResourcePolicy\nspec: {region: x}\n"

    report = dry_run(f"{GOOD}---\n{theirs}").json()

    assert (report["allowed"], report["policy"]["source"]) == (True, "live")


@pytest.mark.parametrize("policy", ["", "# mode: warn\n"])
def test_an_empty_policy_leaves_the_live_one(send, policy):
    assert send(manifest=GOOD, policy=policy).json()["policy"]["source"] == "live"


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"manifest": GOOD, "polcy": WHOLE}, 'did you mean "policy"?'),
        ({"policy": WHOLE}, 'no part named "manifest"'),
        ({"manifest": GOOD, "policy": GOOD}, "ResourcePolicy"),
        ({"manifest": GOOD, "policy": "warn"}, "is not a ResourcePolicy"),
        ({"manifest": GOOD, "policy": f"{WHOLE}---\n{WHOLE}"}, "must hold one"),
        ({"manifest": GOOD, "policy": "kind: ConfigMap"}, "policy.yaml must hold"),
        ({"manifest": f"{GOOD}---\n{WHOLE}", "policy": WHOLE}, "only one policy"),
    ],
)
def test_what_is_unclear_is_refused(send, parts, cause):
    response = send(**parts)

    assert response.status_code == 400
    assert cause in " ".join(each["cause"] for each in response.json()["errors"])


def test_a_form_that_is_cut_short_is_refused(dry_run):
    body = f'--x\r\ncontent-disposition: form-data; name="manifest"\r\n\r\n{GOOD}'

    response = dry_run(body, headers={"content-type": "multipart/form-data; boundary=x"})

    assert "not valid multipart" in response.json()["errors"][0]["cause"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_form_keeps_every_byte(dry_run, encoding):
    manifest = f"# é\r\n{UNEQUAL}".encode(encoding)

    as_form = dry_run(None, files={"manifest": manifest}, params="fix")

    assert as_form.json() == dry_run(manifest, params="fix").json()
    assert as_form.json()["fix"]["manifest"].startswith("# é\r\napiVersion: apps/v1\n")
