import json

import pytest

from tests.capacity.clusters import error_line, plimsoll

WORKED = (
    "--capacity=cpu=16,memory=32Gi,ephemeral-storage=100Gi",
    "--kube-reserved=cpu=1,memory=2Gi,ephemeral-storage=1Gi",
    "--system-reserved=cpu=500m,memory=1Gi,ephemeral-storage=1Gi",
    "--eviction-hard=memory.available<500Mi,nodefs.available<10%",
)


def left(*flags):
    return json.loads(plimsoll("allocatable", *flags, "--format=json").stdout)


def test_the_worked_example_shows_its_steps():
    assert left(*WORKED) == {"cpu": "14500m", "memory": "29196Mi", "ephemeral-storage": "88Gi"}
    assert plimsoll("allocatable", *WORKED).stdout.splitlines() == [
        "                      cpu   memory  ephemeral-storage",
        "  capacity             16     32Gi              100Gi",
        "- kube-reserved         1      2Gi                1Gi",
        "- system-reserved    500m      1Gi                1Gi",
        "- eviction-hard         0    500Mi               10Gi",
        "= allocatable      14500m  29196Mi               88Gi",
    ]


@pytest.mark.parametrize(
    ("flags", "memory", "storage"),
    [
        pytest.param([], "924Mi", "9Gi", id="the-kubelets-defaults"),
        pytest.param(["--eviction-hard="], "1Gi", "10Gi", id="none"),
        pytest.param(["--eviction-hard=memory.available<12.5%"], "896Mi", "10Gi", id="one-signal"),
        pytest.param(["--eviction-hard=nodefs.available<100%"], "1Gi", "10Gi", id="100%-is-off"),
        pytest.param(
            ["--eviction-hard=imagefs.available<15%, nodefs.inodesFree<5%,pid.available<100"],
            "1Gi",
            "10Gi",
            id="signals-that-take-nothing",
        ),
        pytest.param(["--kube-reserved=pid=1000, memory = 24Mi,"], "900Mi", "9Gi", id="as-typed"),
    ],
)
def test_thresholds_and_reservations(flags, memory, storage):
    found = left("--capacity=memory=1Gi,ephemeral-storage=10Gi", *flags)
    assert found == {"memory": memory, "ephemeral-storage": storage}


def test_huge_pages_come_off_memory_and_the_rest_passes_through():
    found = left("--capacity=pods=110,memory=8Gi,hugepages-2Mi=2Gi,a.io/gpu=2", "--eviction-hard=")
    assert found == {"memory": "6Gi", "pods": "110", "a.io/gpu": "2", "hugepages-2Mi": "2Gi"}


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--capacity=", "--capacity is empty"),
        ("--capacity=mem=1Gi,memroy=1", '--capacity: "mem" names no resource'),
        ("--capacity=memory=32GB", "write 32Gi or 32G"),
        ("--capacity=cpu", "is not of the form NAME=AMOUNT"),
        ("--kube-reserved=cpu=-1", "negative"),
        ("--kube-reserved=cpu=5", "the kubelet would refuse to start"),
        ("--kube-reserved=memory=500m", "write Mi or M"),
        ("--system-reserved=memroy=1Gi", 'did you mean "memory"?'),
        ("--eviction-hard=memory.available", "is not of the form NAME<AMOUNT"),
        ("--eviction-hard=memory.availible<1Gi", 'did you mean "memory.available"?'),
        ("--eviction-hard=nodefs.available<101%", "write from 0% to 100%"),
    ],
)
def test_a_typo_is_named(flag, cause):
    assert cause in error_line(plimsoll("allocatable", "--capacity=cpu=4,memory=4Gi", flag))
