"""The sizing rule, and what tells that a runtime sizes itself from its limit."""

import msgspec
import pytest

from webhook.kube.heap import declared_heap, heap_share
from webhook.kube.pod import Container
from webhook.usage.model import DAY, Measurement, WorkloadUsage
from webhook.usage.need import need_of, needed_bytes

MI = 1 << 20
FROM_LIMIT = {"resourceFieldRef": {"resource": "limits.memory"}}


@pytest.mark.parametrize(
    ("measured", "is_long", "need"),
    [
        pytest.param({"unlimited_peak": 700}, False, 1400, id="a-short-time"),
        pytest.param({"unlimited_peak": 700}, True, 805, id="three-days"),
        pytest.param({"unlimited_mark": 700}, False, 805, id="a-mark"),
        pytest.param({"unlimited_mark": 5000}, False, 2048, id="a-mark-may-be-cache"),
        pytest.param({"peak": 500, "mark": 512, "limit": 512}, False, 512, id="under-a-limit"),
        pytest.param({"peak": 100, "limit": 512}, True, 115, id="far-under-a-limit"),
        pytest.param({"near_limit": 500, "limit": 512}, True, 650, id="near-a-limit"),
        pytest.param({"killed_at": 512, "peak": 3, "limit": 512}, True, 1024, id="killed"),
    ],
)
def test_the_need_follows_from_the_evidence(measured, is_long, need):
    in_bytes = Measurement(**{name: amount * MI for name, amount in measured.items()})
    assert needed_bytes(in_bytes, is_long) == need * MI


def test_cpu_has_a_basis_of_its_own():
    killed = Measurement(peak=MI, killed_at=512 * MI, history=4 * DAY)
    usage = WorkloadUsage({("container", "app", "memory"): killed}, millicores={"app": 50})
    need = need_of(usage, ("container", "app", "cpu"))
    assert (need.basis, need.is_complete) == ("one reading", False)


def env(name, value=None, **more):
    return {"env": [{"name": name, "value": value, **more}]}


@pytest.mark.parametrize(
    ("written", "percent"),
    [
        (env("JAVA_TOOL_OPTIONS", "-XX:MaxRAMPercentage=50"), 50),
        ({"args": ["-XX:MaxRAMPercentage=62.5"]}, 62),
        ({"args": ["-XX:MaxRAMFraction=2"]}, 50),
        ({"command": ["/usr/bin/java", "-jar", "app.jar"]}, 25),
        ({"command": ["sh", "-c", "exec java -jar app.jar"]}, 25),
        ({"image": "eclipse-temurin:21"}, 25),
        (env("JAVA_OPTS", "-Dfile.encoding=UTF-8"), 25),
        ({"command": ["java", "-Xmx1g"]}, None),
        ({"image": "javascript-runner:1"}, None),
        (env("DOTNET_GCHeapHardLimitPercent", "46"), 75),
        ({"command": ["dotnet", "app.dll"]}, 75),
        (env("GOMEMLIMIT", valueFrom=FROM_LIMIT), 100),
        (env("GOMEMLIMIT", "1GiB"), None),
        ({"args": ["-jar", "/app.jar"]}, 25),
        (env("ES_JAVA_OPTS", "-Dlog4j2.formatMsgNoLookups=true"), 25),
        (env("GOMEMLIMIT", valueFrom={"configMapKeyRef": {"name": "go", "key": "limit"}}), 100),
        (env("SPRING_PROFILES_ACTIVE", "prod"), 100),
        ({"args": ["-Xmx$(HEAP)"]}, 100),
        ({"args": ["--maxmemory", "$(MAX)"]}, 100),
        ({"args": ["--maxmemory-policy", "noeviction"]}, None),
        ({"args": ["--max-old-space-size-percentage=75"]}, 100),
        ({"image": "docker.elastic.co/elasticsearch/elasticsearch:8"}, 100),
        ({"image": "kafka-exporter:1"} | env("BROKERS", "tcp://kafka:9092"), None),
    ],
)
def test_a_heap_that_is_a_share_of_the_limit(written, percent):
    share = heap_share(msgspec.convert(written, Container))
    assert (share and share.percent) == percent


@pytest.mark.parametrize(
    ("args", "mebibytes"),
    [
        (["--maxmemory", "6gb", "--maxmemory-policy", "allkeys-lru"], 6144),
        (["valkey-server --maxmemory 100MB"], 100),
        (["--maxmemory", 1 << 30], 1024),
        (["--maxmemory-samples", "5"], None),
    ],
)
def test_maxmemory_is_a_declared_heap(args, mebibytes):
    heap = declared_heap(Container(args=args))
    assert (heap and heap.size // MI) == mebibytes
