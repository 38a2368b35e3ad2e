"""A limit is checked against what the pod's own spec says it will use."""

import pytest

from tests.support.objects import amounts, container, decision, pod, warnings_of


def env(name, value):
    return {"env": [{"name": name, "value": value}]}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (env("JAVA_TOOL_OPTIONS", "-Xms2g -Xmx2g"), "2752Mi"),
        (env("JAVA_OPTS", "-Xmx8g -Xmx1024M"), "1408Mi"),
        (env("JAVA_OPTS", "-Xmx128m"), "512Mi"),
        (env("JAVA_OPTS", "-Xmx${HEAP}"), "512Mi"),
        (env("NODE_OPTIONS", "--max-old-space-size=1536"), "2Gi"),
        (env("GOMEMLIMIT", "3GiB"), "4Gi"),
        (env("GOMEMLIMIT", 805306368), "1Gi"),
        (env("GOMEMLIMIT", "off"), "512Mi"),
        (env("NOT_GOMEMLIMIT", "3GiB"), "512Mi"),
        ({"command": ["java", "-XX:MaxHeapSize=3g", "-jar", "app.jar"]}, "4Gi"),
        ({"command": ["node"], "args": ["--max_old_space_size", "1536"]}, "2Gi"),
        ({"args": ["-c", "GOMEMLIMIT='768MiB' exec app"]}, "1Gi"),
    ],
)
def test_the_default_limit_holds_a_declared_heap(fields, expected):
    decided = decision(pod(container(**fields)))

    assert amounts(decided)["memory"] == f"{expected}/{expected}"
    assert not decided.advice


@pytest.mark.parametrize("memory", ["/1Gi", "1Gi/"], ids=["written", "copied"])
def test_a_limit_below_the_heap_warns_and_shows_nothing_but_the_flag(memory):
    options = env("JAVA_OPTS", "-Dpassword=hunter2 -Xmx1303m -Duser=me")

    decided = decision(pod(container(memory=memory, **options)))

    assert decided.allowed
    assert warnings_of(decided)[0] == (
        'container "app": memory limit 1Gi is below the heap that -Xmx1303m allows; '
        "raise it to 1792Mi, or lower the heap [heap]"
    )


def test_a_maximum_still_caps_the_default_and_the_author_is_told():
    written = pod(container(args=["-Xmx2g"]))

    decided = decision(written, "containers: {memory: {limit: {max: 1Gi}}}")

    assert amounts(decided)["memory"] == "1Gi/1Gi"
    assert [each.rule for each in decided.advice] == ["heap"]


@pytest.mark.parametrize(
    ("memory", "warns"), [("256Mi/", True), ("/256Mi", True), ("/2Gi", False), (None, False)]
)
def test_a_limit_below_a_memory_backed_empty_dir_warns(memory, warns):
    volume = {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "2Gi"}}
    written = pod(container(memory=memory, volumeMounts=[{"name": "shm"}]), volumes=[volume])

    assert [each.rule for each in decision(written).advice] == ["empty-dir"] * warns
