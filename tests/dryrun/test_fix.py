"""`?fix`, and a large body, give what `plimsoll check` gives."""

import json
from textwrap import indent

import pytest
import yaml

from tests.check import test_autoscalers as scaled
from tests.check.running import BARE, GOOD, SHOP, UNEQUAL, check, json_report

QUOTA = """\
apiVersion: v1
kind: ResourceQuota
metadata: {name: q}
spec: {hard: {limits.memory: 550Gi}}
"""
PADDED = UNEQUAL + f"# 🙂 {'-' * 250}\n"
MANY = [PADDED.replace("api\n", f"api-{n}\n") for n in range(600)]
ITEMS = "".join("- " + indent(each, "  ").lstrip() for each in [*MANY, QUOTA])
LARGE = {
    "documents": "---\n".join([*MANY, QUOTA]),
    "a List": f"apiVersion: v1\nkind: List\nitems:\n{ITEMS}",
    "a List in JSON": json.dumps(
        {"apiVersion": "v1", "kind": "List", "items": yaml.load(ITEMS, yaml.CSafeLoader)}, indent=2
    ),
}
SMALL = {file.name: file.read_text() for file in sorted(SHOP.iterdir()) if file.is_file()}
SMALL["autoscaled"] = scaled.manifest(scaled.UNEQUAL, scaled.hpa("memory", 130))


def assert_fixed_as_check_does(dry_run, text, flags):
    report = dry_run(text, params={"fix": True, "strict": bool(flags)}).json()
    fix = report.get("fix", {"manifest": text, "diff": ""})

    fixed = check("-", "--fix", "--format=json", *flags, input=text)
    assert "fixed" not in report
    assert fix["manifest"] == fixed.stdout_bytes.decode()
    assert report["results"] == json.loads(fixed.stderr)["results"]
    diff = check("-", "--diff", *flags, input=text).stdout_bytes.decode()
    assert fix["diff"] == diff.replace("<stdin>", "manifest")


@pytest.mark.parametrize("flags", [[], ["--strict"]])
@pytest.mark.parametrize("name", SMALL)
def test_the_fix_is_that_of_check(dry_run, name, flags):
    assert_fixed_as_check_does(dry_run, SMALL[name], flags)


@pytest.mark.parametrize("name", LARGE)
def test_a_large_body_gets_the_report_and_fix_of_check(dry_run, name):
    results = dry_run(LARGE[name]).json()["results"]

    assert results == json_report(LARGE[name])["results"]
    assert "ResourceQuota q allows 550Gi" in results[-1]["warnings"][-1]
    assert_fixed_as_check_does(dry_run, LARGE[name], ["--strict"])


def test_defaults_are_written_only_if_strict_and_then_guesses_are_named(dry_run):
    assert "fix" not in dry_run(BARE, params="fix").json()

    report = dry_run(BARE, params="fix&strict").json()

    assert "memory: 512Mi" in report["fix"]["manifest"]
    assert {each["type"] for each in report["results"][0]["warningDetails"]} == {"guess"}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (f"{UNEQUAL}---\na: [", "fix the errors in it first"),
        (b"# \xe9\n" + UNEQUAL.encode(), "save it as UTF-8"),
    ],
)
def test_what_cannot_be_fixed_says_why(dry_run, body, cause):
    report = dry_run(body, params="fix").json()

    assert ("fix" in report, report["results"][0]["allowed"]) == (False, False)
    assert cause in report["unfixed"][0]["cause"]


def test_as_text_the_diff_comes_before_the_report(dry_run):
    text = dry_run(
        GOOD.replace("1Gi", "256Mi", 1), params="fix", headers={"accept": "text/plain"}
    ).text

    assert text.startswith("--- manifest\n+++ manifest\n@@")
    assert "+              memory: 1Gi\n" in text
    assert "1 allowed" in text
