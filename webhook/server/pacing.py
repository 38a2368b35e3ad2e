"""Reads a burst of sizeable reviews a few at a time, so that it cannot use up a replica's memory.

TLS and HTTP keep several copies of every byte that is read, and the event loop reads from every
connection before it responds on any. So each sizeable request reserves its size. While too much is
reserved, other connections are not read, and TCP makes their clients wait.
"""

import asyncio
import ctypes
import platform
from collections.abc import Collection
from time import monotonic
from typing import NamedTuple, Protocol

MAX_RESERVED_BYTES = 4 << 20
RESERVATION_SECONDS = 0.5
"""After this long a request stops making others wait, because its client may have stalled."""
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


class Pausable(Protocol):
    def set_paused(self, paused: bool) -> None: ...


class _Reservation(NamedTuple):
    size: int
    expiry: asyncio.TimerHandle


class Pacer:
    def __init__(self, connections: Collection[Pausable]) -> None:
        self.is_pausing = False
        self.resumed_at = 0.0
        self._connections = connections
        self._reservations: dict[Pausable, _Reservation] = {}
        self._reserved_bytes = 0
        self._paused: set[Pausable] = set()

    def reserve(self, connection: Pausable, size: int) -> None:
        if connection in self._reservations:
            return
        loop = asyncio.get_running_loop()
        expiry = loop.call_later(RESERVATION_SECONDS, self.release, connection)
        self._reservations[connection] = _Reservation(size, expiry)
        self._reserved_bytes += size
        if connection in self._paused:
            self._paused.remove(connection)
            connection.set_paused(False)
        if self._reserved_bytes > MAX_RESERVED_BYTES:
            self._pause_others()

    def release(self, connection: Pausable) -> None:
        if reservation := self._reservations.pop(connection, None):
            reservation.expiry.cancel()
            self._reserved_bytes -= reservation.size
            if self.is_pausing and self._reserved_bytes <= MAX_RESERVED_BYTES // 2:
                self._resume_all()

    def _pause_others(self) -> None:
        self.is_pausing = True
        for connection in set(self._connections).difference(self._reservations, self._paused):
            self._paused.add(connection)
            connection.set_paused(True)

    def _resume_all(self) -> None:
        self.is_pausing, self.resumed_at = False, monotonic()
        while self._paused:
            self._paused.pop().set_paused(False)
        if _GLIBC:
            # Give back the buffers just freed: the waiting connections have their own already.
            _GLIBC.malloc_trim(0)
