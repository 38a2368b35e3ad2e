"""Runs kustomize, kubectl and helm."""

import os
import subprocess
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from webhook.errors import InputError, TooLargeError
from webhook.manifests.parser import MAX_BYTES

MAX_SECONDS = 60
MAX_MESSAGE_LENGTH = 1500

Item = TypeVar("Item")
Result = TypeVar("Result")


def run(command: Sequence[str], stdin: bytes = b"", **variables: str) -> bytes:
    """Its standard output. If it fails, raises InputError with the message that it printed."""
    program = command[0]
    # Git would otherwise wait for a password to a remote base.
    environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0", **variables}
    try:
        done = subprocess.run(
            command, input=stdin, capture_output=True, timeout=MAX_SECONDS, env=environment
        )
    except subprocess.TimeoutExpired as error:
        raise InputError(f"{program} did not finish in {MAX_SECONDS} seconds") from error
    except OSError as error:
        raise InputError(f"{program} cannot be run: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{program} cannot be run: an argument holds a NUL character") from error
    if done.returncode:
        raise InputError(f"{program} failed: {_message(done.stderr) or f'exit {done.returncode}'}")
    if len(done.stdout) > MAX_BYTES:
        raise TooLargeError(f"{program} printed more than the limit of {MAX_BYTES >> 20} MiB")
    return done.stdout


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterable[Result]:
    """In the order of the items, each as soon as it is ready."""
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)


def _message(stderr: bytes) -> str:
    """On one line, and without the warnings that both programs print before an error."""
    text = stderr.decode(errors="replace")
    text = f"\n{text}".partition("\nError: ")[2] or text
    words = " ".join(text.partition("\nUse --debug flag")[0].split())
    half = MAX_MESSAGE_LENGTH // 2
    return words if len(words) <= MAX_MESSAGE_LENGTH else f"{words[:half]} ... {words[-half:]}"
