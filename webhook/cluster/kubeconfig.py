"""Which cluster to use and as whom, found as kubectl finds it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Struct, field

from webhook.errors import ClusterError, InputError
from webhook.manifests.reader import read_documents
from webhook.text import did_you_mean, quoted

T = TypeVar("T")

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class Extension(Struct):
    name: str
    extension: Any = None


class Cluster(Struct, rename="kebab", omit_defaults=True):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: bytes = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: list[Extension] = []


class EnvVar(Struct):
    name: str
    value: str = ""


class ExecPlugin(Struct, rename="camel"):
    command: str = ""
    api_version: str = ""
    args: list[str] = []
    env: list[EnvVar] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] = ""


class AuthProvider(Struct):
    name: str = ""
    config: dict[str, str] = {}


class User(Struct, rename="kebab"):
    token: str = ""
    token_file: str = field(name="tokenFile", default="")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: bytes = b""
    client_key: str = ""
    client_key_data: bytes = b""
    exec: ExecPlugin | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = field(name="as", default="")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class Context(NamedTuple):
    """A context with its cluster and user looked up. A pod's service account has no name."""

    name: str | None
    cluster: Cluster
    user: User
    namespace: str


class _ContextNames(Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(Struct):
    """An item of `clusters`, `users` or `contexts`."""

    name: str = ""
    cluster: Cluster = field(default_factory=Cluster)
    user: User = field(default_factory=User)
    context: _ContextNames = field(default_factory=_ContextNames)


class _File(Struct, rename="kebab"):
    current_context: str = ""
    clusters: list[_Entry] = []
    users: list[_Entry] = []
    contexts: list[_Entry] = []


def load_context(kubeconfig: str | None = None, name: str | None = None) -> Context:
    """The named or current context of the kubeconfig, or else that of the pod that we run in."""
    source = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    # Path.expanduser would raise for a user who has no home, as in many containers.
    paths = map(os.path.expanduser, filter(None, source.split(os.pathsep)))
    files = [file for path in paths if (file := _read(Path(path)))]
    name = name or next((file.current_context for file in files if file.current_context), None)
    if not name and not kubeconfig and os.environ.get("KUBERNETES_SERVICE_HOST"):
        return _pod_context()
    if not files:
        raise ClusterError(f"no cluster is configured: there is no kubeconfig at {source}")
    if not name:
        raise ClusterError(f"no cluster is configured: {source} has no current context")

    def look_up(kind: str, wanted: str, entries: Mapping[str, T]) -> T:
        if wanted not in entries:
            hint = did_you_mean(wanted, entries)
            raise ClusterError(f"{source} has no {kind} {quoted(wanted)}{hint}")
        return entries[wanted]

    files.reverse()  # The first file that defines a name wins.
    contexts = {entry.name: entry.context for file in files for entry in file.contexts}
    clusters = {entry.name: entry.cluster for file in files for entry in file.clusters}
    users = {entry.name: entry.user for file in files for entry in file.users}
    context = look_up("context", name, contexts)
    cluster = look_up("cluster", context.cluster, clusters)
    if not cluster.server:
        raise ClusterError(f"the cluster {quoted(context.cluster)} in {source} has no server")
    if "://" not in cluster.server:
        cluster.server = f"http://{cluster.server}"
    needs_user = context.user and uses_tls(cluster)
    user = look_up("user", context.user, users) if needs_user else users.get(context.user, User())
    return Context(name, cluster, user, context.namespace or "default")


def uses_tls(cluster: Cluster) -> bool:
    return cluster.server.lower().startswith("https://")


def data_or_file(data: bytes, path: str) -> bytes:
    """A value that a kubeconfig may give inline or as a file. Empty if it gives neither."""
    try:
        return data or (Path(path).read_bytes() if path else b"")
    except OSError as error:
        raise ClusterError(f"cannot read {path}: {error.strerror}") from error


def _pod_context() -> Context:
    host = os.environ["KUBERNETES_SERVICE_HOST"]
    port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Cluster(server, certificate_authority=str(SERVICE_ACCOUNT / "ca.crt"))
    namespace = SERVICE_ACCOUNT / "namespace"
    return Context(
        None,
        cluster,
        User(token_file=str(SERVICE_ACCOUNT / "token")),
        namespace.read_text().strip() if namespace.exists() else "default",
    )


def _read(path: Path) -> _File | None:
    """One kubeconfig, with the paths in it made absolute. None if it does not exist."""
    try:
        documents = read_documents(path.read_bytes(), str(path))
        file = msgspec.convert(_cleaned(documents[0].value) if documents else {}, _File)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ClusterError(f"cannot use the kubeconfig {path}: {error.strerror}") from error
    except InputError as error:
        raise ClusterError(f"cannot use the kubeconfig {error}") from error
    except msgspec.ValidationError as error:
        raise ClusterError(f"cannot use the kubeconfig {path}: {error}") from error

    def absolute(name: str) -> str:
        return name and str(path.absolute().parent / name)

    for cluster in (entry.cluster for entry in file.clusters):
        cluster.certificate_authority = absolute(cluster.certificate_authority)
    for user in (entry.user for entry in file.users):
        user.token_file = absolute(user.token_file)
        user.client_certificate = absolute(user.client_certificate)
        user.client_key = absolute(user.client_key)
        if user.exec and os.sep in user.exec.command:  # A bare name is looked up in PATH.
            user.exec.command = absolute(user.exec.command)
    return file


def _cleaned(value: Any, key: str = "") -> Any:
    """Drop what kubectl ignores: fields that are null, and line breaks in base64."""
    if isinstance(value, dict):
        return {name: _cleaned(item, name) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_cleaned(item) for item in value]
    return "".join(value.split()) if isinstance(value, str) and key.endswith("-data") else value
