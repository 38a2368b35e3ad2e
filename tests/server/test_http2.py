"""A client that offers HTTP/2 in an `Upgrade` header is served in HTTP/1.1, on every port."""

import json

import pytest

from tests.check.running import UNEQUAL
from tests.support.objects import pod, review
from tests.support.served import Served

OFFER = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAMAAABk"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("served")) as served:
        yield served


@pytest.mark.parametrize("connection", ["Upgrade, HTTP2-Settings", "Upgrade, close"])
@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("padding", [0, 300_000])
def test_the_body_is_read(server, connection, chunked, padding):
    def post(url, text):
        body = text.encode() + b" " * padding
        headers = OFFER | {"connection": connection}
        return server.http.post(url, content=iter([body]) if chunked else body, headers=headers)

    report = post(server.urls["dry_run"] + "/dry-run", UNEQUAL)
    admission = post(server.urls["webhooks"] + "/mutate", json.dumps(review(pod())))

    assert report.json()["results"][0]["name"] == "api"
    assert admission.json()["response"]["allowed"]


def test_a_probe_is_served(server):
    assert server.http.get(server.urls["ops"] + "/readyz", headers=OFFER).status_code == 200


def test_connect_is_refused(server):
    assert server.http.request("CONNECT", server.urls["ops"], headers=OFFER).status_code == 400
