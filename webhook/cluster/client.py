"""Requests to an API server. The `kubernetes` package gives credentials and transport only."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

import msgspec
import urllib3
from kubernetes import client, config
from kubernetes.config.kube_config import KubeConfigMerger

from webhook import __version__
from webhook.errors import ClusterError
from webhook.text import did_you_mean, quoted

T = TypeVar("T")

JSON = "application/json"
CONNECT_TIMEOUT = 5.0
TIMEOUT = 60.0

# A kept connection may have died, and a busy API server says when to come back. urllib3 repeats
# neither POST nor PATCH.
_RETRIES = urllib3.Retry(
    total=None, connect=0, read=1, status=5, other=0, redirect=False, raise_on_status=False
)


class ApiError(ClusterError):
    """A failed request. `status` is its HTTP status, or 0 if no answer came."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status

    @property
    def timed_out(self) -> bool:
        """Nothing came, not even a refusal."""
        return isinstance(_root(self), TimeoutError)


class ListMeta(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = msgspec.field(name="continue", default="")
    remaining_item_count: int | None = None


class Page(msgspec.Struct, Generic[T]):
    """One page of a list."""

    metadata: ListMeta
    items: list[T] | None
    """Some lists say null when they are empty."""


class _Status(msgspec.Struct):
    message: str


class Client:
    """One cluster, found as kubectl finds it: by kubeconfig, or else as the pod that we run in.

    Threads may share it. Every failure is a ClusterError of one line.
    """

    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        self._kubeconfig = kubeconfig
        self._context = context
        self._connect()

    @property
    def server(self) -> str:
        """The API server's URL."""
        return str(self._api.configuration.host)

    def get(self, path: str, into: type[T], *, timeout: float = TIMEOUT, **query: Any) -> T:
        """One object, decoded into a msgspec type."""
        return self._decode(self.request("GET", path, timeout=timeout, **query), into)

    def find(self, path: str, into: type[T], *, timeout: float = TIMEOUT) -> T | None:
        """Like `get`, but None if there is no such object."""
        try:
            return self.get(path, into, timeout=timeout)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def pages(
        self, path: str, item: type[T], *, limit: int = 500, accept: str = JSON, **query: Any
    ) -> Iterator[Page[T]]:
        """A whole list, as of one instant. `item` may be `msgspec.Raw`, for each item's bytes."""
        query["limit"] = limit
        while True:
            body = self.request("GET", path, accept=accept, **query)
            page = self._decode(body, Page[item])  # type: ignore[valid-type]
            yield page
            if not page.metadata.next_page:
                return
            query["continue"] = page.metadata.next_page

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        content_type: str = JSON,
        accept: str = JSON,
        timeout: float = TIMEOUT,
        **query: Any,
    ) -> bytes:
        """Send `body` as JSON and return the answer's bytes."""
        headers = {"Accept": accept, "Accept-Encoding": "gzip", "Content-Type": content_type}
        with self._open(method, path, body, headers, timeout, query) as response:
            return response.data

    @contextmanager
    def stream(
        self, path: str, *, accept: str = JSON, timeout: float, **query: Any
    ) -> Iterator[Iterator[bytes]]:
        """The lines of a watch as they come. `timeout` is the longest silence that is borne."""
        with self._open("GET", path, None, {"Accept": accept}, timeout, query) as response:
            yield iter(response)

    def _connect(self) -> None:
        self._api = client.ApiClient(_configuration(self._kubeconfig, self._context))

    @contextmanager
    def _open(
        self,
        method: str,
        path: str,
        body: object,
        headers: dict[str, str],
        timeout: float,
        query: dict[str, object],
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        target = f"{path}?{urlencode(query)}" if query else path
        try:
            response = self._send(method, target, body, headers, timeout)
            if response.status == 401:
                # The library would notice a rotated token a minute later, or in a file never.
                response.drain_conn()
                self._connect()
                response = self._send(method, target, body, headers, timeout)
            with response:
                if not 200 <= response.status < 300:
                    raise self._refusal(response, path)
                yield response
        except (urllib3.exceptions.HTTPError, config.ConfigException, OSError) as error:
            # The other kept connections have probably died the same death.
            self._api.rest_client.pool_manager.clear()
            raise ApiError(f"cannot reach the cluster at {self.server}: {_cause(error)}") from error

    def _send(
        self, method: str, target: str, body: object, headers: dict[str, str], timeout: float
    ) -> urllib3.BaseHTTPResponse:
        credentials = self._api.configuration.auth_settings().values()
        pool: urllib3.PoolManager = self._api.rest_client.pool_manager
        return pool.urlopen(
            method,
            self.server + target,
            redirect=False,
            body=None if body is None else msgspec.json.encode(body),
            headers={
                "User-Agent": f"plimsoll/{__version__}",
                **headers,
                **{entry["key"]: entry["value"].strip() for entry in credentials},
            },
            timeout=urllib3.Timeout(connect=min(timeout, CONNECT_TIMEOUT), read=timeout),
            retries=_RETRIES,
            preload_content=False,
        )

    def _refusal(self, response: urllib3.BaseHTTPResponse, path: str) -> ApiError:
        try:
            said = _one_line(msgspec.json.decode(response.data, type=_Status).message)
        except msgspec.DecodeError:
            said = str(response.reason)
        messages = {
            401: f"the cluster at {self.server} does not accept these credentials; log in again",
            403: f"permission refused: {said}",
            410: f"the list of {path} expired before its last page was read; try again",
        }
        other = f"the cluster answered {response.status} for {path}: {said}"
        return ApiError(messages.get(response.status, other), response.status)

    def _decode(self, body: bytes, into: type[T]) -> T:
        try:
            return msgspec.json.decode(body, type=into)
        except msgspec.DecodeError as error:
            raise ApiError(f"cannot read the answer of {self.server}: {error}") from error


def _configuration(kubeconfig: str | None, context: str | None) -> Any:
    configuration = client.Configuration()
    configuration.connection_pool_maxsize = 16
    configuration.keep_alive = True
    paths = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    found = any(Path(path).expanduser().is_file() for path in paths.split(os.pathsep))
    if not found and (kubeconfig or context or "KUBERNETES_SERVICE_HOST" not in os.environ):
        raise ClusterError(f"no cluster is configured: there is no kubeconfig at {paths}")
    try:
        if found:
            config.load_kube_config(paths, _choose_context(paths, context), configuration)
        else:
            config.load_incluster_config(configuration)
    except ClusterError:
        raise
    except Exception as error:  # The library lets whatever a malformed file causes escape.
        source = f"the kubeconfig {paths}" if found else "the pod's service account"
        raise ClusterError(f"cannot use {source}: {_cause(error)}") from error
    return configuration


def _choose_context(paths: str, wanted: str | None) -> str:
    """Of several files kubectl takes the first one's current context, the library the last's."""
    merged = KubeConfigMerger(paths)
    current = (file.get("current-context") for file in merged.config_files.values())
    name = wanted or next(filter(None, current), None)
    if name is None:
        raise ClusterError(f"no cluster is configured: {paths} has no current context")
    known = [entry["name"] for entry in merged.config["contexts"].value]
    if name not in known:
        raise ClusterError(f"{paths} has no context {quoted(name)}{did_you_mean(name, known)}")
    return str(name)


def _root(error: BaseException) -> BaseException:
    return error if error.__cause__ is None else _root(error.__cause__)


def _cause(error: BaseException) -> str:
    """The innermost cause: the layers around it only repeat the address."""
    root = _root(error)
    return _one_line(getattr(root, "strerror", None) or str(root))


def _one_line(text: str) -> str:
    return " ".join(text.split())
