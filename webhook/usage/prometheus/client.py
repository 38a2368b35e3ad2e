"""Instant queries to Prometheus, or to a server with its API. No error ever holds a secret."""

import os
import re
import time
from pathlib import Path
from threading import Event
from urllib.parse import urlencode

import msgspec
import urllib3
from msgspec import Struct

from webhook.cluster.credentials import Credentials
from webhook.cluster.kubeconfig import Cluster
from webhook.cluster.transport import make_pool
from webhook.errors import ClusterError, PlimsollError
from webhook.manifests.reader import decode
from webhook.usage.sources import HEADER_VARIABLE, TOKEN_VARIABLE, PrometheusOptions

MAX_SECONDS = 150
"""Longer than Prometheus' own limit of two minutes, so that its error is the one that is shown."""
MAX_REPLY_MEBIBYTES = 128
MAX_MESSAGE_LENGTH = 300
PAUSES = (1, 2, 4, 8, 16, 30)
"""The seconds to wait after each 429, unless the reply says how long."""

_HEADER = re.compile(r"([\w-]+):[ \t]*([ -~]+)", re.ASCII)
# Without these, Thanos and VictoriaMetrics leave out what an unavailable store holds.
_NO_PARTIAL_RESULTS = {"partial_response": "false", "deny_partial_response": "1"}
_CREDENTIALS = f"give credentials with --prometheus-token-file or {TOKEN_VARIABLE}"
_ADVICE = {401: _CREDENTIALS, 403: _CREDENTIALS, 404: "check the URL and its path prefix"}


class PrometheusError(PlimsollError):
    """Prometheus could not be reached, or refused a query."""


class QueryTooLargeError(PrometheusError):
    """The same query over fewer series, or less time, may succeed."""


class QueryTooLongError(QueryTooLargeError):
    """Only less time helps."""


class QueryTimeoutError(QueryTooLargeError):
    """It may be too large, or the server may be unwell."""


# As Prometheus, Thanos, Cortex, Mimir, VictoriaMetrics and the clouds' services word them.
_REFUSALS = {
    r"time range.* exceeds|length > limit|max-\S*query-length": QueryTooLongError,
    r"with 504|timed out|time-?out|deadline exceeded": QueryTimeoutError,
    r"too many samples|exceeded (\w+ )?limit|limit \d+ violated|err-mimir-max-|search\.max"
    r"|hit the max number of|data size limit": QueryTooLargeError,
}


class Sample(Struct, gc=False):
    metric: dict[str, str]
    value: tuple[float, str]
    amount: float = 0
    """It may be NaN or infinite."""

    def __post_init__(self) -> None:
        self.amount = float(self.value[1])


class _Data(Struct):
    result: list[Sample] | None = None


class _Response(Struct, rename="camel"):
    status: str
    data: _Data | None = None
    error: str = ""
    warnings: list[str] | None = None
    is_partial: bool = False


_decode = msgspec.json.Decoder(_Response).decode


class Prometheus:
    """Threads may share it."""

    def __init__(self, options: PrometheusOptions) -> None:
        self._url = options.url.rstrip("/")
        self._headers = _read_headers(options)
        self._parameters = _NO_PARTIAL_RESULTS
        self._closed = Event()
        self.refused_window = float("inf")
        """The shortest time range that it is known to refuse, in seconds."""
        server = Cluster(self._url, certificate_authority=options.ca_file or "")
        try:
            self._pool = make_pool(server, Credentials())
        except ClusterError as error:
            raise self._error(f"cannot be reached: {error}") from error

    def close(self) -> None:
        self._closed.set()
        self._pool.clear()

    def query(self, expression: str, at: int | None = None) -> list[Sample]:
        response, data = self._ask({"query": expression} | ({"time": at} if at else {}))
        try:
            body = _decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            body, flaw = None, str(error)
        if response.status != 200 or (body and body.status != "success"):
            cause = body.error[:2000] if body else data[:2000].decode(errors="replace")
            if response.status in _ADVICE or not cause or cause.lstrip().startswith("<"):
                cause = _ADVICE.get(response.status) or str(response.reason)
            text = f"responded with {response.status}: {cause}"
            kinds = (kind for words, kind in _REFUSALS.items() if re.search(words, text, re.I))
            raise self._error(text, next(kinds, PrometheusError))
        if body is None or body.data is None:
            flaw = "no data" if body else flaw
            raise self._error(f"did not send the result of a query ({flaw}); {_ADVICE[404]}")
        # Any warning that is not about the expression says that some data could not be read.
        missing = [each for each in body.warnings or () if not each.startswith("PromQL")]
        if missing or body.is_partial:
            raise self._error(": ".join(["sent a partial result, which may lack a peak", *missing]))
        return body.data.result or []

    def _ask(self, form: dict[str, str | int]) -> tuple[urllib3.BaseHTTPResponse, bytearray]:
        for pause in (*PAUSES, None):
            response, data = self._post(form | self._parameters)
            if response.status == 400 and b"partial_response" in data and self._parameters:
                self._parameters = {}  # Google's refuses a parameter that it does not know.
                return self._ask(form)
            if response.status != 429 or pause is None:
                break
            asked = response.headers.get("Retry-After", "")
            self._closed.wait(int(asked) if re.fullmatch(r"[0-9]{1,2}", asked) else pause)
        return response, data

    def _post(self, form: dict[str, str | int]) -> tuple[urllib3.BaseHTTPResponse, bytearray]:
        if self._closed.is_set():
            raise self._error("is no longer being read")
        data, deadline = bytearray(), time.monotonic() + MAX_SECONDS
        plain = {"Content-Type": "application/x-www-form-urlencoded", "Accept-Encoding": "gzip"}
        try:
            response = self._pool.urlopen(
                "POST",
                f"{self._url}/api/v1/query",
                body=urlencode(form),
                headers=plain | self._headers,
                timeout=urllib3.Timeout(connect=5, read=MAX_SECONDS),
                retries=False,
                redirect=False,
                preload_content=False,
            )
            while chunk := response.read1(1 << 20, decode_content=True):
                data += chunk
                if len(data) > MAX_REPLY_MEBIBYTES << 20 or time.monotonic() > deadline:
                    response.close()
                    limits = f"{MAX_REPLY_MEBIBYTES}Mi and {MAX_SECONDS} seconds"
                    raise self._error(f"sent a reply that did not end within {limits}")
        except (urllib3.exceptions.HTTPError, OSError) as error:
            cause = str(error.__cause__ or error)
            if "CERTIFICATE_VERIFY_FAILED" in cause:
                cause += "; name its CA with --prometheus-ca-file"
            raise self._error(f"cannot be reached: {cause}") from error
        if location := response.get_redirect_location():
            # Following it would hand the credentials to another address.
            raise self._error(f"redirects to {location.partition('?')[0]}; {_ADVICE[404]}")
        return response, data

    def _error(self, text: str, kind: type[PrometheusError] = PrometheusError) -> PrometheusError:
        """A proxy may repeat our headers in its error."""
        for value in self._headers.values():
            text = re.sub(rf"(?<!\w){re.escape(value.split()[-1])}(?!\w)", "***", text)
        return kind(f"Prometheus at {self._url} {' '.join(text.split())[:MAX_MESSAGE_LENGTH]}")


def _read_headers(options: PrometheusOptions) -> dict[str, str]:
    lines = _secret(options.header_file, "--prometheus-header-file", HEADER_VARIABLE).splitlines()
    if token := _secret(options.token_file, "--prometheus-token-file", TOKEN_VARIABLE):
        token = token.removeprefix("Bearer ")
        if not re.fullmatch(r"[!-~]+", token):
            raise PrometheusError("the token for Prometheus must be one word of ASCII")
        lines.append(f"Authorization: Bearer {token}")
    headers = {}
    for line in filter(None, map(str.strip, lines)):
        if not (found := _HEADER.fullmatch(line)):
            raise PrometheusError("each header for Prometheus must be a line of `Name: value`")
        headers[found[1].title()] = found[2]
    return headers


def _secret(file: str | None, flag: str, variable: str) -> str:
    """Errors name the flag and not the file, in case the secret was given in place of its path."""
    if file is None:
        return os.environ.get(variable, "").strip()
    try:
        text = decode(Path(file).read_bytes()).strip()
    except OSError as error:
        raise PrometheusError(f"cannot read the {flag}: {error.strerror}") from None
    if not text:
        raise PrometheusError(f"the {flag} is empty")
    return text
