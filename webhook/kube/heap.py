"""The heap that a container's command, arguments or environment declare: a size, or a share."""

import re
from collections import deque
from collections.abc import Iterator

from msgspec import Struct

from webhook.kube.decoding import value_at
from webhook.kube.pod import Container
from webhook.text import quoted

_JAVA = re.compile(r"(?:-Xmx|-XX:MaxHeapSize=)([0-9]{1,15})([kKmMgGtT]?)(?![\w.])")
_NODE = re.compile(r"--max[-_]old[-_]space[-_]size[= ]([0-9]{1,9})(?![\w.])()")
_GO = re.compile(r"\bGOMEMLIMIT=[\"']?([0-9]{1,15})(?:([KMGT])iB|B?)(?![\w.])")
_REDIS = re.compile(r"--maxmemory[= ]+[\"']?([0-9]{1,15})([kKmMgG]?)[bB]?(?![\w.])")
_FLAGS = ((_JAVA, ""), (_NODE, "m"), (_GO, ""), (_REDIS, ""))
"""Each with the unit of a plain number."""
_MAX_AMOUNT_LENGTH = 32
_BYTES = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}

_JAVA_SHARE = re.compile(r"-XX:MaxRAM(Percentage|Fraction)=([0-9]{1,3})")
_JVM = re.compile(
    r"(?:^|[\s/])java(?:\s|$)|(?:JAVA|JVM|CATALINA)_\w{0,20}OPT|-XX:|-Xms|\.jar\b", re.M
)
_JVM_IMAGE = re.compile(r"jdk|\bjre|temurin|corretto|semeru|\bjava\b|tomcat|jetty|wildfly|jenkins/")
_DOTNET = re.compile(r"GCHeap\w*Percent|\bDOTNET_|\bASPNETCORE_|(?:^|[\s/])dotnet(?:[\s/]|$)", re.M)
# A flag whose amount is kept elsewhere, or a program that reserves memory that it may not use yet.
_UNSEEN_HEAP = re.compile(
    r"-Xmx|--max[-_]old[-_]space|--maxmemory(?![-\w])|GOMEMLIMIT|HEAP_?(?:OPTS|SIZE)|\bSPRING_"
    r"|\.dll\b"
)
_HEAP_IMAGE = re.compile(
    r"\b(?:elasticsearch|opensearch|logstash|keycloak|kafka|zookeeper|cassandra|solr|neo4j|trino"
    r"|flink|spark)(?:[:@]|$)"
)


class HeapShare(Struct, frozen=True, gc=False):
    """A runtime that sizes itself from the memory limit, and fails with no OOM kill."""

    percent: int
    reason: str


class Heap(Struct, frozen=True, order=True, array_like=True, gc=False):
    size: int
    """In bytes."""
    flag: str
    """Such as `-Xmx2g`. It holds only the flag's name and amount, so it is safe to show."""


def declared_heap(container: Container) -> Heap | None:
    """The largest heap, if the container declares any. `valueFrom` is not followed."""
    if not (container.env or container.command or container.args):
        return None
    heaps: list[Heap] = []
    for each in container.env or ():
        if each.name == "GOMEMLIMIT":
            heaps += _heaps_in(f"GOMEMLIMIT={str(each.value)[:_MAX_AMOUNT_LENGTH]}")
        elif _may_hold_flag(each.value):
            heaps += _heaps_in(each.value)
    words = [*(container.command or ()), *(container.args or ())]
    for index, word in enumerate(words):
        if _may_hold_flag(word):
            heaps += _heaps_in(word)
            # Node, Redis and Valkey also take the amount from the next argument.
            if word.endswith(("size", "maxmemory")) and index + 1 < len(words):
                amount = str(words[index + 1])[:_MAX_AMOUNT_LENGTH]
                heaps += _heaps_in(f"{word[-_MAX_AMOUNT_LENGTH:]} {amount}")
    return max(heaps) if heaps else None


def heap_share(container: Container) -> HeapShare | None:
    """Only as far as the pod shows it: an image may start a JVM and give no sign of it."""
    variables = container.env or ()
    words = [*(container.command or ()), *(container.args or ())]
    text = "\n".join([*(f"{each.name}={each.value}" for each in variables), *map(str, words)])
    if not declared_heap(container):
        for kind, number in _JAVA_SHARE.findall(text)[-1:]:
            percent = int(number) if kind == "Percentage" else 100 // (int(number) or 1)
            return HeapShare(max(percent, 1), "its JVM's heap is a share of its limit")
        if _JVM.search(text) or _JVM_IMAGE.search(container.image or ""):
            return HeapShare(25, "a JVM with no heap flag takes a quarter of its limit")
    if _DOTNET.search(f"{text}\n{container.image}"):
        return HeapShare(75, "its .NET heap is a share of its limit")
    for each in variables:
        resource = value_at(each.value_from, ("resourceFieldRef", "resource"))
        if resource in ("limits.memory", "requests.memory") or "AUTOMEMLIMIT" in str(each.name):
            return HeapShare(100, f"{quoted(str(each.name))} follows its memory limit")
    is_unseen = _UNSEEN_HEAP.search(text) or _HEAP_IMAGE.search(container.image or "")
    if is_unseen and not declared_heap(container):
        return HeapShare(100, "it has a heap whose size the pod does not show")
    return None


def _may_hold_flag(text: object) -> bool:
    """Much sooner than the patterns, and without copying a text that may be megabytes long."""
    return type(text) is str and ("-X" in text or "--max" in text or "GOMEM" in text)


def _heaps_in(text: str) -> Iterator[Heap]:
    for pattern, plain_unit in _FLAGS:
        # Where one text repeats a flag, the last counts.
        for found in deque(pattern.finditer(text), maxlen=1):
            unit = (found[2] or plain_unit).lower()
            yield Heap(int(found[1]) * _BYTES[unit], re.sub("[\"']", "", found[0]))
