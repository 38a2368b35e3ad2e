"""Reports faults between a replica and its cluster, each with a log line and a metric."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import Counter, Gauge

from webhook.cluster.client import ApiError
from webhook.errors import PlimsollError

log = logging.getLogger("plimsoll.cluster")

_LABELS = ("part", "cause")
_ACTIVE_FAULTS = Gauge("plimsoll_fault", "1 while a fault lasts.", _LABELS)
_FAULTS = Counter("plimsoll_faults", "Faults that have begun.", _LABELS)
_REPAIRS = Counter("plimsoll_repairs", "Damage that this replica has repaired.", _LABELS)

_CAUSES = {0: "unreachable", 401: "unauthorized", 403: "forbidden", 410: "expired"}


class Fault(PlimsollError):
    """Something that a replica cannot repair, with one word for its cause."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class ComponentHealth:
    """The health of one watch or reconciler. A fault is logged once, however long it lasts."""

    def __init__(self, name: str, repairs: tuple[str, ...] = ()) -> None:
        self.name = name
        self.cause: str | None = None
        # Prometheus sees no increase in a counter that first appears at 1.
        for cause in repairs:
            _REPAIRS.labels(name, cause)

    @property
    def failing(self) -> bool:
        return self.cause is not None

    @contextmanager
    def report_errors(self) -> Iterator[None]:
        """Report a failure of the block instead of raising it: the caller will try again."""
        try:
            yield
        except Fault as fault:
            self._report(fault.cause, fault)
        except ApiError as error:
            # A conflict means that another replica wrote first. The watch will deliver its change.
            if error.status != 409:
                cause = "silent" if error.timed_out else _CAUSES.get(error.status, "refused")
                self._report(cause, error)
        except Exception as error:  # If the thread died, its component would stay stale.
            self._report("internal", error)
        else:
            self.recover()

    def recover(self) -> None:
        if self.cause is not None:
            _ACTIVE_FAULTS.labels(self.name, self.cause).set(0)
            log.info("recovered", extra={"part": self.name, "cause": self.cause})
            self.cause = None

    def repaired(self, cause: str, message: str) -> None:
        _REPAIRS.labels(self.name, cause).inc()
        log.warning(message, extra={"part": self.name, "cause": cause})

    def _report(self, cause: str, error: Exception) -> None:
        if cause == self.cause:
            return
        if self.cause is not None:
            _ACTIVE_FAULTS.labels(self.name, self.cause).set(0)
        self.cause = cause
        _ACTIVE_FAULTS.labels(self.name, cause).set(1)
        _FAULTS.labels(self.name, cause).inc()
        log.warning(
            str(error),
            extra={"part": self.name, "cause": cause},
            exc_info=error if cause == "internal" else None,
        )
