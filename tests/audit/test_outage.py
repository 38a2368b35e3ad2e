"""Which workloads could start pods while every replica is down."""

import pytest

from tests.audit.test_workloads import BAD, GOOD, workload
from tests.capacity.clusters import on_saved, owned_by, report, running
from tests.support.objects import container

ODD = container(cpu="1/", memory="7Mi/7Mi", storage="1G/1G")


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
    (found,) = (each["duringOutage"] for each in report(objects, "audit")["workloads"])

    assert found["starts"] == (remedy is None)
    assert (found["remedy"] or "").startswith(remedy or "")


def test_the_text_names_those_that_would_wait():
    objects = [workload("Deployment", "whole", GOOD), workload("Deployment", "bare", container())]

    text = on_saved(objects, "audit").stdout

    assert "While Plimsoll is down, 1 of 2 allowed workloads could start pods." in text
    assert "For shop/bare to start, write the values" in text
