"""A TCP relay on loopback: a stand-in for a Service, and a network that can fail."""

import selectors
import socket
import threading
from contextlib import suppress
from itertools import count


class Relay:
    """Passes each new connection to the next of `ports`."""

    def __init__(self, *ports):
        self.ports = list(ports)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._links = {}
        self._threads = [threading.Thread(target=self._accept)]
        self._threads[0].start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._threads[0].join()
        self._listener.close()
        self.cut()
        for thread in self._threads:
            thread.join()

    def cut(self):
        """End the connections that are open."""
        for near in list(self._links):
            with suppress(OSError):
                near.shutdown(socket.SHUT_RDWR)

    def freeze(self):
        """Let the connections that are open swallow everything, and never end."""
        for frozen in list(self._links.values()):
            frozen.set()

    def _accept(self):
        with suppress(OSError):
            for turn in count():
                near, _ = self._listener.accept()
                self._links[near] = threading.Event()
                self._threads.append(threading.Thread(target=self._link, args=[near, turn]))
                self._threads[-1].start()

    def _link(self, near, turn):
        ports = list(self.ports)
        with near, suppress(OSError):
            if ports:
                with socket.create_connection(("127.0.0.1", ports[turn % len(ports)])) as far:
                    self._pump(near, far, self._links[near])
        del self._links[near]

    def _pump(self, near, far, frozen):
        with selectors.DefaultSelector() as selector:
            for source, sink in ((near, far), (far, near)):
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                selector.register(source, selectors.EVENT_READ, sink)
            while True:
                for key, _ in selector.select():
                    data = key.fileobj.recv(65536)
                    if not data and (key.fileobj is near or not frozen.is_set()):
                        return
                    if not data:
                        selector.unregister(far)
                    elif not frozen.is_set():
                        key.data.sendall(data)
