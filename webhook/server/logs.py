"""JSON lines on standard error. A thread writes them, so a stalled reader cannot stall a review."""

import atexit
import logging
import sys
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from threading import Thread
from time import sleep
from traceback import extract_tb
from typing import Any

import msgspec

from webhook.server import metrics

_MAX_QUEUED_LINES = 4096
_RECORD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "color_message"}
_encode = msgspec.json.Encoder(enc_hook=str).encode
_queue: deque[bytes] = deque()


def write(level: str, message: str, fields: dict[str, Any]) -> None:
    """Reviews call this directly, because `logging` would cost more than the review itself."""
    if len(_queue) >= _MAX_QUEUED_LINES:
        metrics.LOG_LINES_DROPPED.inc()
        return
    line = {"time": datetime.now(UTC), "level": level, "message": message, **fields}
    _queue.append(_encode(line))


def start() -> None:
    logging.basicConfig(level=logging.INFO, handlers=[_Handler()], force=True)
    logging.captureWarnings(True)
    logging.getLogger("uvicorn").setLevel(logging.WARNING)
    Thread(target=_flush_forever, daemon=True).start()
    atexit.register(flush)


def flush() -> None:
    lines = []
    with suppress(IndexError):
        for _ in range(len(_queue)):
            lines.append(_queue.popleft())
    if lines:
        with suppress(OSError, ValueError):
            sys.stderr.buffer.write(b"\n".join(lines) + b"\n")
            sys.stderr.buffer.flush()


def _flush_forever() -> None:
    while True:
        sleep(0.05)
        flush()


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        fields = {key: value for key, value in vars(record).items() if key not in _RECORD_FIELDS}
        if record.exc_info and record.exc_info[0]:
            # The exception's text is left out, because it could quote an object's secrets.
            frames = extract_tb(record.exc_info[2])[-6:]
            fields["exception"] = record.exc_info[0].__name__
            fields["at"] = [f"{frame.filename}:{frame.lineno}" for frame in frames]
        write(record.levelname.lower(), record.getMessage(), fields)
