"""An HTTP parser that ignores an offer to change protocol, as RFC 9110 allows.

Java's client and `curl --http2` offer HTTP/2 with their first request. httptools takes the offer
for accepted, and would drop that request's body.
"""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class RequestParser(HttpRequestParser):
    """A request with an `Upgrade` header is parsed again, without that header."""

    def __init__(self, protocol: HttpToolsProtocol) -> None:
        self._protocol = protocol
        self._reset()

    def feed_data(self, data: bytes | bytearray | memoryview) -> None:  # type: ignore[override]
        while True:
            try:
                return super().feed_data(data)
            except HttpParserUpgrade as upgrade:
                data = self._head_without_upgrade() + data[upgrade.args[0] :]
                self._reset()

    def close(self) -> None:
        """Drop the callbacks, which refer both to this parser and to the connection."""
        super().__init__(None)

    def _reset(self) -> None:
        protocol = self._protocol
        callbacks = SimpleNamespace(
            on_message_begin=protocol.on_message_begin,
            on_url=protocol.on_url,
            on_header=protocol.on_header,
            on_headers_complete=partial(self._unless_upgrade, protocol.on_headers_complete),
            on_body=protocol.on_body,
            on_message_complete=partial(self._unless_upgrade, protocol.on_message_complete),
        )
        super().__init__(callbacks)
        self.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn does.

    def _unless_upgrade(self, callback: Callable[[], None]) -> None:
        if not self.should_upgrade():
            callback()

    def _head_without_upgrade(self) -> bytes:
        headers = [b"%b: %b\r\n" % each for each in self._protocol.headers if each[0] != b"upgrade"]
        if len(headers) == len(self._protocol.headers):
            raise HttpParserError("CONNECT is not supported")
        start = self.get_method(), self._protocol.url, self.get_http_version().encode()
        return b"%b %b HTTP/%b\r\n" % start + b"".join(headers) + b"\r\n"
