"""The heap size that a container's command, arguments or environment declare."""

import re

import msgspec
from msgspec import Struct

from webhook.kube.pod import Container

_JAVA = re.compile(r"(?:-Xmx|-XX:MaxHeapSize=)([0-9]{1,15})([kKmMgGtT]?)(?![\w.])")
_NODE = re.compile(r"--max[-_]old[-_]space[-_]size[= ]([0-9]{1,9})(?![\w.])()")
_GO = re.compile(r"\bGOMEMLIMIT=[\"']?([0-9]{1,15})(?:([KMGT])iB|B?)(?![\w.])")
_FLAGS = ((_JAVA, ""), (_NODE, "m"), (_GO, ""))
"""Each with the unit of a plain number."""
_BYTES = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_encode = msgspec.json.Encoder().encode


class Heap(Struct, frozen=True, order=True, array_like=True, gc=False):
    size: int
    """In bytes."""
    flag: str
    """Such as `-Xmx2g`. It holds only the flag's name and amount, so it is safe to show."""


def declared_heap(container: Container) -> Heap | None:
    """The largest heap, if the container declares any. `valueFrom` is not followed."""
    # Most containers declare none, and one search of all their text says so soonest.
    text = _encode((container.command, container.args, container.env)).decode()
    if "-X" not in text and "--max" not in text and "GOMEM" not in text:
        return None
    texts = [f"{each.name}={each.value}" for each in container.env or ()]
    texts.append(" ".join(map(str, [*(container.command or ()), *(container.args or ())])))
    heaps = []
    for text in texts:
        for pattern, plain_unit in _FLAGS:
            # Where one text repeats a flag, the last counts.
            for found in list(pattern.finditer(text))[-1:]:
                unit = (found[2] or plain_unit).lower()
                heaps.append(Heap(int(found[1]) * _BYTES[unit], re.sub("[\"']", "", found[0])))
    return max(heaps, default=None)
