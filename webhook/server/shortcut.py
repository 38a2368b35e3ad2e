"""Answers an ordinary review straight from uvicorn's parser.

A task, an ASGI exchange and two TLS records cost as much as the review itself. Whatever is not
whole, small and ready to be answered is handed to uvicorn as if it had only just arrived.

Reading, deciding and writing are separate turns of the loop. Under load each then runs for every
waiting connection in a row, while its code is in the processor's cache, which saves a third.
"""

from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import cast

from webhook.engine.context import Webhook
from webhook.server.connections import Connection, Port
from webhook.server.intake import LARGE_BODY
from webhook.server.webhooks import HOOKS, Webhooks

_HOOKS = {path.encode(): hook for path, hook in HOOKS.items()}
_RESPONSE = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"


class ReviewConnection(Connection):
    def __init__(self, port: Port) -> None:
        super().__init__(port)
        self._at_once = cast(Webhooks, port.config.app).at_once
        self._hook: Webhook | None = None
        """Set while a request is being kept from uvicorn."""
        self._body = b""
        self._due: Callable[[], None] | None = None

    def on_message_begin(self) -> None:
        self._catch_up()
        self.url, self.headers, self.expect_100_continue = b"", [], False

    def on_headers_complete(self) -> None:
        self.has_headers = True
        self._hook = _HOOKS.get(self.url.partition(b"?")[0])
        length = dict(self.headers).get(b"content-length")
        if (
            self._hook is None
            or length is None
            or int(length) > LARGE_BODY
            or self.expect_100_continue
            or self.parser.get_method() != b"POST"
            or self.parser.get_http_version() != "1.1"
            or not self.parser.should_keep_alive()
            or not (self.cycle is None or self.cycle.response_complete)
        ):
            self._hand_over()

    def on_body(self, body: bytes) -> None:
        if self._hook is None:
            super().on_body(body)
        else:
            self._body += body

    def on_message_complete(self) -> None:
        if self._hook is None:
            super().on_message_complete()
        else:
            self.request_received()
            self._next_turn(self._decide)

    def shutdown(self) -> None:
        self._catch_up()
        super().shutdown()

    def _decide(self) -> None:
        body, self._body = self._body, b""
        # Closing a connection, and waiting for a client that does not read, are left to uvicorn.
        stays_open = monotonic() < self.deadline and not self.flow.write_paused
        if self._hook and stays_open and (answer := self._at_once(self._hook, body)):
            self._next_turn(partial(self.transport.write, _RESPONSE % (len(answer), answer)))
        else:
            self._hand_over()
            super().on_body(body)
            super().on_message_complete()

    def _hand_over(self) -> None:
        self._hook, url, headers, expects = None, self.url, self.headers, self.expect_100_continue
        super().on_message_begin()
        self.url, self.expect_100_continue = url, expects
        self.headers += headers
        super().on_headers_complete()

    def _next_turn(self, step: Callable[[], None]) -> None:
        self._due = step
        self.loop.call_soon(self._step)

    def _step(self) -> None:
        step, self._due = self._due, None
        if step is not None and not self.transport.is_closing():
            step()

    def _catch_up(self) -> None:
        while self._due is not None:
            self._step()
