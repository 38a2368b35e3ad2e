"""Lets urgent work go before a pass.

Threads take turns at the GIL, so beside dozens of readers a twentieth of a second takes several.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

_MAX_SECONDS = 3
_SHARE = 0.2
"""The readers wait for at most so long at a stretch, and for this share of the time in all."""
_SWITCH_SECONDS = 0.00005
"""A thread demands the GIL only after so long with no release. zlib releases and retakes it for
each workload, so at Python's 5 ms a busy thread would keep it until it had done them all."""


class Priority:
    """One thread may be `urgent`, while any others `give_way`."""

    def __init__(self) -> None:
        self._is_done = Event()
        self._until = 0.0
        self._repaid_at = 0.0

    @contextmanager
    def urgent(self) -> Iterator[None]:
        started = time.monotonic()
        self._repaid_at = max(self._repaid_at, started)
        self._until = started + _MAX_SECONDS - (self._repaid_at - started) * _SHARE
        self._is_done.clear()
        usual = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            yield
        finally:
            sys.setswitchinterval(usual)
            self._is_done.set()
            self._repaid_at += (min(time.monotonic(), self._until) - started) / _SHARE

    def give_way(self) -> None:
        self._is_done.wait(self._until - time.monotonic())


PRIORITY = Priority()
"""There is one, as there is one GIL."""
