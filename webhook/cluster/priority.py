"""Lets urgent work go before the reading of kubelets.

Threads take turns at the GIL, so beside dozens of readers a twentieth of a second takes several.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

_MAX_SECONDS = 3
_SHARE = 0.2
"""The readers wait for at most so long at a stretch, and for this share of the time in all."""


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
        try:
            yield
        finally:
            self._is_done.set()
            self._repaid_at += (min(time.monotonic(), self._until) - started) / _SHARE

    def give_way(self) -> None:
        self._is_done.wait(self._until - time.monotonic())


PRIORITY = Priority()
"""There is one, as there is one GIL."""
