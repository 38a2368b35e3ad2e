"""The token, client certificate and impersonation headers of a kubeconfig's user."""

import math
import os
import subprocess
import time
from base64 import b64encode
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from webhook.cluster.kubeconfig import Cluster, ExecPlugin, User, data_or_file, uses_tls
from webhook.errors import ClusterError
from webhook.text import quoted

TOKEN_FILE_SECONDS = 60
"""How often a token file is read again. The kubelet replaces a pod's well before it expires."""
_REFRESH_SECONDS = 30


class Credentials(NamedTuple):
    authorization: str = ""
    """The value of the Authorization header."""
    certificate: bytes = b""
    key: bytes = b""
    expires: float = math.inf
    """When to get new ones, in seconds since the epoch."""


class _ExecStatus(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _ExecCredential(msgspec.Struct):
    status: _ExecStatus


def get_credentials(cluster: Cluster, user: User) -> Credentials:
    """Read the user's files or run its plugin. As with kubectl, plain HTTP gets no credentials."""
    if not uses_tls(cluster):
        return Credentials()
    certificate = data_or_file(user.client_certificate_data, user.client_certificate)
    key = data_or_file(user.client_key_data, user.client_key)
    authorization, expires = "", math.inf
    if user.token_file:
        authorization = _bearer(data_or_file(b"", user.token_file).decode("latin-1"))
        expires = time.time() + TOKEN_FILE_SECONDS
    elif user.token:
        authorization = _bearer(user.token)
    elif user.username:
        authorization = "Basic " + b64encode(f"{user.username}:{user.password}".encode()).decode()
    elif provider := user.auth_provider:
        if provider.name != "oidc":
            name = quoted(provider.name)
            raise ClusterError(f"the auth-provider {name} is not supported; use an exec plugin")
        if not provider.config.get("id-token"):
            raise ClusterError("the oidc auth-provider has no id-token; run kubectl to get one")
        authorization = _bearer(provider.config["id-token"])
    elif user.exec and not certificate:
        return _run_plugin(user.exec, cluster)
    return Credentials(authorization, certificate, key, expires)


def refresh_id_token(kubeconfig: str | None, context: str | None) -> None:
    """Have kubectl renew an `oidc` auth-provider's id-token, which it saves in the kubeconfig."""
    command = ["kubectl", f"--context={context or ''}", "get", "--raw=/version"]
    env = os.environ | ({"KUBECONFIG": kubeconfig} if kubeconfig else {})
    # If this fails, the old token is refused again, and that error says what to do.
    with suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(
            command,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            timeout=_REFRESH_SECONDS,
        )


def impersonation_headers(user: User) -> list[tuple[str, str]]:
    if not user.as_user and (user.as_uid or user.as_groups or user.as_user_extra):
        raise ClusterError("the kubeconfig's as-uid, as-groups and as-user-extra need `as` too")
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if not all(value.isprintable() for _, value in headers):
        raise ClusterError("the kubeconfig's `as` fields hold a control character")
    # The API server reads UTF-8, and Python sends each character of a header as one byte.
    return [(name, value.encode().decode("latin-1")) for name, value in headers if value]


def _bearer(token: str) -> str:
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise ClusterError("the token is empty, or is not one line of ASCII")
    return f"Bearer {token}"


def _run_plugin(plugin: ExecPlugin, cluster: Cluster) -> Credentials:
    name = f"the credential plugin {quoted(plugin.command, 200)}"
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise ClusterError(f"{name} needs a terminal on standard input")
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster)
    info = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    env = os.environ | {variable.name: variable.value for variable in plugin.env}
    try:
        # The plugin shares our standard error, where it asks the user to log in or says why it
        # failed. There is no timeout, since logging in takes as long as the user does.
        done = subprocess.run(
            [plugin.command, *plugin.args],
            env=env | {"KUBERNETES_EXEC_INFO": msgspec.json.encode(info).decode()},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
    except OSError as error:
        hint = plugin.install_hint and f". {' '.join(plugin.install_hint.split())}"
        raise ClusterError(f"cannot run {name}: {error.strerror}{hint}") from error
    if done.returncode:
        raise ClusterError(f"{name} failed with exit code {done.returncode}")
    try:
        status = msgspec.json.decode(done.stdout, type=_ExecCredential).status
    except ValueError as error:
        raise ClusterError(f"{name} did not print an ExecCredential: {error}") from error
    if not status.token and not (status.client_certificate_data and status.client_key_data):
        raise ClusterError(f"{name} gave neither a token nor a certificate with its key")
    return Credentials(
        _bearer(status.token) if status.token else "",
        (status.client_certificate_data or "").encode(),
        (status.client_key_data or "").encode(),
        status.expiration_timestamp.timestamp() if status.expiration_timestamp else math.inf,
    )


def _cluster_info(cluster: Cluster) -> dict[str, Any]:
    extensions = {each.name: each.extension for each in cluster.extensions}
    authority = data_or_file(cluster.certificate_authority_data, cluster.certificate_authority)
    inlined = msgspec.structs.replace(
        cluster, certificate_authority="", certificate_authority_data=authority, extensions=[]
    )
    config = extensions.get("client.authentication.k8s.io/exec")
    return {**msgspec.to_builtins(inlined), "config": config}
