"""Answers an ordinary review straight from uvicorn's parser.

A task, an ASGI exchange and two TLS records cost as much as the review itself. Whatever is not
whole, small and ready to be answered is handed to uvicorn as if it had only just arrived.
"""

from time import monotonic

from webhook.admission.operations import Hook
from webhook.server.connections import Connection
from webhook.server.intake import LARGE_BODY
from webhook.server.webhooks import HOOKS

_HOOKS = {path.encode(): hook for path, hook in HOOKS.items()}
_RESPONSE = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"


class ReviewConnection(Connection):
    _hook: Hook | None = None
    """Set while a request is being kept from uvicorn."""
    _body = b""

    def on_headers_complete(self) -> None:
        self._hook = _HOOKS.get(self.url.partition(b"?")[0])
        length = dict(self.headers).get(b"content-length")
        if (
            self._hook is None
            or length is None
            or int(length) > LARGE_BODY
            or self.expect_100_continue
            or self.parser.get_method() != b"POST"
            or not (self.cycle is None or self.cycle.response_complete)
        ):
            self._hook = None
            super().on_headers_complete()
        self.has_headers = True

    def on_body(self, body: bytes) -> None:
        if self._hook is None:
            super().on_body(body)
        else:
            self._body += body

    def on_message_complete(self) -> None:
        hook, body = self._hook, self._body
        if hook is not None:
            self._hook, self._body = None, b""
            if self._can_go_on() and (answer := self.config.app.at_once(hook, body)):  # type: ignore[union-attr]
                self.transport.write(_RESPONSE % (len(answer), answer))
                self.request_received()
                self.on_response_complete()
                return
            super().on_headers_complete()
            super().on_body(body)
        super().on_message_complete()

    def _can_go_on(self) -> bool:
        """Closing a connection, and waiting for a client that does not read, are uvicorn's."""
        return (
            self.parser.should_keep_alive()
            and self.parser.get_http_version() == "1.1"
            and monotonic() < self.deadline
            and not self.flow.write_paused
        )
