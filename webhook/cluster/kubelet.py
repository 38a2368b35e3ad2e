"""Requests straight to kubelets, so that the audit pod needs no right to `nodes/proxy`."""

import threading
import time
from collections.abc import Iterator

import urllib3
from msgspec.json import decode

from webhook.cluster.client import CONNECT_TIMEOUT, PIECE_BYTES, ApiError, Client
from webhook.cluster.credentials import Credentials
from webhook.cluster.kubeconfig import Cluster
from webhook.cluster.objects import collection
from webhook.cluster.priority import PRIORITY
from webhook.cluster.transport import make_pool
from webhook.errors import ClusterError

MAX_RESPONSE_BYTES = 32 << 20
_TOKEN_SECONDS = 600


class KubeletClient:
    """Any kubelet sees our token, so it is that of an account with no other right."""

    def __init__(self, client: Client, account: str, *, insecure: bool) -> None:
        self._client = client
        self._token_path = f"{collection(client.namespace, 'serviceaccounts')}/{account}/token"
        self._token, self._renew_at = "", 0.0
        self._lock = threading.Lock()
        # No proxy is for the nodes' addresses, and none is ever chosen for localhost.
        trust = Cluster("https://localhost", insecure_skip_tls_verify=insecure)
        if not insecure:
            trust.certificate_authority = client.cluster.certificate_authority
            trust.certificate_authority_data = client.cluster.certificate_authority_data
        self._pool = make_pool(trust, Credentials())

    def pieces(self, address: str, path: str, timeout: float) -> Iterator[bytes]:
        PRIORITY.give_way()
        headers = {"Authorization": f"Bearer {self._current_token()}", "Accept-Encoding": "gzip"}
        try:
            with self._pool.urlopen(
                "GET",
                f"https://{address}{path}",
                headers=headers,
                timeout=urllib3.Timeout(connect=min(timeout, CONNECT_TIMEOUT), read=timeout),
                retries=False,
                redirect=False,
                preload_content=False,
            ) as response:
                if response.status != 200:
                    raise ClusterError(f"the kubelet responded with {response.status}")
                for _ in range(MAX_RESPONSE_BYTES // PIECE_BYTES):
                    if not (piece := response.read(PIECE_BYTES)):
                        return
                    yield piece
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                cause = "the cluster's CA did not sign its kubelet's certificate"
                raise ClusterError(f"{cause}; see the value audit.kubelets.insecureTLS") from error
            raise ApiError("its kubelet could not be reached") from error

    def _current_token(self) -> str:
        with self._lock:
            if time.monotonic() >= self._renew_at:
                request = {"spec": {"expirationSeconds": _TOKEN_SECONDS}}
                try:
                    granted = self._client.request("POST", self._token_path, request)
                except ApiError as error:
                    raise ClusterError(f"no token for kubelets: {error}") from error
                self._token = decode(granted)["status"]["token"]
                self._renew_at = time.monotonic() + _TOKEN_SECONDS / 2
            return self._token
