"""A bug in Plimsoll never lets an unchecked pod into an enforced namespace."""

import asyncio
import json
from types import SimpleNamespace

import httpx
import pytest

from tests.support.objects import deployment, pod, policy, review
from webhook.engine import cache
from webhook.kube.namespace import Namespace
from webhook.server.webhooks import Webhooks


def through_the_shortcut(webhooks, webhook, body):
    return json.loads(webhooks.respond_now(webhook, json.dumps(body).encode()))


def through_asgi(webhooks, webhook, body):
    async def post():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(webhooks)) as client:
            return await client.post(f"http://plimsoll/{webhook}", json=body)

    return asyncio.run(post()).raise_for_status().json()


@pytest.mark.parametrize("send", [through_the_shortcut, through_asgi])
@pytest.mark.parametrize(
    ("webhook", "manifest", "baseline", "allowed"),
    [
        pytest.param("validate", pod(), False, False, id="a-pod-is-denied"),
        pytest.param("validate", pod(), True, True, id="unless-in-the-baseline"),
        pytest.param("mutate", pod(), False, True, id="the-mutator-leaves-it-to-the-validator"),
        pytest.param("validate", deployment(pod()), False, True, id="a-template-gets-a-warning"),
    ],
)
def test_a_crash_fails_closed(send, webhook, manifest, baseline, allowed, monkeypatch, caplog):
    def crash(*_):
        raise RuntimeError("hunter2")

    monkeypatch.setattr(cache, "decide", crash)
    namespace = Namespace.named("shop", baseline=baseline)
    webhooks = Webhooks(SimpleNamespace(policy=policy(), namespace=lambda _: namespace), 1 << 20)

    response = send(webhooks, webhook, review(manifest))["response"]

    assert (response["uid"], response["allowed"]) == ("a-uid", allowed)
    message = response["warnings"][0] if allowed else response["status"]["message"]
    assert "Plimsoll failed on this object" in message
    assert "hunter2" not in json.dumps(response)
    assert "a review could not be evaluated" in caplog.messages
