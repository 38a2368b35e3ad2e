"""The process that evaluates dry runs, at the lowest priority and under a cap on memory.

It reads pickles from the server and writes lines of JSON, so the server never unpickles
anything from the process that parses untrusted input:

    server: the job, and the policy if it is new; then the body's bytes
    worker: the names of the namespaces that it needs
    server: those namespaces
    worker: the status and length of the response; then its bytes
"""

import gc
import os
import pickle
import signal
import sys
import traceback
from contextlib import suppress
from typing import Any

import msgspec

from webhook.check.files import ManifestFiles
from webhook.check.inputs import Inputs
from webhook.check.report import check_workloads
from webhook.errors import InputError, TooLargeError
from webhook.manifests.objects import Object
from webhook.manifests.reader import STDIN
from webhook.policy.load import PolicyError, default_policy, parse_policy, read_policy
from webhook.policy.policy import Policy
from webhook.server.dryrun.job import MAX_MEMORY_BYTES, MAX_NAMESPACES, OVER_LIMIT, Job

_MAX_NAME_LENGTH = 63
_COLLECT_ABOVE_BYTES = 64 << 10


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server handles Ctrl-C.
    _limit_own_resources()
    policy = default_policy()
    with suppress(EOFError, BrokenPipeError):
        while True:
            job, length, document = pickle.load(sys.stdin.buffer)
            if document is not None:
                policy = read_policy(document, "the live policy")
            _respond(job, sys.stdin.buffer.read(length), policy)
            if length > _COLLECT_ABOVE_BYTES:
                gc.collect()  # The next job needs all of the memory again.


def _limit_own_resources() -> None:
    if sys.platform != "win32":
        os.nice(19)
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))


def _respond(job: Job, body: bytes, policy: Policy) -> None:
    # Rendered in advance, because after a MemoryError there may be no memory to do it.
    status, response, failure = 413, job.render_errors(TooLargeError(OVER_LIMIT)), None
    try:
        status, response = _evaluate(job, body, policy)
    except MemoryError:
        pass
    except Exception:
        status, failure = 500, traceback.format_exc(limit=-20)[-8000:]
        response = job.render_errors(
            InputError("Plimsoll failed on this input; its log says where")
        )
    _send({"status": status, "length": len(response), "failure": failure})
    sys.stdout.buffer.write(response)
    sys.stdout.buffer.flush()


def _evaluate(job: Job, body: bytes, policy: Policy) -> tuple[int, bytes]:
    try:
        inputs = _read(ManifestFiles.from_bytes(body), policy, job.namespace)
        report = check_workloads(inputs, _request_namespaces(inputs), strict=job.strict)
        errors, response = report.errors, job.render(report)
    except InputError as error:
        errors = list(error.problems) if isinstance(error, PolicyError) else [error]
        response = job.render_errors(*errors)
    if any(isinstance(error, TooLargeError) for error in errors):
        return 413, response
    return 400 if errors else 200, response


def _read(files: ManifestFiles, live: Policy, namespace: str) -> Inputs:
    inputs = files.load(live, namespace)
    if not inputs.policies:
        return inputs
    first, *others = inputs.policies
    if others:
        raise others[0].place.error((), "only one policy can be tried at a time")
    # Which objects hold a pod depends on the policy, so they are read again.
    del inputs
    return files.load(_read_candidate_policy(first), namespace)


def _read_candidate_policy(found: Object) -> Policy:
    if found.place.path:
        return read_policy(found.value, STDIN, found.place.line)
    # Parsed like a policy file, which may not repeat a key. Blank lines keep the line numbers.
    document = found.place.document
    return parse_policy(("\n" * (document.first_line - 1) + document.text).encode(), STDIN)


def _request_namespaces(inputs: Inputs) -> Any:
    names = {each.namespace for each in inputs.workloads if len(each.namespace) <= _MAX_NAME_LENGTH}
    if len(names) > MAX_NAMESPACES:
        raise TooLargeError(f"a dry run may name at most {MAX_NAMESPACES:,} namespaces")
    _send({"namespaces": names})
    return pickle.load(sys.stdin.buffer)


def _send(message: dict[str, Any]) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
