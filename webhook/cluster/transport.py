"""A pool of connections to a cluster, with the TLS and proxy settings that kubectl would use."""

import os
import socket
import ssl
from contextlib import suppress
from ipaddress import ip_address, ip_network
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

import urllib3
from urllib3.contrib.socks import SOCKSProxyManager
from urllib3.util import Url, parse_url

from webhook.cluster.credentials import Credentials
from webhook.cluster.kubeconfig import Cluster, data_or_file, uses_tls
from webhook.errors import ClusterError

MAX_IDLE_CONNECTIONS = 64
"""More than the threads that share a client, so that none repeats the TLS handshake."""

_SOCKET_OPTIONS = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    # Keep-alive probes stop a NAT from forgetting an idle connection.
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *([(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 30)] if hasattr(socket, "TCP_KEEPIDLE") else []),
]


def make_pool(cluster: Cluster, credentials: Credentials) -> urllib3.PoolManager:
    tls = _tls_context(cluster, credentials) if uses_tls(cluster) else None
    options: dict[str, Any] = {
        "maxsize": MAX_IDLE_CONNECTIONS,
        "socket_options": _SOCKET_OPTIONS,
        "ssl_context": tls,
        "server_hostname": cluster.tls_server_name or None,
    }
    proxy = choose_proxy(cluster)
    if proxy is None:
        return urllib3.PoolManager(**options)
    if proxy.scheme in ("socks5", "socks5h"):
        # With socks5h the proxy resolves the server's name, as it always does for kubectl.
        return SOCKSProxyManager(proxy._replace(scheme="socks5h").url, **options)
    if proxy.scheme not in ("http", "https"):
        raise ClusterError(f"the proxy's scheme is {proxy.scheme}; use http, https or socks5")
    login = urllib3.make_headers(proxy_basic_auth=proxy.auth and unquote(proxy.auth, "latin-1"))
    address = proxy._replace(auth=None).url
    return urllib3.ProxyManager(address, proxy_headers=login, proxy_ssl_context=tls, **options)


def choose_proxy(cluster: Cluster) -> Url | None:
    """The cluster's `proxy-url`, or else the proxy that the environment names for its server."""
    server = _parse(cluster.server, "the cluster's server")
    proxy = cluster.proxy_url
    if not proxy and not _is_direct(server):
        proxy = _environment(f"{server.scheme}_proxy")
    return _parse(proxy if "://" in proxy else f"http://{proxy}", "the proxy") if proxy else None


def _is_direct(server: Url) -> bool:
    """Go's rules for NO_PROXY. Python's own know neither CIDR ranges nor loopback."""
    host = (server.host or "").strip("[]")
    port = server.port or (443 if server.scheme == "https" else 80)
    for entry in ["127.0.0.0/8", "::1", *_environment("no_proxy").lower().split(",")]:
        pattern = entry.strip().removesuffix(f":{port}").strip("[]")
        with suppress(ValueError):
            if ip_address(host) in ip_network(pattern, strict=False):
                return True
        subdomains = "." + pattern.removeprefix("*").removeprefix(".")
        if pattern and (pattern in ("*", host) or host.endswith(subdomains)):
            return True
    return host == "localhost"


def _environment(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _parse(url: str, what: str) -> Url:
    try:
        return parse_url(url)
    except ValueError:
        raise ClusterError(f"{what} is not a valid URL") from None  # It may hold a password.


def _tls_context(cluster: Cluster, credentials: Credentials) -> ssl.SSLContext:
    # Not ssl.create_default_context: from Python 3.13 it refuses a CA without key identifiers.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # The CA may be an intermediate one.
    authority = data_or_file(cluster.certificate_authority_data, cluster.certificate_authority)
    if authority and cluster.insecure_skip_tls_verify:
        raise ClusterError("insecure-skip-tls-verify does not go with a certificate-authority")
    if cluster.insecure_skip_tls_verify:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    elif authority:
        try:
            tls.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError) as error:
            raise ClusterError("the certificate-authority is not a PEM certificate") from error
    else:
        tls.load_default_certs()
    if credentials.certificate:
        # `ssl` reads a key only from a file. No other user can open this directory.
        with TemporaryDirectory() as directory:
            pair = Path(directory, "client.pem")
            pair.write_bytes(credentials.certificate + b"\n" + credentials.key)
            try:
                tls.load_cert_chain(pair, password="")
            except ssl.SSLError as error:
                raise ClusterError("the client certificate and key are not a PEM pair") from error
    return tls
