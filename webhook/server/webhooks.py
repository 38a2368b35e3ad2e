"""`POST /mutate` and `POST /validate`.

FastAPI's routing and middleware would cost more than all the rest of a review, so this is plain
ASGI, and `shortcut` spares ordinary reviews even that.
"""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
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
from webhook.server.intake import Intake, TurnedAwayError
from webhook.server.source import Source

HOOKS: dict[str, Webhook] = {"/mutate": "mutate", "/validate": "validate"}
_CACHE = DecisionCache[AdmissionResponse]()
log = logging.getLogger(__name__)


class Webhooks:
    def __init__(self, source: Source, max_body: int) -> None:
        self._source = source
        self._intake = Intake(max_body)
        self._aside = ThreadPoolExecutor(1)
        """For work that may be long, so that ordinary reviews can interrupt it."""

    def at_once(self, hook: Webhook, body: bytes) -> bytes | None:
        """The response to a small review, unless it has to wait or to be turned away."""
        started = perf_counter()
        try:
            request, policy = read_review(body), self._source.policy
        except PlimsollError:
            return None
        namespace = self._source.namespace(request.namespace or "default")
        if namespace is None or request.kind.kind == "ConfigMap":
            return None
        return _conclude(request, hook, route(request, hook, policy), namespace, started)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response: Response
        try:
            hook = HOOKS.get(scope["path"])
            if hook is None:
                raise TurnedAwayError(404, "no-route", "the routes here are /mutate and /validate")
            if scope["method"] != "POST":
                raise TurnedAwayError(405, "no-route", "POST an AdmissionReview")
            started = perf_counter()
            async with self._intake.body(scope, receive) as body:
                response = Response(
                    await self._review(hook, body, started), media_type="application/json"
                )
        except TurnedAwayError as error:
            metrics.TURNED_AWAY.labels(error.cause).inc()
            response = PlainTextResponse(f"{error}\n", error.status)
            response.raw_headers += error.headers
        await response(scope, receive, send)

    async def _review(self, hook: Webhook, body: bytearray, started: float) -> bytes:
        try:
            request, policy = read_review(body), self._source.policy
        except InputError as error:
            raise TurnedAwayError(400, "not-a-review", str(error)[:1000]) from error
        except ClusterError as error:
            raise TurnedAwayError(503, "not-ready", str(error)) from error
        aside = partial(asyncio.get_running_loop().run_in_executor, self._aside)
        routed = await aside(route, request, hook, policy)
        name = request.namespace or "default"
        namespace = self._source.namespace(name) or await self._look_up(name, routed)
        response: bytes = await aside(_conclude, request, hook, routed, namespace, started)
        return response

    async def _look_up(self, name: str, question: AdmissionResponse | PodReview) -> Namespace:
        strictest = Namespace.named(name, {MODE_LABEL: "enforce"})
        if isinstance(question, AdmissionResponse):
            return strictest
        try:
            return await self._source.look_up(name)
        except ClusterError as error:
            # A pod that the strictest namespace would take as it is needs no more to be known.
            if (
                question.kind == POD
                and not question.policy.reads_namespace_labels
                and _answer(question, strictest) == ALLOWED
            ):
                return strictest
            raise TurnedAwayError(503, "unknown-namespace", str(error)) from error


def _conclude(
    request: AdmissionRequest,
    hook: Webhook,
    routed: AdmissionResponse | PodReview,
    namespace: Namespace,
    started: float,
) -> bytes:
    question = routed if isinstance(routed, PodReview) else None
    reply = _answer(routed, namespace) if isinstance(routed, PodReview) else routed
    metrics.record(hook, reply, bool(request.dry_run), perf_counter() - started)
    # The canary that proves that we are reached is an invalid policy in a dry run.
    if reply.summary and (question or not request.dry_run):
        _log(request, question, reply)
    return reply.body(request.uid)


def _answer(question: PodReview, namespace: Namespace) -> AdmissionResponse:
    try:
        return question.respond(namespace, today(), _CACHE)
    except Exception:
        # An HTTP error would let the pod through wherever the webhook fails open.
        log.exception("a review could not be judged")
        return question.respond_to_error(
            "Plimsoll failed on this object; its log says where", namespace
        )


def _log(request: AdmissionRequest, question: PodReview | None, reply: AdmissionResponse) -> None:
    pod = question.pod if question and question.kind == POD else None
    fields = {
        "uid": request.uid,
        "operation": request.operation[:16],
        "kind": request.kind.kind,
        "namespace": (request.namespace or "")[:63],
        "name": (request.name or (pod.name if pod else ""))[:253],
        "user": request.username[:253],
        "dry_run": bool(request.dry_run),
        "rules": [rule for rule, _ in reply.rules],
        "detail": reply.summary,
    }
    logs.write("info", reply.outcome, fields)
