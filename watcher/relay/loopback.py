"""A TCP server that only its own pod can reach, with a thread for each connection and bounds on both."""

import socket
import socketserver
import sys
import threading
from typing import Any

from watcher.relay import LOOPBACK
from watcher.relay.pushed import PushedMetrics

MOST_CONNECTIONS = 32
MESSAGE_BYTES = 2**20
TOO_LARGE = "it is larger than 1 MiB; push fewer metrics at a time"


class LoopbackServer(socketserver.ThreadingTCPServer):
    """Connections beyond the limit wait their turn, because refusing one would end the job's script."""

    allow_reuse_address = True  # lets a restarted relay take its port back, but never share it
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(
        self, port: int, handler: type[socketserver.BaseRequestHandler], pushed: PushedMetrics
    ) -> None:
        """Raises OSError if the port is taken."""
        super().__init__((LOOPBACK, port), handler)
        self.pushed = pushed
        self.is_full = False  # a connection is waiting for another to close
        self._places = threading.Semaphore(MOST_CONNECTIONS)

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def process_request(self, request: Any, client_address: Any) -> None:
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if not self._places.acquire(blocking=False):
            self.is_full = True
            self._places.acquire()
            self.is_full = False
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        super().shutdown_request(request)
        self._places.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a client may hang up at any time
            super().handle_error(request, client_address)
