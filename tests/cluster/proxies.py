"""HTTP, HTTPS and SOCKS5 proxies on loopback. They connect only to the test's API server."""

import socket
import ssl
from base64 import b64decode

from tests.cluster.relay import Relay


class Proxy(Relay):
    """`requests` has the host and the `user:password` that each connection asked with."""

    def __init__(self, scheme, api):
        self.scheme = scheme
        self.requests = []
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(api.directory / "server.crt", api.directory / "server.key")
        super().__init__(api.port)

    def url(self, login=""):
        return f"{self.scheme}://{login and login + '@'}127.0.0.1:{self.port}"

    def _pump(self, near, far, frozen):
        if self.scheme == "https":
            near = self._tls.wrap_socket(near.dup(), server_side=True)
        with near, near.makefile("rwb", buffering=0) as stream:
            handshake = self._socks5 if self.scheme == "socks5" else self._connect
            stream.write(handshake(stream))
            super()._pump(near, far, frozen)

    def _connect(self, stream):
        host = stream.readline().split()[1].decode().rpartition(":")[0]
        login = ""
        while line := stream.readline().strip():
            if line.lower().startswith(b"proxy-authorization: basic "):
                login = b64decode(line.split()[-1]).decode()
        self.requests.append((host, login))
        return b"HTTP/1.1 200 OK\r\n\r\n"

    def _socks5(self, stream):
        """RFC 1928, with the password of RFC 1929."""

        def field():
            return stream.read(stream.read(1)[0])

        stream.read(1)
        has_password = 2 in field()
        stream.write(b"\5\2" if has_password else b"\5\0")
        login = ""
        if has_password:
            stream.read(1)
            login = f"{field().decode()}:{field().decode()}"
            stream.write(b"\1\0")
        is_name = stream.read(4)[3] == 3
        host = field().decode() if is_name else socket.inet_ntoa(stream.read(4))
        stream.read(2)
        self.requests.append((host, login))
        return b"\5\0\0\1" + bytes(6)
