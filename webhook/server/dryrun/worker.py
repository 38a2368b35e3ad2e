"""The process that evaluates dry runs, at the lowest priority and under a cap on memory.

It reads pickles from the server and writes lines of JSON, so the server never unpickles
anything from the process that parses untrusted input:

    server: the job, and the policy if it is new; then the body's bytes
    worker: the names of the namespaces that it needs
    server: those namespaces
    worker: the status and length of the response; then its bytes
"""

import os
import pickle
import signal
import sys
import traceback
from contextlib import suppress
from typing import Any

import msgspec

from webhook.errors import InputError, TooLargeError
from webhook.policy.load import PolicyError, default_policy, read_policy
from webhook.policy.policy import Policy
from webhook.server.dryrun.request import MAX_MEMORY_BYTES, OVER_LIMIT, Job
from webhook.server.dryrun.run import refuse, run


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server handles Ctrl-C.
    _limit_own_resources()
    policy = default_policy()
    with suppress(EOFError, BrokenPipeError):
        while True:
            job, length, document = pickle.load(sys.stdin.buffer)
            if document is not None:
                policy = read_policy(document, "the live policy")
            _respond(job, length, policy)


def _limit_own_resources() -> None:
    if sys.platform != "win32":
        os.nice(19)
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))


def _respond(job: Job, body_length: int, policy: Policy) -> None:
    # Rendered in advance, because after a MemoryError there may be no memory to do it.
    (status, response), failure = refuse(job, TooLargeError(OVER_LIMIT)), None
    try:
        status, response = run(job, sys.stdin.buffer.read(body_length), policy, _request_namespaces)
    except (MemoryError, SystemError):  # Python raises the second if it has no room for a call.
        pass
    except InputError as error:
        errors = error.problems if isinstance(error, PolicyError) else [error]
        status, response = refuse(job, *errors)
    except Exception:
        status, failure = 500, traceback.format_exc(limit=-20)[-8000:]
        _, response = refuse(job, InputError("Plimsoll failed on this input; its log says where"))
    _send({"status": status, "length": len(response), "failure": failure}, response)


def _request_namespaces(names: set[str]) -> Any:
    _send({"namespaces": names})
    return pickle.load(sys.stdin.buffer)


def _send(message: dict[str, Any], body: bytes = b"") -> None:
    sys.stdout.buffer.writelines([msgspec.json.encode(message), b"\n", body])
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
