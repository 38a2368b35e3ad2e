"""The admission port's certificate, replaced without a restart."""

import logging
import ssl
from tempfile import NamedTemporaryFile

from webhook.cluster.x509 import Pair, expiry
from webhook.errors import InputError
from webhook.server import metrics

log = logging.getLogger(__name__)


class LiveContext:
    """New connections get the latest good pair. Open ones carry on."""

    def __init__(self) -> None:
        self.context = _new_context()
        self.loaded = False
        self._tried: Pair | None = None

    def load(self, pair: Pair) -> None:
        self._tried = pair
        with NamedTemporaryFile(suffix=".pem") as file:
            file.write(pair.certificate + b"\n" + pair.key)
            file.flush()
            try:
                ends = expiry(pair.certificate)
                # A failed load leaves a context unable to shake hands, so try a spare one first.
                for context in (_new_context(), self.context):
                    context.load_cert_chain(file.name, password="")
            except (ssl.SSLError, ValueError) as error:
                cause = "the TLS certificate and key must be a matching, unencrypted PEM pair"
                raise InputError(cause) from error
        self.loaded = True
        metrics.CERTIFICATE_EXPIRY.set(ends.timestamp())
        log.info("certificate loaded", extra={"expires": ends})

    def follow(self, pair: Pair | None) -> None:
        if pair is not None and pair != self._tried:
            try:
                self.load(pair)
            except InputError as error:
                log.error("keeping the last good certificate", extra={"cause": str(error)})
            except OSError as error:
                self._tried = None
                log.error("cannot write the certificate to load it", extra={"cause": str(error)})


def _new_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    return context
