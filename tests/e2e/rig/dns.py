"""The only DNS server that a server under test knows."""
import ipaddress
import os
import socketserver
import struct

from .loopback import Threads, free_port, in_background


class Datagrams(socketserver.ThreadingUDPServer):
    daemon_threads = True

    def handle_error(self, request, client_address):
        if self.socket.fileno() >= 0:  # an answer that comes after the test's end finds the socket closed
            super().handle_error(request, client_address)


class Dns:
    """A recursive resolver's answers, over UDP and TCP, from zone = {name: {type: [values]}}.

    An MX value is (preference, host), a TLSA value bytes, and a TXT value text or a list of its strings. A name or a
    type may map to "SERVFAIL" or "TIMEOUT". Other names do not exist.
    """

    TYPES = {1: "A", 5: "CNAME", 12: "PTR", 15: "MX", 16: "TXT", 28: "AAAA", 52: "TLSA"}

    def __init__(self):
        self.zone, self.port = {}, int(os.environ.get("ACCEPT_DNS_PORT", 0)) or free_port()
        self.asked, self.claims_dnssec = [], False
        self.servers = [in_background(Datagrams(("127.0.0.1", self.port), self.over_udp)),
                        in_background(Threads(("127.0.0.1", self.port), self.over_tcp))]

    def on_port_53(self):
        """An address for resolv.conf, which cannot name a port."""
        address = f"127.53.{self.port >> 8}.{self.port & 255}"
        self.servers.append(in_background(Datagrams((address, 53), self.over_udp)))
        return address

    def stop(self):
        for server in self.servers:
            server.shutdown()
            server.server_close()

    def over_udp(self, request, client, _):
        if reply := self.answer(request[0], limit=512):
            request[1].sendto(reply, client)

    def over_tcp(self, peer, *_):
        stream = peer.makefile("rb")
        while size := stream.read(2):
            reply = self.answer(stream.read(int.from_bytes(size, "big")), limit=65535)
            peer.sendall(struct.pack("!H", len(reply)) + reply)

    def answer(self, query, limit):
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1:at + 1 + query[at]].decode())
            at += 1 + query[at]
        number, name, records = int.from_bytes(query[at + 1:at + 3], "big"), ".".join(labels).lower(), []
        self.asked.append((name, self.TYPES.get(number)))
        while isinstance(node := self.zone.get(name), dict) and "CNAME" in node and len(records) < 20:
            records.append(self.record(name, 5, node["CNAME"][0]))
            name = node["CNAME"][0]
        values = node.get(self.TYPES.get(number), []) if isinstance(node, dict) else node
        if values == "TIMEOUT":
            return b""
        flags = 0x8180 | 0x20 * self.claims_dnssec | (3 if values is None else 2 if values == "SERVFAIL" else 0)
        if isinstance(values, list):
            records += [self.record(name, number, value) for value in values]
        if at + 5 + sum(map(len, records)) > limit:
            flags, records = flags | 0x200, []
        return query[:2] + struct.pack("!5H", flags, 1, len(records), 0, 0) + query[12:at + 5] + b"".join(records)

    def record(self, name, number, value):
        def wire(host):
            return b"".join(bytes([len(label)]) + label.encode() for label in host.split(".") if label) + b"\0"

        if number == 15:
            data = struct.pack("!H", value[0]) + wire(value[1])
        elif number == 16:
            strings = [text.encode() for text in ([value] if isinstance(value, str) else value)]
            pieces = [text[i:i + 255] for text in strings for i in range(0, len(text) or 1, 255)]
            data = b"".join(bytes([len(piece)]) + piece for piece in pieces)
        elif number == 52:
            data = value
        else:
            data = wire(value) if number in (5, 12) else ipaddress.ip_address(value).packed
        return wire(name) + struct.pack("!HHIH", number, 1, 0, len(data)) + data
