"""Operating Plimsoll while pods are created without pause."""

from base64 import b64decode

from tests.support.apiserver import eventually
from tests.support.traffic import CONFIGURATIONS, ca_bundle, default_memory
from webhook.replica import x509

SECRET = "/api/v1/namespaces/plimsoll/secrets/plimsoll-tls"
EXPIRY = "plimsoll_serving_certificate_expiry_timestamp_seconds"


def policy(default):
    return {"policy": {"containers": {"memory": {"limit": {"default": default}}}}}


def secret(cluster):
    data = cluster.http.get(SECRET).json().get("data", {})
    return {key: b64decode(value) for key, value in data.items()}


def await_new_certificate(plimsoll, before):
    """Until every replica serves the one in the Secret. Returns the Secret's data."""

    def served():
        data = secret(plimsoll.cluster)
        if data and data["tls.crt"] != before["tls.crt"]:
            expiry = x509.expiry(data["tls.crt"]).timestamp()
            return plimsoll.metrics(EXPIRY) == [expiry, expiry] and data
        return None

    return eventually(served, timeout=120, interval=0.5)


def names(plimsoll):
    return {replica["metadata"]["name"] for replica in plimsoll.replicas}


def test_a_policy_change(cluster, plimsoll, shop, no_admission_fails):
    before = names(plimsoll)

    with no_admission_fails("policy change", shop):
        plimsoll.upgrade(policy("200Mi"))
        eventually(lambda: default_memory(cluster, shop) == "200Mi")

    assert names(plimsoll) == before


def test_an_invalid_policy_is_refused_at_upgrade(cluster, plimsoll, shop):
    refused = plimsoll.upgrade(policy("1gb"), check=False)

    assert "spec.containers.memory.limit.default" in refused.stderr
    assert default_memory(cluster, shop) == "512Mi"


def test_a_rolling_upgrade_and_a_rollback(cluster, plimsoll, shop, no_admission_fails):
    first = names(plimsoll)
    changed = policy("200Mi") | {"excludeNamespaces": ["other"], "ports": {"admission": 9443}}

    with no_admission_fails("rolling upgrade", shop):
        plimsoll.upgrade(changed)
        plimsoll.settle()
    second = names(plimsoll)
    assert not first & second

    with no_admission_fails("rollback", shop):
        plimsoll.helm("rollback", "plimsoll", "--wait")
        plimsoll.settle()
    assert not second & names(plimsoll)
    assert default_memory(cluster, shop) == "512Mi"
    assert plimsoll.metrics("plimsoll_repairs_total") == [0, 0]


def test_a_replicas_deletion(cluster, plimsoll, shop, no_admission_fails):
    with no_admission_fails("deletion of each replica", shop):
        for name in names(plimsoll):
            cluster.kubectl("delete", "pod", "-n", "plimsoll", name)
            plimsoll.settle()


def test_a_deleted_secret_is_replaced(cluster, plimsoll, shop, no_admission_fails):
    before = secret(cluster)

    with no_admission_fails("deletion of the Secret", shop):
        cluster.http.delete(SECRET).raise_for_status()
        await_new_certificate(plimsoll, before)


def test_a_wiped_ca_bundle_is_repaired(cluster, plimsoll, shop):
    wipe = [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]
    as_json_patch = {"Content-Type": "application/json-patch+json"}
    for kind, path in CONFIGURATIONS.items():
        cluster.http.patch(path, json=wipe, headers=as_json_patch).raise_for_status()
        eventually(lambda kind=kind: ca_bundle(cluster, kind))

    plimsoll.await_decision(shop, "denied")


def test_renewal_of_the_ca_and_of_the_certificate(cluster, plimsoll, shop, no_admission_fails):
    before = secret(cluster)

    # A lifetime shorter than the CA's own makes it due at once.
    with no_admission_fails("renewal of the CA", shop):
        plimsoll.upgrade({"certificates": {"lifetimeSeconds": 60}})
        plimsoll.settle()
        renewed = await_new_certificate(plimsoll, before)
    assert renewed["ca.crt"] != before["ca.crt"]
    assert {before["ca.crt"], renewed["ca.crt"]} <= set(
        x509.split_bundle(b64decode(ca_bundle(cluster)))
    )

    with no_admission_fails("renewal of the certificate", shop):
        again = await_new_certificate(plimsoll, renewed)
    assert again["ca.crt"] == renewed["ca.crt"]
