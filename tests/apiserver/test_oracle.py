"""The API server checks the engine, over seeded pods, policies and LimitRanges."""

import os
import random
import ssl
from collections import Counter
from threading import Thread
from types import SimpleNamespace

import pytest
import uvicorn

from tests.support.apiserver import eventually, free_ports
from tests.support.generated import LIMIT_RANGES, random_pod, random_policy
from tests.support.objects import (
    DEPLOYMENT,
    container,
    decision,
    deployment,
    namespace_with,
    pod,
    policy,
)
from tests.support.registration import CONFIGURATIONS, register_plimsoll
from tests.support.served import write_pair
from webhook.engine.clock import today
from webhook.kube.quantity import Quantity
from webhook.kube.workloads import POD
from webhook.server.webhooks import Webhooks

SEEDS = int(os.environ.get("ORACLE_SEEDS", "600"))


@pytest.fixture(scope="module")
def environment(api, tmp_path_factory):
    """The webhooks in this process, so that each pod can have a policy of its own."""
    cached, twins = {}, {}
    for limit_ranges in ([], *([each] for each in LIMIT_RANGES)):
        guarded, plain = api.make_namespace(labels={"guarded-by": "oracle"}), api.make_namespace()
        for name in (guarded, plain):
            for limit_range in limit_ranges:
                api.kubectl("create", "-n", name, "-f", "-", input=limit_range)
        cached[guarded], twins[guarded] = namespace_with(*limit_ranges, name=guarded), plain
    provider = SimpleNamespace(policy=policy(), namespace=cached.get)

    directory, (port,) = tmp_path_factory.mktemp("oracle"), free_ports(1)
    authority = write_pair(directory)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(directory / "tls.crt", directory / "tls.key")
    config = uvicorn.Config(
        Webhooks(provider, 1 << 20), port=port, lifespan="off", ws="none", log_config=None,
        timeout_keep_alive=120, timeout_graceful_shutdown=1, ssl_context_factory=lambda *_: context,
    )  # fmt: skip
    server = uvicorn.Server(config)
    thread = Thread(target=server.run)
    thread.start()
    try:
        url, labels = f"https://127.0.0.1:{port}", {"guarded-by": "oracle"}
        register_plimsoll(api, "oracle", url, authority, labels=labels)
        first = next(iter(cached))
        eventually(lambda: create(api, first, pod(container(memory="1G/2G"))).status_code == 403)
        eventually(lambda: create(api, first, pod()).is_success)
        yield SimpleNamespace(provider=provider, namespaces=list(cached.values()), twins=twins)
    finally:
        for kind in ("mutating", "validating"):
            api.http.delete(f"{CONFIGURATIONS.format(kind)}/oracle")
        for connection in list(server.server_state.connections):
            connection.loop.call_soon_threadsafe(connection.transport.abort)
        server.should_exit = True
        thread.join()


def create(api, namespace, manifest):
    path = (
        "api/v1/namespaces/{}/pods"
        if manifest["kind"] == "Pod"
        else "apis/apps/v1/namespaces/{}/deployments"
    )
    return api.http.post(f"/{path.format(namespace)}?dryRun=All", json=manifest)


def stored_resources(spec):
    def parsed(resources):
        return [
            {
                resource: Quantity.parse(amount)
                for resource, amount in resources.get(side, {}).items()
            }
            for side in ("requests", "limits")
        ]

    containers = spec["containers"] + spec.get("initContainers", [])
    found = {each["name"]: parsed(each["resources"]) for each in containers}
    return found | ({"": parsed(spec["resources"])} if "resources" in spec else {})


def disagreements(api, environment, written, namespace, outcomes):
    def predict(kind):
        return decision(
            written, environment.provider.policy, namespace=namespace, today=today(), kind=kind
        )

    predicted, as_template = predict(POD), predict(DEPLOYMENT)
    unpatched = create(api, environment.twins[namespace.name], written)
    live = create(api, namespace.name, written)
    template = create(api, namespace.name, deployment(written))
    outcomes[live.is_success, bool(predicted.changes)] += 1
    # Where a rule is not enforced, we only warn of what the API server then refuses.
    enforced = all(s.mode == "enforce" and not s.exceptions for s in predicted.context.policies)

    if unpatched.is_success and not live.is_success and "denied the request" not in live.text:
        yield f"our patch made the pod invalid: {live.text}"
    for expected, response in ((predicted, live), (as_template, template)):
        is_ours = response.is_success or "denied the request" in response.text
        if expected.allowed != response.is_success and (is_ours or enforced):
            yield f"predicted {expected.violations}, but got {response.text}"
    if (
        unpatched.is_success
        and template.status_code != 422
        and template.is_success != live.is_success
    ):
        yield f"the pod got {live.text}, but its template got {template.text}"
    if live.is_success:
        stored = live.json()
        sizes = {
            each.name: [each.requests, each.limits] for each in predicted.pod.all_requirements()
        }
        if (sizes, predicted.qos) != (
            stored_resources(stored["spec"]),
            stored["status"]["qosClass"],
        ):
            yield f"predicted {sizes} and {predicted.qos}, but it stored {live.text}"


def test_the_api_server_agrees_with_every_prediction(api, environment, minor):
    found, outcomes = [], Counter()
    for seed in range(SEEDS):
        rng = random.Random(seed)
        written, environment.provider.policy = (
            random_pod(rng, pod_level=minor >= 34),
            random_policy(rng),
        )
        namespace = (
            rng.choice(environment.namespaces) if rng.random() < 0.4 else environment.namespaces[0]
        )
        found += [
            f"seed {seed}: {what}"
            for what in disagreements(api, environment, written, namespace, outcomes)
        ]

    assert not found, "\n".join(found)
    assert (
        min(outcomes[stored, patched] for stored in (True, False) for patched in (True, False)) > 20
    )
