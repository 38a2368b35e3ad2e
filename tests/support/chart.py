"""Rendering the chart."""

from pathlib import Path

import yaml

from tests.support.apiserver import run
from tests.support.programs import require

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts/plimsoll"


def helm(*arguments, **options):
    require("helm", "see helm.sh, or install kubernetes-helm from conda-forge")
    return run("helm", *arguments, **options)


def template(values=None, *arguments, namespace="plimsoll", check=True):
    return helm(
        "template",
        "plimsoll",
        CHART,
        f"--namespace={namespace}",
        "--kube-version=1.34.0",
        "--values=-",
        *arguments,
        input=values or {},
        check=check,
    )


def render(values=None, *arguments, **options):
    """The chart's objects, by `Kind/name`."""
    documents = yaml.load_all(template(values, *arguments, **options).stdout, yaml.CSafeLoader)
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in documents if each}
