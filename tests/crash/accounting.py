"""What became of each recipient that got a 250.

It must have its message byte for byte, or be named in an NDR that has a reason, or have been removed by a command.
The server's word counts only against it: mail that was removed must also still be there to restore.
"""
import collections
import re
import threading
from dataclasses import dataclass, field

from rig import letter

SUBJECT = re.compile(rb"^Subject: load (\d+)\r?$", re.MULTILINE)
FAILED = re.compile(rb"^Final-Recipient: rfc822; ?(\S+)\r?\nAction: failed\r?$", re.MULTILINE)


@dataclass
class Message:
    number: int
    sender: str
    recipients: list
    body: bytes
    refused: set  # the recipients that a next hop may answer with 5xx
    id: str = None  # from its 250
    removals: set = field(default_factory=set)  # "remove", "remove --ndr" or "remove --purge", answered or not
    copies: dict = field(default_factory=lambda: collections.defaultdict(list))
    reported: set = field(default_factory=set)

    def text(self):
        return letter(f"load {self.number}", self.body, author=self.sender)


class Accounting:
    def __init__(self):
        self.messages, self.accepted, self.problems, self.lock = [], [], [], threading.Lock()

    def new_message(self, make):
        with self.lock:
            self.messages.append(make(len(self.messages)))
            return self.messages[-1]

    def got_250(self, message, given_id):
        message.id = given_id
        self.accepted.append(message)

    def arrived(self, recipient, data, is_dsn, start=None):
        """`start` tells which start of the server delivered it, where that is known."""
        subject = SUBJECT.search(data)  # a DSN returns at least the headers
        if not subject or int(subject[1]) >= len(self.messages):
            return self.problems.append(f"damaged: {recipient} got {len(data)} bytes that begin {data[:60]!r}")
        message = self.messages[int(subject[1])]
        if is_dsn and recipient == message.sender and data.endswith(b"--\r\n"):
            message.reported.update(address.decode() for address in FAILED.findall(data))
        elif not is_dsn and recipient in message.recipients and data.endswith(message.text()):
            with self.lock:
                message.copies[recipient].append(start)
        else:
            self.problems.append(f"damaged: what {recipient} got of message {message.number} ({message.id})")

    def collect(self, maildirs):
        for path in maildirs.glob("*/*/new/*"):
            data = path.read_bytes().replace(b"\n", b"\r\n")
            domain, user = path.parts[-4:-2]
            self.arrived(f"{user}@{domain}", data, is_dsn=data.startswith(b"Return-Path: <>"))

    def close(self, restorable):
        """Adds to the problems and returns the figures. `restorable` has (id, recipient) for all that is in Removed."""
        figures = collections.Counter({"messages accepted": len(self.accepted), "lost": 0, "duplicates": 0})
        for message in self.accepted:
            figures["bodies in files"] += len(message.body) > 256 * 1024
            for recipient in message.recipients:
                fate, copies = self.fate(message, recipient, restorable), message.copies[recipient]
                figures.update({"recipients": 1, fate: 1, "duplicates": len(copies[1:])})
                figures["duplicates in Maildirs"] += copies[1:].count(None)
                name = f"{recipient} of message {message.number} ({message.id}, {len(message.body)} bytes)"
                if fate in ("lost", "bounced without reason"):
                    self.problems.append(f"{fate}: {name}")
                if any(start is not None and copies.count(start) > 1 for start in copies):
                    self.problems.append(f"repeated without a crash: {name}")
        return figures

    @staticmethod
    def fate(message, recipient, restorable):
        if recipient in message.reported and not (recipient in message.refused or "remove --ndr" in message.removals):
            return "bounced without reason"
        if message.copies[recipient]:
            return "delivered"
        if recipient in message.reported:
            return "named in an NDR"
        if "remove" in message.removals and (message.id, recipient) in restorable:
            return "removed"
        return "removed" if "remove --purge" in message.removals else "lost"
