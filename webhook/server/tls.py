"""The admission port's certificate, replaced without a restart."""

import asyncio
import logging
import ssl
from tempfile import NamedTemporaryFile

from webhook.errors import InputError
from webhook.replica.x509 import KeyPair, expiry
from webhook.server import metrics
from webhook.server.provider import Provider

log = logging.getLogger(__name__)


class CertificateWatcher:
    """New connections get the latest valid certificate. Open ones are not affected."""

    def __init__(self, provider: Provider) -> None:
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.minimum_version = ssl.TLSVersion.TLSv1_2
        self.loaded = False
        self._provider = provider
        self._last_tried: KeyPair | None = None
        self._load_if_changed()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(0.1)
            try:
                self._load_if_changed()
            except InputError as error:
                log.error("keeping the last good certificate", extra={"cause": str(error)})
            except OSError as error:
                self._last_tried = None
                log.error("cannot write the certificate to load it", extra={"cause": str(error)})

    def _load_if_changed(self) -> None:
        pair = self._provider.certificate
        if pair is None or pair == self._last_tried:
            return
        self._last_tried = pair
        with NamedTemporaryFile(suffix=".pem") as file:
            file.write(pair.certificate + b"\n" + pair.key)
            file.flush()
            try:
                expires = expiry(pair.certificate)
                # A failed load breaks a context's handshakes, so try a spare context first.
                for context in (ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self.context):
                    context.load_cert_chain(file.name, password="")
            except (ssl.SSLError, ValueError) as error:
                cause = "the TLS certificate and key must be a matching, unencrypted PEM pair"
                raise InputError(cause) from error
        self.loaded = True
        metrics.CERTIFICATE_EXPIRY.set(expires.timestamp())
        log.info("certificate loaded", extra={"expires": expires})
