"""Whatever kubectl connects to, we do, and the API server sees the same user."""

import json
import os
import re
import sys
import time
from base64 import encodebytes
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_address
from threading import Thread

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.cluster.proxies import Proxy
from tests.support.apiserver import ApiServer, run
from webhook.cluster import credentials, kubeconfig
from webhook.cluster.client import Client
from webhook.cluster.transport import choose_proxy
from webhook.errors import ClusterError

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
EXEC = "client.authentication.k8s.io"
PLUGIN = """
import json, os, sys
with open(sys.argv[1] + ".calls", "a") as calls:
    print(os.environ.get("KUBERNETES_EXEC_INFO", "{}").strip(), file=calls)
status = json.load(open(sys.argv[1]))
if isinstance(status, str):
    sys.exit(status)
print(json.dumps({"apiVersion": os.environ["VERSION"], "kind": "ExecCredential", "status": status}))
"""


def issue(path, name, extension, issuer=None):
    """Write a certificate that has no key identifiers, as old clusters' have, and its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    issuer_name, issuer_key = issuer or (subject, key)
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(
        issuer_name, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
    )
    certificate = builder.add_extension(extension, False).sign(issuer_key, hashes.SHA256())
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    path.with_suffix(".crt").write_bytes(certificate.public_bytes(pem))
    path.with_suffix(".key").write_bytes(
        key.private_bytes(pem, pkcs8, serialization.NoEncryption())
    )
    return subject, key


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """For the name old.test, it shows a certificate from old-ca, by way of an intermediate."""
    folder = tmp_path_factory.mktemp("apiserver")
    is_ca = x509.BasicConstraints(ca=True, path_length=None)
    root = issue(folder / "old-ca", "old-ca", is_ca)
    middle = issue(folder / "middle-ca", "middle-ca", is_ca, root)
    names = [x509.DNSName("old.test"), x509.IPAddress(ip_address("127.0.0.1"))]
    issue(folder / "old", "old", x509.SubjectAlternativeName(names), middle)
    with (folder / "old.crt").open("a") as chain:
        chain.write((folder / "middle-ca.crt").read_text())
    issue(folder / "carol", "carol", x509.ExtendedKeyUsage([x509.OID_CLIENT_AUTH]), root)
    flags = ["--client-ca-file=old-ca.crt", "--tls-sni-cert-key=old.crt,old.key:old.test"]
    with ApiServer(folder, flags) as server:
        yield server


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("KUBE"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))


@pytest.fixture
def configure(api, tmp_path):
    """Write the kubeconfig: admin of the test cluster, but for the fields given."""

    def write(user=None, cluster=None, context=None, path=tmp_path / "config"):
        api.write_kubeconfig(path, {"a": user or {"token": api.tokens["admin"]}})
        config = json.loads(path.read_text())
        config["clusters"][0]["cluster"].update(cluster or {})
        config["contexts"][0]["context"].update(context or {})
        path.write_text(json.dumps(config))

    return write


class Plugin:
    """An exec plugin that prints a status or, given text, fails with it."""

    def __init__(self, folder):
        self._status = folder / "status"
        (folder / "plugin").write_text(f"#!{sys.executable} -S\n{PLUGIN}")
        (folder / "plugin").chmod(0o700)

    def gives(self, status):
        self._status.write_text(json.dumps(status))

    def user(self, version="v1", **fields):
        settings = {
            "apiVersion": f"{EXEC}/{version}",
            "command": str(self._status.with_name("plugin")),
            "args": [str(self._status)],
            "env": [{"name": "VERSION", "value": f"{EXEC}/{version}"}],
            "interactiveMode": "Never",
        }
        return {"exec": settings | fields}

    def calls(self):
        return list(map(json.loads, self._status.with_suffix(".calls").read_text().splitlines()))


@pytest.fixture
def plugin(tmp_path):
    return Plugin(tmp_path)


def user_of(client):
    return json.loads(client.request("POST", REVIEWS, REVIEW))["status"]["userInfo"]


def agreed_user():
    """Whom the API server sees, which must be the same for kubectl and for us."""
    review = run("kubectl", "auth", "whoami", "--output=json").stdout
    user = user_of(Client())
    assert user == json.loads(review)["status"]["userInfo"]
    return user


def failure():
    with pytest.raises(ClusterError) as caught:
        user_of(Client())
    assert "\n" not in str(caught.value)
    return str(caught.value)


def encoded(path):
    """In lines, as the `base64` program writes it."""
    return encodebytes(path.read_bytes()).decode()


@pytest.mark.parametrize("authority", ["old-ca.crt", "middle-ca.crt"])
def test_a_ca_without_key_identifiers(api, configure, authority):
    data = encoded(api.directory / authority)
    cluster = {"certificate-authority": None, "certificate-authority-data": data}
    configure(cluster=cluster | {"tls-server-name": "old.test"})

    assert agreed_user()["username"] == "admin"


@pytest.mark.parametrize(
    "cluster",
    [{"tls-server-name": "other.test"}, {"certificate-authority": None}],
    ids=["wrong-name", "unknown-ca"],
)
def test_the_server_is_verified(configure, cluster):
    configure(cluster=cluster)

    assert "certificate verify failed" in failure()


def test_insecure_skip_tls_verify(configure):
    configure(cluster={"certificate-authority": None, "insecure-skip-tls-verify": True})

    assert agreed_user()["username"] == "admin"


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
@pytest.mark.parametrize("login", ["", "me:p%40ss"])
def test_proxy_url(api, configure, monkeypatch, scheme, login):
    """The proxy resolves the name, and NO_PROXY does not count."""
    monkeypatch.setenv("NO_PROXY", "*")
    with closing(Proxy(scheme, api)) as proxy:
        server = f"https://localhost:{api.port}"
        configure(cluster={"server": server, "proxy-url": proxy.url(login)})

        assert agreed_user()["username"] == "admin"
    assert len(proxy.requests) >= 2
    assert set(proxy.requests) == {("localhost", login.replace("%40", "@"))}
    assert re.search("through its proxy: .*Connection refused$", failure())


@pytest.mark.parametrize(
    ("scheme", "variable", "host", "no_proxy", "is_proxied"),
    [
        ("http", "HTTPS_PROXY", "0.0.0.0", "", True),
        ("socks5", "https_proxy", "0.0.0.0", "10.0.0.0/8", True),
        ("http", "HTTPS_PROXY", "0.0.0.0", "a.test, 0.0.0.0/8", False),
        ("http", "HTTPS_PROXY", "127.0.0.1", "", False),
        ("http", "HTTP_PROXY", "0.0.0.0", "", False),
        ("http", "ALL_PROXY", "0.0.0.0", "", False),
    ],
)
def test_proxy_variables(api, configure, monkeypatch, scheme, variable, host, no_proxy, is_proxied):
    """0.0.0.0 reaches this machine, but does not count as loopback, which is never proxied."""
    configure(cluster={"server": f"https://{host}:{api.port}", "tls-server-name": "localhost"})
    with closing(Proxy(scheme, api)) as proxy:
        monkeypatch.setenv(variable, proxy.url())
        monkeypatch.setenv("NO_PROXY", no_proxy)

        run("kubectl", "auth", "whoami")
        by_kubectl = len(proxy.requests)
        assert user_of(Client())["username"] == "admin"
    assert (by_kubectl > 0, len(proxy.requests) > by_kubectl) == (is_proxied, is_proxied)


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_proxied"),
    [
        ("a.test", "*", False),
        ("a.test", "A.test", False),
        ("api.a.test", "a.test", False),
        ("api.a.test", "*.a.test", False),
        ("a.test", ".a.test", True),
        ("ba.test", "a.test", True),
        ("a.test", "a.test:443", False),
        ("a.test:6443", "a.test:443", True),
        ("[fd00::1]", "fd00::/8", False),
        ("[fd00::1]:6443", "[fd00::1]:6443", False),
        ("a.test.", ",", True),
    ],
)
def test_no_proxy_patterns(monkeypatch, host, no_proxy, is_proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("no_proxy", no_proxy)

    proxy = choose_proxy(kubeconfig.Cluster(f"https://{host}"))

    assert (proxy and proxy.url) == ("http://proxy.test:3128" if is_proxied else None)


def test_impersonation(api, configure):
    extra = {"acme.test/team": ["a", "b"]}
    other = {"as": "Zoë 李", "as-uid": "7", "as-groups": ["x", "y, z"], "as-user-extra": extra}
    configure({"token": api.tokens["admin"], **other})

    groups = ["x", "y, z", "system:authenticated"]
    assert agreed_user() == {"username": "Zoë 李", "uid": "7", "groups": groups, "extra": extra}


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
@pytest.mark.parametrize("name", ["admin", "carol"], ids=["token", "certificate"])
def test_exec_plugin(api, configure, plugin, version, name):
    pair = {
        "clientCertificateData": (api.directory / "carol.crt").read_text(),
        "clientKeyData": (api.directory / "carol.key").read_text(),
    }
    plugin.gives({"token": api.tokens["admin"]} if name == "admin" else pair)
    configure(plugin.user(version))

    assert agreed_user()["username"] == name


@pytest.mark.parametrize("provide", [False, True])
def test_exec_info(api, configure, plugin, provide):
    plugin.gives({"token": api.tokens["admin"]})
    extensions = [{"name": f"{EXEC}/exec", "extension": {"audience": "a"}}]
    configure(plugin.user(provideClusterInfo=provide), {"extensions": extensions})

    agreed_user()

    from_kubectl, from_us = plugin.calls()
    assert from_us == from_kubectl


def test_exec_credentials_are_kept_until_they_expire(api, configure, plugin, monkeypatch):
    expiry = datetime.now(UTC) + timedelta(hours=1)
    plugin.gives({"token": api.tokens["admin"], "expirationTimestamp": expiry.isoformat()})
    configure(plugin.user())
    client = Client()
    assert user_of(client)["username"] == "admin"
    plugin.gives({"token": api.tokens["developer"]})
    assert user_of(client)["username"] == "admin"

    monkeypatch.setattr(time, "time", lambda: expiry.timestamp() + 1)

    assert user_of(client)["username"] == "developer"


def test_threads_share_one_run_of_the_plugin_after_a_401(api, configure, plugin):
    plugin.gives({"token": "revoked"})
    configure(plugin.user())
    client = Client()
    plugin.gives({"token": api.tokens["admin"]})

    with ThreadPoolExecutor(16) as threads:
        names = {user["username"] for user in threads.map(user_of, [client] * 16)}

    assert (names, len(plugin.calls())) == ({"admin"}, 2)


def test_a_failed_plugin_ends_the_run_with_its_message(configure, plugin):
    plugin.gives("your session has expired")
    configure(plugin.user())

    program = "from webhook.cli.main import main; main()"
    done = run(sys.executable, "-c", program, "audit", check=False)

    theirs, ours = done.stderr.splitlines()
    assert (done.returncode, done.stdout, theirs) == (2, "", "your session has expired")
    assert ours.endswith('plugin" failed with exit code 1')


@pytest.mark.parametrize(
    ("status", "fields", "message"),
    [
        ({}, {}, "gave neither a token nor a certificate"),
        ([], {}, "did not print an ExecCredential"),
        ({}, {"command": "./absent", "installHint": "Install\nit."}, "directory. Install it."),
    ],
)
def test_a_plugin_that_gives_no_credentials(configure, plugin, status, fields, message):
    plugin.gives(status)
    configure(plugin.user(**fields))

    assert message in failure()


def test_a_token_comes_before_a_plugin(api, configure, plugin):
    plugin.gives("must not run")
    configure(plugin.user() | {"token": api.tokens["developer"]})

    assert agreed_user()["username"] == "developer"


def test_token_file(api, configure, tmp_path):
    (tmp_path / "token").write_text(api.tokens["developer"] + "\n")
    configure({"tokenFile": str(tmp_path / "token"), "token": api.tokens["admin"]})

    assert agreed_user()["username"] == "developer"


def test_a_pod_follows_its_rotated_token(api, tmp_path, monkeypatch):
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(api.port))
    (tmp_path / "ca.crt").write_bytes(api.ca_file.read_bytes())
    (tmp_path / "namespace").write_text("shop")
    (tmp_path / "token").write_text("revoked")
    client = Client()

    (tmp_path / "token").write_text(api.tokens["admin"])
    assert (user_of(client)["username"], client.namespace) == ("admin", "shop")

    (tmp_path / "token").write_text(api.tokens["developer"])
    later = time.time() + credentials.TOKEN_FILE_SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    assert user_of(client)["username"] == "developer"


def test_oidc_id_token(api, configure):
    """A service account's token stands in for the provider's: kubectl wants a live JWT."""
    token = api.kubectl("create", "token", "default").stdout.strip()
    config = {"id-token": token, "client-id": "a", "idp-issuer-url": api.url}
    configure({"auth-provider": {"name": "oidc", "config": config}})

    assert agreed_user()["username"] == "system:serviceaccount:default:default"


def test_an_expired_oidc_id_token_is_refreshed_and_saved(api, configure):
    fresh, refreshes = api.kubectl("create", "token", "default").stdout.strip(), []

    class Issuer(BaseHTTPRequestHandler):
        def do_GET(self):
            self.respond({"token_endpoint": f"{url}/token"})

        def do_POST(self):
            refreshes.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.respond({"access_token": "a", "id_token": fresh, "refresh_token": "second"})

        def respond(self, body):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Issuer) as issuer:
        Thread(target=issuer.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{issuer.server_port}"
        expired = "e30.eyJleHAiOjF9.e30"  # Its claims are {"exp":1}.
        tokens = {"id-token": expired, "refresh-token": "first"}
        config = {"client-id": "a", "idp-issuer-url": url, **tokens}
        configure({"auth-provider": {"name": "oidc", "config": config}})
        users = [user_of(Client())["username"] for _ in range(2)]
        issuer.shutdown()

    assert users == ["system:serviceaccount:default:default"] * 2
    assert len(refreshes) == 1


def test_a_plugin_is_relative_to_the_kubeconfig(api, configure, plugin):
    plugin.gives({"token": api.tokens["admin"]})
    configure(plugin.user(command="./plugin"))

    assert agreed_user()["username"] == "admin"


def test_inline_client_certificate(api, configure):
    certificate, key = (encoded(api.directory / name) for name in ("carol.crt", "carol.key"))
    configure({"client-certificate-data": certificate, "client-key-data": key})

    assert agreed_user()["username"] == "carol"


def test_paths_are_relative_to_the_kubeconfig(api, configure, tmp_path):
    for name in ("ca.crt", "carol.crt", "carol.key"):
        (tmp_path / name).write_bytes((api.directory / name).read_bytes())
    user = {"client-certificate": "carol.crt", "client-key": "carol.key"}
    configure(user, {"certificate-authority": "ca.crt"})

    assert agreed_user()["username"] == "carol"


def test_of_several_kubeconfigs_the_first_wins(api, configure, tmp_path, monkeypatch):
    first, empty, last = tmp_path / "sub" / "first", tmp_path / "empty", tmp_path / "last"
    first.parent.mkdir()
    (first.parent / "token").write_text(api.tokens["developer"])
    first.write_text(
        "current-context: a\nclusters: null\nusers: [{name: a, user: {tokenFile: token}}]"
    )
    empty.touch()
    configure(context={"namespace": "shop"})
    last.write_text("current-context: other")
    paths = [tmp_path / "absent", empty, first, "", tmp_path / "config", last]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, paths)))

    assert agreed_user()["username"] == "developer"
    assert Client().namespace == "shop"


def test_a_server_with_a_trailing_slash(api, configure):
    configure(cluster={"server": f"{api.url}/"})

    assert (agreed_user()["username"], Client().namespace) == ("admin", "default")


def test_plain_http_gets_no_credentials():
    cluster, user = kubeconfig.Cluster("http://localhost"), kubeconfig.User(token="secret")

    assert credentials.get_credentials(cluster, user) == credentials.Credentials()


def test_a_new_login_is_used_only_for_the_same_cluster(api, configure):
    configure({"token": "revoked"})
    first, second = Client(), Client()

    configure()
    assert user_of(first)["username"] == "admin"

    configure(cluster={"server": f"https://localhost:{api.port}"})
    with pytest.raises(ClusterError, match="no longer points to"):
        user_of(second)


def test_threads_keep_their_connections(api, configure):
    with closing(Proxy("http", api)) as proxy, ThreadPoolExecutor(32) as threads:
        configure(cluster={"proxy-url": proxy.url()})
        client = Client()
        for _ in range(4):
            list(threads.map(user_of, [client] * 64))

    assert 0 < len(proxy.requests) <= 32


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"user": {"token": "secret\nsecret"}}, "not one line"),
        ({"user": {"token": 1}}, "$.users[0].user.token"),
        ({"user": {"tokenFile": "absent"}}, "absent: No such file"),
        ({"user": {"as-groups": ["x"]}}, "need `as` too"),
        ({"user": {"as": "a\nb"}}, "control character"),
        ({"user": {"client-certificate-data": "YQ=="}}, "not a PEM pair"),
        ({"user": {"auth-provider": {"name": "gcp"}}}, "use an exec plugin"),
        ({"user": {"auth-provider": {"name": "oidc"}}}, "has no id-token"),
        ({"cluster": {"certificate-authority-data": "YQ=="}}, "not a PEM certificate"),
        ({"cluster": {"insecure-skip-tls-verify": True}}, "does not go with"),
        ({"cluster": {"server": None}}, "has no server"),
        ({"cluster": {"proxy-url": "ftp://me:secret@localhost"}}, "use http, https or socks5"),
        ({"cluster": {"proxy-url": "http://me:secret@localhost:port"}}, "not a valid URL"),
        ({"context": {"user": "b"}}, 'has no user "b"'),
        ({"context": {"cluster": "tset"}}, 'did you mean "test"?'),
    ],
)
def test_a_mistake_is_named_and_no_secret_is_shown(configure, fields, message):
    configure(**fields)

    assert message in failure()
    assert "secret" not in failure()
