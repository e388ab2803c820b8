"""A loopback proxy in front of one node, which can cut, hold back, change and lose what passes."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, port):
        self.target = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = []
        self._silent = set()
        self.refusing = False
        # Gets each piece with the socket that it came from, and returns what passes in its place.
        self.edit = lambda data, source: data
        # While this is clear, what the node sends waits in the proxy.
        self.replies_pass = threading.Event()
        self.replies_pass.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def carry(self, link):
        return link.replace(f":{self.target}/", f":{self.port}/")

    def cut(self):
        sockets, self._sockets = self._sockets, []
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self.replies_pass.set()

    def go_silent(self):
        """The open connections lose all that they carry, their ends included. New ones work."""
        self._silent.update(self._sockets)

    def close(self):
        self.refusing = True
        self.cut()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as server:
            self._sockets += [client, server]
            if not self.refusing:
                back = threading.Thread(
                    target=self._pump, args=(server, client, self.replies_pass.wait), daemon=True
                )
                back.start()
                self._pump(client, server, lambda: None)
                back.join()

    def _pump(self, source, sink, wait):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                wait()
                if source not in self._silent:
                    sink.sendall(self.edit(data, source))
        for each in (source, sink) if source not in self._silent else ():
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


def port_of(node):
    return int(node.status["listen"][0].rpartition(":")[2])
