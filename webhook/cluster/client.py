"""Requests to an API server."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import urlencode

import msgspec
import urllib3

from webhook import __version__
from webhook.cluster.credentials import get_credentials, impersonation_headers, refresh_id_token
from webhook.cluster.kubeconfig import Cluster, load_context
from webhook.cluster.priority import PRIORITY
from webhook.cluster.transport import make_pool
from webhook.errors import ClusterError
from webhook.kube.decoding import decode_stored

T = TypeVar("T")

JSON = "application/json"
APPLY = "application/apply-patch+yaml"
PIECE_BYTES = 64 << 10
CONNECT_TIMEOUT = 5.0
TIMEOUT = 60.0

# Retry once on an idle connection that has died, and when a busy API server sends Retry-After.
# urllib3 retries neither POST nor PATCH.
_RETRIES = urllib3.Retry(
    total=None, connect=0, read=1, status=5, other=0, redirect=False, raise_on_status=False
)


class ApiError(ClusterError):
    """A failed request. `status` is its HTTP status, or 0 if no response came."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status

    @property
    def timed_out(self) -> bool:
        """Whether the server stayed silent, as opposed to refusing the connection."""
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


class _Session(NamedTuple):
    """Connections and headers for one set of credentials."""

    pool: urllib3.PoolManager
    headers: urllib3.HTTPHeaderDict
    expires: float


class Client:
    """One cluster, found as kubectl finds it: by kubeconfig, or else as the pod that we run in.

    Threads may share it. Every failure is a ClusterError of one line.
    """

    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        self._kubeconfig = kubeconfig
        self._context = load_context(kubeconfig, context)
        self._lock = threading.Lock()
        self._session = self._new_session()

    @property
    def name(self) -> str:
        """Of the context. A pod has none."""
        return self._context.name or ""

    @property
    def server(self) -> str:
        """The API server's URL."""
        return self._context.cluster.server.rstrip("/")

    @property
    def cluster(self) -> Cluster:
        return self._context.cluster

    @property
    def namespace(self) -> str:
        """The namespace that kubectl would use without `--namespace`."""
        return self._context.namespace

    def get(self, path: str, into: type[T], *, timeout: float = TIMEOUT, **query: Any) -> T:
        """One object, decoded into a msgspec type."""
        body = self.request("GET", path, timeout=timeout, **query)
        try:
            return decode_stored(body, into)
        except msgspec.DecodeError as error:
            raise ApiError(f"cannot read the response of {self.server}: {error}") from error

    def find(self, path: str, into: type[T], *, timeout: float = TIMEOUT) -> T | None:
        """Like `get`, but None if there is no such object."""
        try:
            return self.get(path, into, timeout=timeout)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def pages(
        self, path: str, item: type[T], *, limit: int = 500, **query: Any
    ) -> Iterator[Page[T]]:
        """A whole list, as of one instant. `item` may be `msgspec.Raw`, for each item's bytes."""
        query["limit"] = limit
        while True:
            page = self.get(path, Page[item], **query)  # type: ignore[valid-type]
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
        timeout: float = TIMEOUT,
        **query: Any,
    ) -> bytes:
        """Send `body` as JSON and return the response's body."""
        headers = {"Accept": JSON, "Accept-Encoding": "gzip", "Content-Type": content_type}
        with self._open(method, path, body, headers, timeout, query) as response:
            return response.data

    def pieces(self, path: str, *, timeout: float) -> Iterator[bytes]:
        """A long response's body, which is never all in memory."""
        PRIORITY.give_way()
        headers = {"Accept": JSON, "Accept-Encoding": "gzip"}
        with self._open("GET", path, None, headers, timeout, {}) as response:
            while piece := response.read(PIECE_BYTES):
                yield piece

    @contextmanager
    def stream(self, path: str, *, timeout: float, **query: Any) -> Iterator[Iterator[bytes]]:
        """The lines of a watch as they come. It fails after `timeout` seconds of silence."""
        with self._open("GET", path, None, {"Accept": JSON}, timeout, query) as response:
            yield iter(response)

    def _new_session(self) -> _Session:
        cluster, user = self._context.cluster, self._context.user
        credentials = get_credentials(cluster, user)
        headers = urllib3.HTTPHeaderDict(impersonation_headers(user))
        headers["User-Agent"] = f"plimsoll/{__version__}"
        if credentials.authorization:
            headers["Authorization"] = credentials.authorization
        return _Session(make_pool(cluster, credentials), headers, credentials.expires)

    def _renew(self, stale: _Session, *, reload: bool = False) -> _Session:
        """Get new credentials, once for all the threads that found the same ones stale."""
        with self._lock:
            if self._session is stale:
                if reload:
                    self._reload_kubeconfig()
                self._session = self._new_session()
            return self._session

    def _reload_kubeconfig(self) -> None:
        """A new login may have rewritten it, perhaps for another cluster."""
        if self._context.user.auth_provider:
            refresh_id_token(self._kubeconfig, self._context.name)
        latest = load_context(self._kubeconfig, self._context.name)
        if latest.cluster.server != self._context.cluster.server:
            raise ClusterError(f"the kubeconfig no longer points to {self.server}")
        self._context = latest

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
        content = None if body is None else msgspec.json.encode(body)

        def send(session: _Session) -> urllib3.BaseHTTPResponse:
            return session.pool.urlopen(
                method,
                self.server + target,
                redirect=False,
                body=content,
                headers=session.headers | headers,
                timeout=urllib3.Timeout(connect=min(timeout, CONNECT_TIMEOUT), read=timeout),
                retries=_RETRIES,
                preload_content=False,
            )

        session = self._session
        try:
            if time.time() >= session.expires:
                session = self._renew(session)
            response = send(session)
            if response.status == 401:
                response.drain_conn()
                response = send(self._renew(session, reload=True))
            with response:
                if not 200 <= response.status < 300:
                    raise self._error(response, path)
                yield response
        except (urllib3.exceptions.HTTPError, OSError) as error:
            # What broke this connection has probably broken the idle ones too.
            self._session.pool.clear()
            route = " through its proxy" if type(session.pool) is not urllib3.PoolManager else ""
            message = f"cannot reach the cluster at {self.server}{route}: {_cause(error)}"
            raise ApiError(message) from error

    def _error(self, response: urllib3.BaseHTTPResponse, path: str) -> ApiError:
        try:
            reason = _one_line(msgspec.json.decode(response.data, type=_Status).message)
        except msgspec.DecodeError:
            reason = str(response.reason)
        oidc = self._context.user.auth_provider is not None
        advice = "log in again" + (", or install kubectl to refresh the id-token" if oidc else "")
        messages = {
            401: f"the cluster at {self.server} does not accept these credentials; {advice}",
            403: f"permission refused: {reason}",
            410: f"the list of {path} expired before its last page was read; try again",
        }
        other = f"the cluster responded with {response.status} for {path}: {reason}"
        return ApiError(messages.get(response.status, other), response.status)


def _root(error: BaseException) -> BaseException:
    # With a SOCKS proxy, urllib3 raises this error without `from`.
    is_unchained = isinstance(error, urllib3.exceptions.NewConnectionError)
    cause = error.__context__ if is_unchained else error.__cause__
    return error if cause is None else _root(cause)


def _cause(error: BaseException) -> str:
    """The innermost cause: the layers around it only repeat the address."""
    root = _root(error)
    return _one_line(getattr(root, "strerror", None) or str(root))


def _one_line(text: str) -> str:
    return " ".join(text.split())
