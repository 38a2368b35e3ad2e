"""`POST /mutate` and `POST /validate`.

This is plain ASGI: FastAPI's routing and middleware cost more than all the rest of a review.
"""

import asyncio
import logging
from time import perf_counter

from starlette.types import Message, Receive, Scope, Send

from webhook.admission.operations import Hook, Question, route
from webhook.admission.reply import ALLOWED, Reply
from webhook.admission.review import Request, display_name, read_review
from webhook.engine.clock import today
from webhook.errors import ClusterError, InputError
from webhook.kube.namespace import MODE_LABEL, Namespace
from webhook.kube.workloads import POD
from webhook.server import logs, metrics
from webhook.server.intake import Intake, TurnedAwayError
from webhook.server.source import Source

_HOOKS: dict[str, Hook] = {"/mutate": "mutate", "/validate": "validate"}
_JSON = (b"content-type", b"application/json")
_TEXT = (b"content-type", b"text/plain; charset=utf-8")
log = logging.getLogger(__name__)


class Webhooks:
    def __init__(self, source: Source, max_body: int) -> None:
        self._source = source
        self._intake = Intake(max_body)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status, headers = 200, [_JSON]
        try:
            hook = _HOOKS.get(scope["path"])
            if hook is None:
                raise TurnedAwayError(404, "no-route", "the routes here are /mutate and /validate")
            if scope["method"] != "POST":
                raise TurnedAwayError(405, "no-route", "POST an AdmissionReview")
            started = perf_counter()
            first: Message = await receive()
            if first.get("more_body"):
                async with self._intake.rest_of(first["body"], scope, receive) as whole:
                    body = await self._review(
                        whole, hook, started, heavy=self._intake.is_large(whole)
                    )
            else:
                body = await self._review(first.get("body", b""), hook, started, heavy=False)
        except TurnedAwayError as error:
            metrics.TURNED_AWAY.labels(error.cause).inc()
            status, headers, body = error.status, [_TEXT, *error.headers], f"{error}\n".encode()
        headers.append((b"content-length", b"%d" % len(body)))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _review(
        self, body: bytes | bytearray, hook: Hook, started: float, *, heavy: bool
    ) -> bytes:
        """Heavy work goes to a thread, where ordinary reviews can interrupt it."""
        try:
            request = read_review(body)
            policy = self._source.policy
        except InputError as error:
            raise TurnedAwayError(400, "not-a-review", str(error)) from error
        except ClusterError as error:
            raise TurnedAwayError(503, "not-ready", str(error)) from error

        if request.kind.kind == "ConfigMap":
            routed = await asyncio.to_thread(route, request, hook, policy)
        else:
            routed = route(request, hook, policy)
        if isinstance(routed, Reply):
            reply, question = routed, None
        else:
            name, question = request.namespace or "default", routed
            namespace = self._source.namespace(name) or await self._look_up(name, question)
            if heavy:
                reply = await asyncio.to_thread(_answer, question, namespace)
            else:
                reply = _answer(question, namespace)

        metrics.record(hook, reply, bool(request.dry_run), perf_counter() - started)
        # The canary that proves that we are reached is an invalid policy in a dry run.
        if reply.summary and (question or not request.dry_run):
            _log(request, question, reply)
        return reply.body(request.uid)

    async def _look_up(self, name: str, question: Question) -> Namespace:
        try:
            return await self._source.look_up(name)
        except ClusterError as error:
            # A pod that the strictest namespace would take as it is needs no more to be known.
            strictest = Namespace.named(name, {MODE_LABEL: "enforce"})
            if (
                question.workload is POD
                and not question.policy.reads_namespace_labels
                and _answer(question, strictest) == ALLOWED
            ):
                return strictest
            raise TurnedAwayError(503, "unknown-namespace", str(error)) from error


def _answer(question: Question, namespace: Namespace) -> Reply:
    try:
        return question.answer(namespace, today())
    except Exception:
        # An HTTP error would let the pod through wherever the webhook fails open.
        log.exception("a review could not be judged")
        return question.unjudged("Plimsoll failed on this object; its log says where", namespace)


def _log(request: Request, question: Question | None, reply: Reply) -> None:
    pod = question.pod if question and question.workload is POD else None
    fields = {
        "uid": request.uid,
        "operation": request.operation[:16],
        "kind": request.kind.kind,
        "namespace": (request.namespace or "")[:63],
        "name": display_name(request, pod.metadata if pod else None)[:253],
        "user": request.username[:253],
        "dry_run": bool(request.dry_run),
        "rules": [rule for rule, _ in reply.rules],
        "detail": reply.summary,
    }
    logs.write("info", reply.outcome, fields)
