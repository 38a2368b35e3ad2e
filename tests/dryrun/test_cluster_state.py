"""The dry run with a replica's cached namespaces."""

import asyncio
import json
from contextlib import contextmanager
from functools import partial

import httpx
import pytest
from anyio.from_thread import start_blocking_portal

from tests.check.running import BARE, UNEQUAL
from tests.support.objects import limit_range, namespace_with, policy
from webhook.errors import ClusterError
from webhook.kube.namespace import MODE_LABEL, Namespace
from webhook.server.dryrun import evaluator
from webhook.server.dryrun.app import create_app
from webhook.server.dryrun.request import Job


class FakeProvider:
    policy = policy()

    def namespace(self, name):
        bounded = namespace_with(limit_range("default: {memory: 64Mi}"))
        return {"old": Namespace.named("old", baseline=True), "shop": bounded}.get(name)

    def new_namespace(self, name):
        return Namespace.named(name)


class StartingProvider:
    @property
    def policy(self):
        raise ClusterError("no policy yet")


@contextmanager
def posting_to(provider):
    app = create_app(evaluator.Evaluator(provider))
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://plimsoll")
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(app.router.lifespan_context(app)),
    ):
        yield lambda url, body: portal.call(partial(client.post, url, content=body))


@pytest.fixture(scope="module")
def post():
    with posting_to(FakeProvider()) as post:
        yield post


def result(post, namespace, *documents):
    body = "\n---\n".join(d if isinstance(d, str) else json.dumps(d) for d in documents)
    return post(f"/dry-run?namespace={namespace}", body).json()["results"][0]


def test_the_baseline_warns_until_a_label_in_the_input_ends_it(post):
    metadata = {"name": "old", "labels": {MODE_LABEL: "enforce"}}
    labelled = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}

    assert result(post, "old", UNEQUAL)["mode"] == "warn"
    assert not result(post, "old", UNEQUAL, labelled)["allowed"]
    assert not result(post, "not-yet-made", UNEQUAL)["allowed"]


def test_a_limit_range_in_the_input_replaces_its_live_namesake(post):
    live = result(post, "shop", BARE)
    replaced = result(post, "shop", BARE, limit_range("default: {memory: 32Mi}"))

    assert live["containers"][0]["limits"]["memory"] == "64Mi"
    assert replaced["containers"][0]["limits"]["memory"] == "32Mi"


def test_a_job_that_overruns_is_ended_and_the_next_one_handled(post, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(evaluator, "MAX_SECONDS", 0)
        assert post("/dry-run", UNEQUAL).status_code == 413

    assert result(post, "shop", BARE)["allowed"]


def test_a_crash_in_the_worker_gets_500_and_is_logged(caplog):
    class BrokenProvider(FakeProvider):
        def namespace(self, name):
            return "not a Namespace" if name == "broken" else None

    with posting_to(BrokenProvider()) as post:
        response = post("/dry-run?namespace=broken", BARE)
        assert result(post, "shop", BARE)["allowed"]

    assert (response.status_code, response.json()["allowed"]) == (500, False)
    assert "its log says where" in response.json()["errors"][0]["cause"]
    assert "Traceback" not in response.text
    [record] = [each for each in caplog.records if each.message == "a dry run failed"]
    assert "AttributeError" in record.cause


def test_a_response_that_is_not_read_never_reaches_the_next_client():
    async def abandon_one_then_read_another():
        worker = evaluator.Evaluator(FakeProvider())
        async with worker.run(Job(as_text=False), UNEQUAL.encode()):
            pass
        async with worker.run(Job(as_text=False), BARE.encode()) as (_, _, chunks):
            body = b"".join([chunk async for chunk in chunks])
        await worker.close()
        return json.loads(body)

    assert asyncio.run(abandon_one_then_read_another())["allowed"]


def test_without_a_policy_it_returns_503():
    with posting_to(StartingProvider()) as post:
        response = post("/dry-run", UNEQUAL)

    assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    assert response.json()["errors"][0]["cause"] == "no policy yet"
