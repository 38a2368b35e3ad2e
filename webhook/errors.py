"""Failures that a user can act on. Each prints as a plain message, never as a traceback.

PlimsollError
├── InputError      a manifest, policy, review or argument cannot be read
│   └── TooLargeError
└── ClusterError    the API server is away or refuses us
"""


class PlimsollError(Exception):
    """The work could not be done, for a reason that the message names."""


class InputError(PlimsollError):
    """Input that cannot be read, with its place where that is known."""

    def __init__(self, cause: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(cause, file, line)
        self.cause = cause
        self.file = file
        self.line = line

    def __str__(self) -> str:
        if self.file is None:
            return self.cause if self.line is None else f"line {self.line}: {self.cause}"
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.cause}"


class TooLargeError(InputError):
    """Input past a stated limit of size."""


class ClusterError(PlimsollError):
    """The API server could not be reached, or refused a request."""
