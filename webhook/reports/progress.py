"""A progress bar on standard error, for runs that turn out to be long."""

import sys
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import rich.progress

_QUIET_SECONDS = 0.5
_FRAME_SECONDS = 0.1


class Progress:
    """`with Progress("Reading", total) as bar: bar.advance()`. A total of None is not yet known.

    It shows only on a terminal and after half a second, so a short run never waits for rich.
    """

    def __init__(self, label: str, total: int | None = None) -> None:
        self.label = label
        self.total = total
        self._done = 0
        self._due = time.monotonic() + _QUIET_SECONDS if sys.stderr.isatty() else float("inf")
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, steps: int = 1) -> None:
        self._done += steps
        if time.monotonic() < self._due:
            return
        bar = self._bar = self._bar or _start()
        bar.update(bar.task_ids[0], description=self.label, completed=self._done, total=self.total)
        bar.refresh()
        self._due = time.monotonic() + _FRAME_SECONDS


def _start() -> "rich.progress.Progress":
    from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("", total=None)
    bar.start()
    return bar
