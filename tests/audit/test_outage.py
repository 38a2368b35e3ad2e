"""Which workloads could start pods while every replica is down."""

import pytest

from tests.audit.test_workloads import BAD, GOOD, workload
from tests.capacity.clusters import installation, namespace, on_saved, owned_by, report, running
from tests.support.objects import container

ODD = container(cpu="1/", memory="7Mi/7Mi", storage="1G/1G")
CLOSED = [*installation(), namespace("shop")]
"""Of the controllers, it lets only the one for DaemonSets fail open."""


@pytest.mark.parametrize(
    ("objects", "remedy"),
    [
        pytest.param([workload("Deployment", "a", GOOD)], None, id="complete"),
        pytest.param([workload("DaemonSet", "a", container())], None, id="fails-open"),
        pytest.param([workload("Deployment", "a", container())], "write the values", id="bare"),
        pytest.param([workload("Deployment", "a", BAD)], "fix what is denied", id="denied"),
        pytest.param([workload("Deployment", "a", ODD)], "keep to everyday", id="not-skipped"),
        pytest.param(
            [
                workload("StatefulSet", "a", GOOD),
                running("a-0", GOOD, container("proxy"), meta=owned_by("StatefulSet", "a")),
            ],
            "write the values",
            id="injected",
        ),
    ],
)
def test_each_workload_says_whether_it_starts(objects, remedy):
    (found,) = (each["duringOutage"] for each in report(objects + CLOSED, "audit")["workloads"])

    assert found["starts"] == (remedy is None)
    assert (found["remedy"] or "").startswith(remedy or "")


def test_the_text_names_those_that_would_wait():
    objects = [workload("Deployment", "whole", GOOD), workload("Deployment", "bare", container())]

    text = on_saved(objects + CLOSED, "audit").stdout

    assert "While Plimsoll is down, 1 of 2 allowed workloads could start pods." in text
    assert "For shop/bare to start, write the values" in text


@pytest.mark.parametrize(("owner", "starts"), [("StatefulSet", True), ("Runner", False)])
def test_by_default_the_pods_of_built_in_controllers_start(owner, starts):
    objects = [running("a-0", container(), meta=owned_by(owner, "a"))]

    (found,) = report(objects, "audit")["workloads"]

    assert found["duringOutage"]["starts"] == starts
