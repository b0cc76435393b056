"""Ports and threads for the servers that tests start."""
import itertools
import os
import socket
import socketserver
import threading
import unittest

# Below the ephemeral range, so that no outgoing connection takes a port between its choice and its use.
_ports = itertools.count(10000 + os.getpid() % 40 * 500)


def free_port():
    for port in _ports:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
                return port
            except OSError:
                continue


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


needs_ipv6 = unittest.skipUnless(has_ipv6(), "this machine has no IPv6 loopback address")


class Threads(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def handle_error(self, request, client_address):
        pass  # a peer that hangs up is part of many checks


def in_background(server):
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    return server
