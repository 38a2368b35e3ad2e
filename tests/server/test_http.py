"""However a review arrives, by the shortcut or through uvicorn, it gets the same response."""

import json
import socket
import time
from http.client import HTTPResponse

import pytest

from tests.support.objects import pod, review

BODY = json.dumps(review(pod())).encode()


def request(body=BODY, *headers, version="1.1"):
    lines = [f"POST /mutate?timeout=10s HTTP/{version}", "Host: a", f"Content-Length: {len(body)}"]
    return "\r\n".join([*lines, *headers, "", ""]).encode() + body


class UnclosableFile:
    """A socket's file that outlives each response that is read from it."""

    def __init__(self, file):
        self.read, self.readline = file.read, file.readline

    def makefile(self, _):
        return self

    def close(self):
        pass

    flush = close


@pytest.fixture
def exchange(shared):
    """Sends some pieces on one connection, and gives `(status, body)` of as many responses."""

    def send(*pieces, count=1):
        plain = socket.create_connection(shared.address, timeout=30)
        with (
            shared.trust.wrap_socket(plain, server_hostname="127.0.0.1") as connection,
            connection.makefile("rb") as file,
        ):
            for piece in pieces:
                connection.sendall(piece)
                time.sleep(0.02)
            responses = []
            for _ in range(count):
                response = HTTPResponse(UnclosableFile(file))
                response.begin()
                responses.append((response.status, response.read()))
            return responses

    return send


CHUNKED = (
    b"POST /mutate HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n"
)


@pytest.mark.parametrize(
    "pieces",
    [
        pytest.param([request()[:9], request()[9:100], request()[100:]], id="in-pieces"),
        pytest.param([request(BODY, "Connection: close")], id="closing"),
        pytest.param([request(BODY, "Expect: 100-continue")], id="expect"),
        pytest.param([request(version="1.0")], id="http-1.0"),
        pytest.param([request(BODY + b" " * 200_000)], id="large"),
        pytest.param([CHUNKED % (len(BODY), BODY)], id="chunked"),
    ],
)
def test_the_response_is_the_same(exchange, pieces):
    ((status, body),) = plain = exchange(request())

    assert (status, json.loads(body)["response"]["patchType"]) == (200, "JSONPatch")
    assert exchange(*pieces) == plain


@pytest.mark.parametrize("pipelined", [True, False])
def test_responses_keep_the_order_of_their_requests(exchange, pipelined):
    first, last = (request(BODY.replace(b"a-uid", uid)) for uid in (b"first", b"last"))
    requests = [first, first, request(b"no review"), last]

    responses = exchange(*([b"".join(requests)] if pipelined else requests), count=4)

    assert [status for status, _ in responses] == [200, 200, 400, 200]
    assert [json.loads(responses[n][1])["response"]["uid"] for n in (1, 3)] == ["first", "last"]
