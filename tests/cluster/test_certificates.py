"""Certificates are made, renewed and replaced without a failed call."""

import socket
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from tests.support.apiserver import eventually, run
from tests.support.programs import require
from tests.support.traffic import Traffic, decision_for
from webhook.replica import x509
from webhook.replica.certificates import (
    OVERLAP_SECONDS,
    PROPAGATION_SECONDS,
    CertificateRotation,
    ServingCertificate,
    find_problem,
    renewed,
)

HOST = "plimsoll.plimsoll.svc"
NOW = datetime(2027, 1, 1, tzinfo=UTC)
YEAR = timedelta(days=365)
_SAMPLE = yaml.safe_load(Path(__file__).with_name("stored-secret.yaml").read_text())
STORED = {key: value.encode() for key, value in _SAMPLE.items()}


@pytest.mark.parametrize(
    ("days", "lifetime", "changed"),
    [
        pytest.param(0, YEAR, set(), id="new"),
        pytest.param(243, YEAR, set(), id="just-over-a-third-left"),
        pytest.param(244, YEAR, {"tls.crt", "tls.key"}, id="a-third-left"),
        pytest.param(400, YEAR, {"tls.crt", "tls.key"}, id="expired"),
        pytest.param(2434, YEAR, set(STORED), id="a-third-of-the-ca-left"),
        pytest.param(4000, YEAR, set(STORED), id="ca-expired"),
        pytest.param(-1, YEAR, set(STORED), id="from-a-clock-far-ahead"),
        pytest.param(0, 5 * YEAR, set(), id="a-longer-setting-waits"),
        pytest.param(0, YEAR / 2, set(STORED), id="a-shorter-setting-does-not"),
    ],
)
def test_renewal(days, lifetime, changed):
    now = NOW + timedelta(days=days)

    data = renewed(STORED, HOST, now, lifetime)

    assert {key for key in STORED if data[key] != STORED[key]} == changed
    assert find_problem(data, HOST, now) is None
    assert renewed(data, HOST, now, lifetime) is data


@pytest.mark.parametrize("key", STORED)
@pytest.mark.parametrize("damage", ["empty", "cut short", "a foreign's"])
def test_any_damage_is_repaired_in_one_step(key, damage):
    foreign = renewed({}, HOST, NOW, YEAR)
    value = {"empty": b"", "cut short": STORED[key][:100], "a foreign's": foreign[key]}[damage]

    data = renewed(STORED | {key: value}, HOST, NOW, YEAR)

    assert data[key] != value
    assert find_problem(data, HOST, NOW) is None
    assert renewed(data, HOST, NOW, YEAR) is data


def test_a_certificate_for_another_name_is_not_served():
    assert find_problem(STORED, "plimsoll.elsewhere.svc", NOW) == "corrupted"


def test_a_self_signed_rsa_certificate_is_served(tmp_path):
    """It is what cert-manager makes by default: no CA, and its own ca.crt."""
    crt, key = tmp_path / "tls.crt", tmp_path / "tls.key"
    run(
        require("openssl", "install OpenSSL"),
        *("req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=plimsoll"),
        *("-addext", f"subjectAltName=DNS:{HOST}", "-out", crt, "-keyout", key),
    )
    data = {"tls.crt": crt.read_bytes(), "tls.key": key.read_bytes()}

    assert find_problem(data | {"ca.crt": data["tls.crt"]}, HOST, datetime.now(UTC)) is None
    assert find_problem(data, HOST, datetime.now(UTC)) == "corrupted"


def test_a_ca_is_trusted_before_it_is_used_and_dropped_long_after():
    def credentials():
        data = renewed({}, HOST, datetime.now(UTC), YEAR)
        return ServingCertificate(
            x509.KeyPair(data["tls.crt"], data["tls.key"]), frozenset([data["ca.crt"]])
        )

    old, new, trust = credentials(), credentials(), CertificateRotation()
    both = old.authorities | new.authorities

    def step(latest, registered, now):
        trust.advance(latest, registered, now)
        return trust.served, set(x509.split_bundle(trust.bundle(latest, registered, now)))

    assert step(old, frozenset(), 0) == (None, old.authorities)
    assert step(old, old.authorities, 1) == (old, old.authorities)
    assert step(new, old.authorities, 2) == (old, both)
    assert step(new, both, 10) == (old, both)
    assert step(new, both, 10 + PROPAGATION_SECONDS) == (new, both)
    assert step(new, both, 9 + PROPAGATION_SECONDS + OVERLAP_SECONDS) == (new, both)
    assert step(new, both, 10 + PROPAGATION_SECONDS + OVERLAP_SECONDS) == (new, new.authorities)


def issue(site, days_ago=0):
    then = datetime.now(UTC) - timedelta(days=days_ago)
    return dict(renewed({}, site.host, then, YEAR))


def all_serve(site, secret="plimsoll-tls"):
    """Whether every replica presents the Secret's certificate, and the caBundle is valid for it."""
    context = site.trust()
    served = set()
    for replica in site.replicas:
        with (
            socket.create_connection(("127.0.0.1", replica.port)) as plain,
            context.wrap_socket(plain, server_hostname=site.host) as secure,
        ):
            served.add(ssl.DER_cert_to_PEM_cert(secure.getpeercert(binary_form=True)).encode())
    return served == {site.secret(secret).get("tls.crt")}


@pytest.mark.parametrize("cause", ["deleted", "corrupted"])
def test_a_lost_secret_is_replaced_under_load(site, cause):
    site.install(replicas=2)
    before = site.secret()

    with Traffic(site, site.shop) as traffic:
        if cause == "deleted":
            site.http.delete(site.path("secrets", "plimsoll-tls"))
        else:
            site.put_secret(dict.fromkeys(before, b"rubbish"))
        eventually(lambda: all_serve(site))

    assert traffic.lost == []
    assert site.secret()["ca.crt"] != before["ca.crt"]
    assert any(
        each.reported("plimsoll_repairs_total", "certificate", cause) for each in site.replicas
    )
    site.service.cut()
    site.await_decision(site.shop, "denied")


def test_certificates_expire_while_the_cluster_is_off(site):
    site.install()
    site.kill()
    site.put_secret(issue(site, days_ago=4000))

    replica = site.start()

    site.await_decision(site.shop, "denied")
    eventually(lambda: replica.reported("plimsoll_repairs_total", "certificate", "expired"))
    expiry = x509.expiry(site.secret()["tls.crt"]).timestamp()
    assert replica.metric("plimsoll_serving_certificate_expiry_timestamp_seconds") == expiry


def test_the_operators_own_secret_is_followed_and_never_written(site):
    values = {"certificates": {"existingSecret": "own"}}
    site.put_secret(issue(site) | {"ca.key": b""}, "own")
    replica = site.install(values)

    with Traffic(site, site.shop) as traffic:
        site.put_secret(issue(site) | {"ca.key": b""}, "own")
        eventually(lambda: all_serve(site, "own"))
        expired = issue(site, days_ago=400)
        site.put_secret(expired, "own")
        eventually(lambda: replica.reported("plimsoll_fault", "certificate", "expired"))

    assert traffic.lost == []
    assert decision_for(site, site.shop) == "denied"
    assert (site.secret("own"), site.secret("plimsoll-tls")) == (expired, {})
