"""`POST /mutate` and `POST /validate`.

This is plain ASGI, because FastAPI's routing would cost more than the review itself. Most reviews
skip even ASGI: see `shortcut`. Both ways in end in `Webhooks._handle`.
"""

import asyncio
import logging
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from time import perf_counter

from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from webhook.admission.operations import PodReview, route
from webhook.admission.response import ALLOWED, AdmissionResponse
from webhook.admission.review import AdmissionRequest, read_review
from webhook.engine.cache import DecisionCache
from webhook.engine.clock import today
from webhook.engine.context import Webhook
from webhook.errors import ClusterError, InputError, PlimsollError
from webhook.kube.namespace import MODE_LABEL, Namespace
from webhook.kube.workloads import POD
from webhook.server import logs, metrics
from webhook.server.body import BodyReader, RequestRejectedError
from webhook.server.provider import Provider

WEBHOOK_BY_PATH: dict[str, Webhook] = {"/mutate": "mutate", "/validate": "validate"}
_ERROR_HEADERS = {405: {"allow": "POST"}, 408: {"connection": "close"}}
_QUICK_BYTES = 1 << 20
_MAKE_ROOM_ABOVE_BYTES = 4 << 20
"""Deciding can take 14 times a review's size, which a replica has only without a dry run."""
_ASCII_ONLY_ABOVE_BYTES = 20 << 20
"""The largest pod that an API server takes makes a review of 17 MB."""
_TO_ASCII = bytes(range(128)).ljust(256, b"?")
_ESCAPE_PAST_ASCII = re.compile(rb"\\u(?!00[0-7])(?=[0-9a-fA-F]{4})")
log = logging.getLogger(__name__)


class _UncachedNamespaceError(PlimsollError):
    def __init__(self, review: PodReview) -> None:
        self.review = review


class Webhooks:
    def __init__(
        self,
        provider: Provider,
        max_bytes: int,
        make_room: Callable[[], AbstractAsyncContextManager[None]] = nullcontext,
    ) -> None:
        self._provider = provider
        self._make_room = make_room
        too_large = f"a review may be at most {max_bytes >> 20} MiB"
        self._bodies = BodyReader(max_bytes, too_large, _QUICK_BYTES)
        self._cache = DecisionCache[AdmissionResponse]()
        self._executor = ThreadPoolExecutor(1)
        """For reviews that may be slow, so that they do not block the event loop."""

    def respond_now(self, webhook: Webhook, body: bytes) -> bytes | None:
        """None if the review must go through ASGI: it is slow, must wait, or gets an HTTP error."""
        started = perf_counter()
        try:
            request = read_review(body)
            is_slow = request.kind.kind == "ConfigMap"
            return None if is_slow else self._handle(webhook, request, started)
        except PlimsollError:
            return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            webhook = WEBHOOK_BY_PATH.get(scope["path"])
            if webhook is None:
                raise RequestRejectedError(404, "no-route", "the routes are /mutate and /validate")
            if scope["method"] != "POST":
                raise RequestRejectedError(405, "no-route", "POST an AdmissionReview")
            started = perf_counter()
            async with (
                self._bodies.read(scope, receive) as body,
                self._make_room() if len(body) > _MAKE_ROOM_ABOVE_BYTES else nullcontext(),
            ):
                content = await self._respond_in_thread(webhook, body, started)
            response = Response(content, media_type="application/json")
        except RequestRejectedError as error:
            metrics.REJECTED.labels(error.cause).inc()
            headers = _ERROR_HEADERS.get(error.status, error.headers)
            response = PlainTextResponse(f"{error}\n", error.status, headers)
        await response(scope, receive, send)

    async def _respond_in_thread(self, webhook: Webhook, body: bytearray, started: float) -> bytes:
        loop = asyncio.get_running_loop()
        if len(body) > _ASCII_ONLY_ABOVE_BYTES:
            await loop.run_in_executor(self._executor, _replace_non_ascii, body)
        try:
            handle = partial(self._handle, webhook, read_review(body), started)
            return await loop.run_in_executor(self._executor, handle)
        except InputError as error:
            raise RequestRejectedError(400, "not-a-review", str(error)[:1000]) from error
        except ClusterError as error:
            raise RequestRejectedError(503, "not-ready", str(error)) from error
        except _UncachedNamespaceError as error:
            namespace = await self._fetch_namespace(error.review)
            return await loop.run_in_executor(self._executor, handle, namespace)

    def _handle(
        self,
        webhook: Webhook,
        request: AdmissionRequest,
        started: float,
        fetched: Namespace | None = None,
    ) -> bytes:
        """Respond to a review, count it and log it."""
        response, review = route(request, webhook, self._provider.policy), None
        if isinstance(response, PodReview):
            review = response
            namespace = fetched or self._provider.namespace(request.namespace or "default")
            if namespace is None:
                raise _UncachedNamespaceError(review)
            response = self._respond_to_pod(review, namespace)
        metrics.record(webhook, response, bool(request.dry_run), perf_counter() - started)
        # Our own canary is a dry run of an invalid policy. It is not worth a log line.
        if response.summary and (review or not request.dry_run):
            _log(request, review, response)
        return response.body(request.uid)

    def _respond_to_pod(self, review: PodReview, namespace: Namespace) -> AdmissionResponse:
        try:
            return review.respond(namespace, today(), self._cache)
        except Exception:
            # An HTTP error would let the pod through wherever the webhook fails open.
            log.exception("a review could not be evaluated")
            cause = "Plimsoll failed on this object; its log says where"
            return review.respond_to_error(cause, namespace)

    async def _fetch_namespace(self, review: PodReview) -> Namespace:
        name = review.request.namespace or "default"
        try:
            return await self._provider.fetch_namespace(name)
        except ClusterError as error:
            # A pod that is allowed unchanged even where the policy is enforced is allowed anywhere.
            enforced = Namespace.named(name, {MODE_LABEL: "enforce"})
            if (
                review.kind == POD
                and not review.policy.reads_namespace_labels
                and self._respond_to_pod(review, enforced) == ALLOWED
            ):
                return enforced
            raise RequestRejectedError(503, "unknown-namespace", str(error)) from error


def _replace_non_ascii(body: bytearray) -> None:
    """One emoji makes Python hold a whole string at four bytes a character, and copy it to do so.

    Names, labels and quantities are ASCII, so only free text is affected.
    """
    if not body.isascii():
        body[:] = body.translate(_TO_ASCII)
    for escape in _ESCAPE_PAST_ASCII.finditer(body):
        body[escape.start() + 1] = ord("t")  # Now a tab and four digits.


def _log(request: AdmissionRequest, review: PodReview | None, response: AdmissionResponse) -> None:
    pod = review.pod if review and review.kind == POD else None
    fields = {
        "uid": request.uid,
        "operation": request.operation[:16],
        "kind": request.kind.kind,
        "namespace": (request.namespace or "")[:63],
        "name": (request.name or (pod.name if pod else ""))[:253],
        "user": request.username[:253],
        "dry_run": bool(request.dry_run),
        "rules": [rule for rule, _ in response.rules],
        "detail": response.summary,
    }
    logs.write("info", response.outcome, fields)
