"""Responds to an ordinary review straight from uvicorn's HTTP parser, which halves its cost.

That saves a task, an ASGI exchange and a TLS record. A request that is chunked, large or has to
wait is passed on to uvicorn, as if it had only just arrived.

Reading, deciding and writing run in separate iterations of the event loop. Under load, each step
then runs for all waiting connections in a row and stays in the CPU's cache, which saves a third.
"""

from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import cast

from webhook.engine.context import Webhook
from webhook.server.body import LARGE_BODY_BYTES
from webhook.server.connections import BoundedConnection, BoundedServer
from webhook.server.webhooks import WEBHOOK_BY_PATH, Webhooks

_WEBHOOK_BY_PATH = {path.encode(): webhook for path, webhook in WEBHOOK_BY_PATH.items()}
_RESPONSE = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"


class ReviewConnection(BoundedConnection):
    def __init__(self, server: BoundedServer) -> None:
        super().__init__(server)
        self._respond_now = cast(Webhooks, server.config.app).respond_now
        self._webhook: Webhook | None = None
        """Set while a request is handled here instead of by uvicorn."""
        self._body = b""
        self._next_step: Callable[[], None] | None = None

    def on_message_begin(self) -> None:
        self._finish_steps()
        self.url, self.headers, self.expect_100_continue = b"", [], False

    def on_headers_complete(self) -> None:
        self.has_headers = True
        self._webhook = _WEBHOOK_BY_PATH.get(self.url.partition(b"?")[0])
        length = dict(self.headers).get(b"content-length")
        if (
            self._webhook is None
            or length is None
            or int(length) > LARGE_BODY_BYTES
            or self.expect_100_continue
            or self.parser.get_method() != b"POST"
            or self.parser.get_http_version() != "1.1"
            or not self.parser.should_keep_alive()
            or not (self.cycle is None or self.cycle.response_complete)
        ):
            self._pass_to_uvicorn()

    def on_body(self, body: bytes) -> None:
        if self._webhook is None:
            super().on_body(body)
        else:
            self._body += body

    def on_message_complete(self) -> None:
        if self._webhook is None:
            super().on_message_complete()
        else:
            self.request_received()
            self._schedule(self._decide)

    def shutdown(self) -> None:
        self._finish_steps()
        super().shutdown()

    def _decide(self) -> None:
        body, self._body = self._body, b""
        # Closing a connection, and waiting for a client that does not read, are left to uvicorn.
        stays_open = monotonic() < self.deadline and not self.flow.write_paused
        if self._webhook and stays_open and (response := self._respond_now(self._webhook, body)):
            self._schedule(partial(self.transport.write, _RESPONSE % (len(response), response)))
        else:
            self._pass_to_uvicorn()
            super().on_body(body)
            super().on_message_complete()

    def _pass_to_uvicorn(self) -> None:
        self._webhook = None
        url, headers, expects = self.url, self.headers, self.expect_100_continue
        super().on_message_begin()
        self.url, self.expect_100_continue = url, expects
        self.headers += headers
        super().on_headers_complete()

    def _schedule(self, step: Callable[[], None]) -> None:
        self._next_step = step
        self.loop.call_soon(self._run_step)

    def _run_step(self) -> None:
        step, self._next_step = self._next_step, None
        if step is not None and not self.transport.is_closing():
            step()

    def _finish_steps(self) -> None:
        while self._next_step is not None:
            self._run_step()
