"""What the kill and power-cut tests share: a server under load, and the reckoning at the end."""
import collections
import contextlib
import os
import random
import shutil
import tempfile
import threading
import time
import unittest
from pathlib import Path

from accounting import Accounting
from commands import Operator
from rig import TIMEOUT, eventually
from server import Server
from traffic import CONNECTORS, Clients, NextHop

SESSIONS, OPERATORS = 4, 2
SUSPECTS = "is now tried alone"  # in the log


def remove_for_good(folder):
    shutil.rmtree(folder)
    parent = os.open(folder.parent, os.O_RDONLY)
    os.fsync(parent)
    os.close(parent)


class Ordeal(unittest.TestCase):
    seed, rounds = 1, None

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="waypost-crash."))
        self.addCleanup(shutil.rmtree, self.folder)
        (self.folder / "disk").mkdir()
        self.mount(self.folder / "disk")
        self.chance, self.accounting, self.figures = random.Random(self.seed), Accounting(), collections.Counter()
        hops = {name: NextHop(self.accounting, lambda: self.server.starts).start() for name in CONNECTORS}
        for hop in hops.values():
            self.addCleanup(hop.stop)
        self.server = Server(self.folder, self.folder / "disk", hops, self.addCleanup)
        self.addCleanup(lambda: self.server.process and self.server.process.poll() is None and self.kill())
        self.clients = Clients(self.server.port, self.accounting, self.seed)
        self.operator = Operator(self.server, self.accounting, self.seed)

    def mount(self, folder):
        """Unless a test has a file system of its own, that of the temporary folder serves."""

    def kill(self):
        self.server.kill()

    def start(self):
        began = time.monotonic()
        self.server.launch()
        self.server.until(self.server.status, "the start")
        self.start_seconds = time.monotonic() - began
        self.server.until(lambda: not self.server.ask("GET", "status")["suspects"], "status shows no suspects")

    @contextlib.contextmanager
    def load(self):
        """Starts the server. The block begins once each kind of command has changed something."""
        over = threading.Event()
        jobs = OPERATORS * [self.operator.keep_commanding] + SESSIONS * [self.clients.keep_sending]
        threads = [threading.Thread(target=job, args=(over,), daemon=True) for job in jobs]
        self.start()
        for thread in threads:
            thread.start()
        try:
            self.server.until(lambda: not self.operator.untried(), "each command has had an effect")
            yield
        finally:
            over.set()
        for thread in threads:
            thread.join()

    def random_moment(self):
        """Counts messages rather than time, so that a round holds as much on a slow machine."""
        wanted = len(self.accounting.accepted) + self.chance.randint(1, 50)
        self.server.until(lambda: len(self.accounting.accepted) >= wanted, "more mail is accepted")
        time.sleep(self.chance.random() / 50)

    def empty_maildirs(self):
        """While the server is down. It has to make their folders again, so crashes hit that too."""
        if self.server.maildirs.exists():
            self.accounting.collect(self.server.maildirs)
            remove_for_good(self.server.maildirs)

    def drain(self, poison_too):
        def drained():
            self.operator.release_all(poison_too)  # again and again: a command can wait for an attempt to end
            return not any(queue["message_count"] for queue in self.server.ask("GET", "queues")
                           if poison_too or queue["id"] != "Poison")

        eventually(drained, "every queue is empty", 12 * TIMEOUT)
        self.operator.release_all(poison_too)  # its commit stores the last changes, for listings to show

    def reckon(self, may_be_poison=lambda given: False):
        """Lets the running server deliver all that it has, stops it, and returns the problems."""
        def listed(queue):
            return self.server.ask("GET", "messages", queue=queue, limit="unlimited")

        problems = self.accounting.problems
        self.drain(poison_too=False)
        poison = listed("Poison")
        if blamed := [one for one in poison if not may_be_poison(one["id"])]:
            problems += [f"in Poison: {one['id']}: {one['last_error']}" for one in blamed]
        elif poison:
            self.drain(poison_too=True)
        restorable = {(one["id"], recipient["address"]) for one in listed("Removed") if one["status"] == "removed"
                      for recipient in one["recipients"]}
        self.server.ask("GET", "events", limit=1)  # tracking may lose its last moments, but must be readable
        self.server.stop()
        self.accounting.collect(self.server.maildirs)
        if (check := self.server.run("storage", "check")).returncode != 0:
            problems.append(f"storage check: {check.stdout}")
        log = self.server.log()
        problems += [f"in the log: {line}" for line in log.splitlines() if " error " in line or "Sanitizer" in line]
        self.figures.update(self.accounting.close(restorable))
        self.figures.update({"commands with an effect": self.operator.effective.total(), "in Poison": len(poison),
                             "starts with suspects": log.count(SUSPECTS)})
        return problems

    def assert_all_accounted_for(self, **options):
        problems = self.reckon(**options)
        print(f"\n  seed {self.seed}: " + ", ".join(f"{name} {count}" for name, count in self.figures.items()),
              flush=True)
        if problems:
            kinds = collections.Counter(problem.partition(":")[0] for problem in problems)
            self.fail("\n".join([str(dict(kinds)), *problems[:20]]))
