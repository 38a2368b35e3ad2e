"""Repairs on a real API server: what is stored obeys the policy, whoever claims to have made it."""

import random
from collections import Counter
from pathlib import Path

import yaml

from tests.apiserver.test_oracle import SEEDS, create, environment, stored_resources  # noqa: F401
from tests.support.generated import random_pod, random_policy
from tests.support.objects import (
    container,
    decision,
    deployment,
    namespace_with,
    owned,
    pod,
    policy,
    with_repair,
)
from webhook.engine.clock import today
from webhook.kube.quantity import Quantity

INPUTS = Path(__file__).parents[1] / "admission/repaired"
FORGED = {
    "kubernetes.io/limit-ranger": "LimitRanger plugin set: cpu, memory limit for container app",
    "plimsoll.dev/patched": "app: requests.memory=1Gi (was 64Mi)",
    "plimsoll.dev/repair": "true",
}
BOUND = Quantity.parse("4Gi")


def memory_of(response):
    assert response.is_success, response.text
    sizes = stored_resources(response.json()["spec"]).values()
    return [f"{requests['memory']}/{limits['memory']}" for requests, limits in sizes]


def test_pods_as_kubevirt_and_tekton_write_them(api, make_namespace):
    namespace = make_namespace()
    vm, task = (yaml.safe_load((INPUTS / f"{n}-pod.yaml").read_text()) for n in ("vm", "task"))

    assert memory_of(create(api, namespace, vm)) == ["4400Mi/4400Mi", "60M/60M"]
    assert memory_of(create(api, namespace, task)) == ["4Gi/4Gi"] * 2


def test_kubectl_run_under_an_unequal_limit_range(kubectl):
    kubectl("create", "-f", INPUTS / "unequal-limitrange.yaml")

    kubectl("run", "app", "--image=app:1")

    assert kubectl("get", "pod/app", "-o=jsonpath={..requests.memory}").stdout == "256Mi"


def test_the_command_in_a_denial_lets_the_update_through(api, kubectl):
    burstable = deployment(pod(container(memory="1G/2G")))
    kubectl("apply", "-f", "-", input=deployment(pod(container(memory="2G/2G"))))
    refused = kubectl("apply", "-f", "-", input=burstable, check=False)

    api.kubectl(*refused.stderr.rpartition("run: kubectl ")[2].split())

    # A replacement drops the annotation, as `kubectl rollout undo` does.
    assert "its pods will be repaired" in kubectl("replace", "-f", "-", input=burstable).stderr


def faults_in(stored, unpatched, governing, namespace):
    """`unpatched` is the same pod, as the API server stores it without us."""
    plain = namespace_with(name=namespace.name)
    as_stored = stored | {"metadata": {"labels": stored["metadata"]["labels"]}}
    yield from decision(
        as_stored, governing, namespace=plain, today=today(), webhook="validate"
    ).denials
    after = stored_resources(stored["spec"])
    if governing.written == {}:  # Judged without the engine too.
        for name, (requests, limits) in after.items():
            if not (0 < requests["memory"] == limits["memory"] and limits["ephemeral-storage"]):
                yield f"{name} has {requests} and {limits}"
    is_bounded = "'fix'" not in str(governing.written)
    for name, (requests, limits) in stored_resources(unpatched["spec"]).items():
        for resource, was in requests.items():
            added = after[name][0][resource] - was
            # A LimitRange's lone request rises to the default limit, which is no repair.
            is_default = resource not in limits and namespace.limit_ranges
            if added < 0 or (name and is_bounded and added > BOUND and not is_default):
                yield f"{name}: {resource} request {was} became {after[name][0][resource]}"
        for resource, was in limits.items():
            if after[name][1].get(resource, was) < was:
                yield f"{name}: {resource} limit {was} was lowered"


def test_whatever_its_history_a_stored_pod_obeys_the_policy(api, environment, minor):  # noqa: F811
    found, outcomes = [], Counter()
    for seed in range(SEEDS // 2):
        rng = random.Random(seed)
        governing = rng.choice([policy(), random_policy(rng)])
        environment.provider.policy = governing
        namespace = rng.choice([environment.namespaces[0], rng.choice(environment.namespaces)])
        written = random_pod(rng, pod_level=minor >= 34 and bool(governing.written))
        written["metadata"]["annotations"] = dict(rng.sample([*FORGED.items()], rng.randint(0, 3)))
        claimed = rng.choice([written, owned(written), owned(written), owned(written, False)])
        unpatched = create(api, environment.twins[namespace.name], written)
        if not unpatched.is_success:
            continue

        live = create(api, namespace.name, claimed)
        if live.is_success:
            faults = faults_in(live.json(), unpatched.json(), governing, namespace)
            found += [f"seed {seed}: {fault}" for fault in faults]
        outcomes["pod", live.is_success, "(was " in live.text.replace("(was 64Mi)", "")] += 1

        # Whatever gets a workload admitted, its controller's pods must be admitted too.
        path = f"/apis/apps/v1/namespaces/{namespace.name}/deployments"
        excuse = rng.choice([owned, with_repair, lambda each: each])
        old = deployment(rng.choice([written, pod(labels=written["metadata"]["labels"])]))
        environment.provider.policy = policy("mode: disabled")
        stored = api.http.post(path, json=rng.choice([old, with_repair(old)]))
        if stored.status_code == 422:
            continue  # It is valid only with the defaults that a pod gets.
        stored.raise_for_status()
        environment.provider.policy = governing
        new = excuse(deployment(written))
        new["spec"]["template"]["metadata"]["annotations"] = {"restartedAt": "now"}
        update = api.http.put(f"{path}/app?dryRun=All", json=new)
        api.http.delete(f"{path}/app").raise_for_status()
        outcomes["workload", update.is_success, "repaired" in str(update.headers)] += 1
        if update.is_success:
            made = create(api, namespace.name, owned(written))
            if made.is_success:
                faults = faults_in(made.json(), unpatched.json(), governing, namespace)
                found += [f"seed {seed}: {fault}" for fault in faults]
            else:
                found.append(f"seed {seed}: the workload is admitted, but {made.text}")

    assert not found, "\n".join(found)
    for kind in ("pod", "workload"):
        cases = (True, True), (True, False), (False, False)
        assert min(outcomes[kind, *each] for each in cases) >= 10, outcomes
