"""Each example under "Patching" in docs/policy.md shows what `plimsoll check` really reports.

An example is a subsection with an optional `yaml` block that holds the policy, and then either
`yaml before` and `yaml after` blocks or one `yaml denied` block.
"""

import json
import re
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from webhook.cli.main import main

PAGE = Path(__file__).parents[2] / "docs/policy.md"


def examples():
    """The YAML blocks of each subsection, keyed by the word after `yaml`."""
    section = PAGE.read_text().split("\n## Patching\n")[1].split("\n## ")[0]
    for subsection in section.split("\n### ")[1:]:
        blocks = re.findall(r"^```yaml ?(\w*)\n(.*?)^```", subsection, re.M | re.S)
        by_label = {label or "policy": text for label, text in blocks}
        assert len(by_label) == len(blocks), "a subsection holds one example"
        yield pytest.param(by_label, id=subsection.splitlines()[0])


def check(pod_spec, policy_spec, folder):
    """The result that the CLI reports for a pod."""
    policy_file = folder / "policy.yaml"
    policy = {"apiVersion": "plimsoll.dev/v1alpha1", "kind": "ResourcePolicy", "spec": policy_spec}
    policy_file.write_text(yaml.safe_dump(policy))
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "example"}, "spec": pod_spec}
    arguments = ["check", "--format", "json", "--policy", str(policy_file), "-"]

    report = CliRunner().invoke(main, arguments, input=yaml.safe_dump(pod))

    (result,) = json.loads(report.stdout)["results"]
    return result


def final_spec(result):
    """The resources that the pod would run with, in the form of a pod's `spec`."""

    def resources(entry):
        return {key: entry[key] for key in ("requests", "limits") if entry[key]}

    containers = [{"name": c["name"], "resources": resources(c)} for c in result["containers"]]
    if "resources" in result:
        return {"containers": containers, "resources": resources(result["resources"])}
    return {"containers": containers}


@pytest.mark.parametrize("example", list(examples()))
def test_a_patching_example_matches_the_cli(example, tmp_path):
    policy = yaml.safe_load(example.get("policy", "{}"))

    if "denied" in example:
        result = check(yaml.safe_load(example["denied"]), policy, tmp_path)

        assert not result["allowed"]
        rules = [violation["rule"] for violation in result["violations"]]
        assert rules == re.findall(r'# Denied by the rule "(.*)"', example["denied"])
    else:
        result = check(yaml.safe_load(example["before"]), policy, tmp_path)

        assert result["allowed"]
        # BaseLoader reads `cpu: 2` as a string, which is how the report gives quantities.
        assert final_spec(result) == yaml.load(example["after"], yaml.BaseLoader)
