"""The heap size that a container's command, arguments or environment declare."""

import re
from collections import deque
from collections.abc import Iterator

from msgspec import Struct

from webhook.kube.pod import Container

_JAVA = re.compile(r"(?:-Xmx|-XX:MaxHeapSize=)([0-9]{1,15})([kKmMgGtT]?)(?![\w.])")
_NODE = re.compile(r"--max[-_]old[-_]space[-_]size[= ]([0-9]{1,9})(?![\w.])()")
_GO = re.compile(r"\bGOMEMLIMIT=[\"']?([0-9]{1,15})(?:([KMGT])iB|B?)(?![\w.])")
_FLAGS = ((_JAVA, ""), (_NODE, "m"), (_GO, ""))
"""Each with the unit of a plain number."""
_MAX_AMOUNT_LENGTH = 32
_BYTES = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


class Heap(Struct, frozen=True, order=True, array_like=True, gc=False):
    size: int
    """In bytes."""
    flag: str
    """Such as `-Xmx2g`. It holds only the flag's name and amount, so it is safe to show."""


def declared_heap(container: Container) -> Heap | None:
    """The largest heap, if the container declares any. `valueFrom` is not followed."""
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
            # Node also takes its amount from the next argument.
            if word.endswith("size") and index + 1 < len(words):
                amount = str(words[index + 1])[:_MAX_AMOUNT_LENGTH]
                heaps += _heaps_in(f"{word[-_MAX_AMOUNT_LENGTH:]} {amount}")
    return max(heaps) if heaps else None


def _may_hold_flag(text: object) -> bool:
    """Much sooner than the patterns, and without copying a text that may be megabytes long."""
    return type(text) is str and ("-X" in text or "--max" in text or "GOMEM" in text)


def _heaps_in(text: str) -> Iterator[Heap]:
    for pattern, plain_unit in _FLAGS:
        # Where one text repeats a flag, the last counts.
        for found in deque(pattern.finditer(text), maxlen=1):
            unit = (found[2] or plain_unit).lower()
            yield Heap(int(found[1]) * _BYTES[unit], re.sub("[\"']", "", found[0]))
