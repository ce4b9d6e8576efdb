"""A TCP proxy on loopback whose connections can be frozen, as by a firewall that has forgotten them."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, port):
        self._target = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"https://127.0.0.1:{self._listener.getsockname()[1]}"
        self._open, self._frozen = set(), set()
        self.refusing = False

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _hang_up(self._listener)
        self.cut()

    def freeze(self):
        """The connections that are open now stay open, and pass nothing more. New ones work."""
        self._frozen |= set(self._open)

    def cut(self):
        for connection in list(self._open):
            _hang_up(connection)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.socket()
                if self.refusing or server.connect_ex(self._target):
                    _hang_up(client, server)
                    continue
                self._open.add(client)
                for source, sink in ((client, server), (server, client)):
                    threading.Thread(target=self._pump, args=(client, source, sink), daemon=True).start()

    def _pump(self, client, source, sink):
        with suppress(OSError):
            while data := source.recv(2**16):
                if client not in self._frozen:
                    sink.sendall(data)
        if source is client or client not in self._frozen:
            _hang_up(source, sink)
            self._open.discard(client)
            self._frozen.discard(client)


def _hang_up(*connections):
    for connection in connections:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        connection.close()
