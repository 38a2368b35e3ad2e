"""When a namespace cannot be looked up, only an response that does not depend on it is given."""

import asyncio
from types import SimpleNamespace

import httpx
import pytest

from tests.support.objects import container, deployment, pod, policy, review
from webhook.errors import ClusterError
from webhook.server.webhooks import Webhooks

COMPLIANT = pod(container(cpu="1/", memory="1G/1G", storage="1G/1G"))
BY_LABEL = "overrides: [{match: {namespaceSelector: {matchLabels: {a: b}}}, qos: [Guaranteed]}]"


@pytest.mark.parametrize(
    ("body", "spec", "status"),
    [
        pytest.param(review(COMPLIANT), None, 200, id="compliant-anywhere"),
        pytest.param(review(pod(), pod()), None, 200, id="never-evaluated"),
        pytest.param(review(pod()), None, 503, id="may-be-in-the-baseline"),
        pytest.param(review(COMPLIANT), BY_LABEL, 503, id="labels-matter"),
        pytest.param(review(deployment(COMPLIANT)), None, 503, id="limit-ranges-matter"),
    ],
)
def test_the_api_server_is_asked_to_try_again(body, spec, status):
    async def fetch_namespace(_):
        raise ClusterError("the cluster is down")

    async def post():
        provider = SimpleNamespace(
            policy=policy(spec), namespace=lambda _: None, fetch_namespace=fetch_namespace
        )
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(Webhooks(provider, 1 << 20))
        ) as client:
            return await client.post("http://plimsoll/validate", json=body)

    response = asyncio.run(post())

    assert (response.status_code, "retry-after" in response.headers) == (status, status == 503)
