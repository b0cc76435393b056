"""Ports and threads for the servers that tests start."""
import collections
import os
import socket
import socketserver
import threading
import unittest

# Below the ephemeral range, so that no outgoing connection takes a port between its choice and its use.
# Above 10080, the highest port that browsers refuse (Fetch standard, "Port blocking").
BLOCKS = [range(first, first + 400) for first in range(10100, 32300, 400)]

_ports, _claims, _lock = collections.deque(), [], threading.Lock()
os.register_at_fork(after_in_child=_ports.clear)


def _claim_block():
    """A name in the abstract socket namespace keeps other test processes off the block until this one ends."""
    _claims.append(claim := socket.socket(socket.AF_UNIX))
    for block in BLOCKS:
        try:
            claim.bind(f"\0waypost-test-ports-{block.start}")
            return block
        except OSError:
            continue
    raise RuntimeError("other test processes have claimed every port")


def _is_free(port):
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # as the servers do
        try:
            probe.bind(("0.0.0.0", port))
        except OSError:
            return False
    return True


def free_port():
    with _lock:
        _ports.extend([] if _ports else _claim_block())
        for _ in _ports.copy():
            _ports.rotate(-1)
            if _is_free(_ports[-1]):
                return _ports[-1]
    raise RuntimeError("every port of this test process is in use")


def free_ports(count):
    """That many in a row."""
    return _claim_block()[:count]


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


needs_ipv6 = unittest.skipUnless(has_ipv6(), "this machine has no IPv6 loopback address")


class Threads(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 1024

    def handle_error(self, request, client_address):
        pass  # a peer that hangs up is part of many checks


def in_background(server):
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    return server
