"""`POST /dry-run`. Plain ASGI, so that a request keeps its turn until its answer has been sent."""

from contextlib import AsyncExitStack

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from webhook.errors import ClusterError, InputError
from webhook.server.dryrun.evaluator import Evaluator
from webhook.server.dryrun.job import MOST_BYTES, Job
from webhook.server.intake import Intake, TurnedAwayError

_CAUSES = {
    "too-many-large": "too many large dry runs are waiting; try again",
    "too-slow": "the body did not arrive, or get its turn, in time; try again",
    "too-large": f"a dry run takes at most {MOST_BYTES >> 20} MiB; `plimsoll check` takes more",
}


class DryRun:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._intake = Intake(MOST_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        job = _job(Request(scope))
        started = False
        try:
            async with AsyncExitStack() as turn:
                body = await turn.enter_async_context(self._intake.body(scope, receive))
                answer = await turn.enter_async_context(self._evaluator.answer(job, body))
                started = True
                await _start(send, job, answer.status, answer.length)
                async for piece in answer.pieces():
                    await send({"type": "http.response.body", "body": piece, "more_body": True})
                await send({"type": "http.response.body"})
        except ClusterError as error:
            await _refuse(send, job, TurnedAwayError(503, "not-ready", str(error)))
        except TurnedAwayError as error:
            if not started:
                await _refuse(send, job, error)


def _job(request: Request) -> Job:
    query, accepted = request.query_params, request.headers.get("accept", "")
    return Job(
        namespace=query.get("namespace") or "default",
        strict=query.get("strict", "false").lower() not in ("false", "0"),
        as_text="text/plain" in accepted and "application/json" not in accepted,
    )


async def _refuse(send: Send, job: Job, error: TurnedAwayError) -> None:
    body = job.refusal(InputError(_CAUSES.get(error.cause, str(error))))
    # Closing on a body that is still arriving would end the user's `kubectl port-forward`.
    headers = [header for header in error.headers if header[0] != b"connection"]
    await _start(send, job, error.status, len(body), *headers)
    await send({"type": "http.response.body", "body": body})


async def _start(
    send: Send, job: Job, status: int, length: int, *more: tuple[bytes, bytes]
) -> None:
    headers = [
        (b"content-type", b"text/plain; charset=utf-8" if job.as_text else b"application/json"),
        (b"content-length", b"%d" % length),
        (b"x-content-type-options", b"nosniff"),
        (b"cache-control", b"no-store"),
        *more,
    ]
    await send({"type": "http.response.start", "status": status, "headers": headers})
