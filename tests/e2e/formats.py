"""A data folder of each format opens whole, and an upgrade is all or nothing.

data_folders/N.tar.xz was written by a server of queue format N, and never changes. For a new format, run
`WAYPOST_KEEP=tests/e2e/data_folders/N.tar.xz tests/e2e/run BINARY formats.Formats.test_the_current_one`.
"""
import contextlib
import itertools
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import tarfile
import time
from pathlib import Path

from rig import NO_RETRY, SENDER, Check, connector, entry, eventually, filler, letter, parse
from rig.backlog import Backlog
from rig.console import Receiver, WithConsole
from rig.faults import FaultCheck
from rig.internet import Authority, PolicyHost

KEPT = Path(__file__).parent / "data_folders"
FOR_AGES = "".join(f'[{section}]\n{key} = "36500d"\n' for section, key in
                   (("undo", "keep"), ("tracking", "keep"), ("admin", "audit_keep"), ("callout", "keep")))
UNHURRIED = NO_RETRY + 'expiry = "36500d"\ndelay_notice = "36400d"\n'
MESSAGES = {name: letter(name, filler(100) * lines)
            for name, lines in {"small": 1, "large": 4000, "suspended": 1, "removed": 1, "unreachable": 1}.items()}


def format_of(folder, name="queue.db"):
    with contextlib.closing(sqlite3.connect(folder / name)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def keep_if_asked(folder, *tar_arguments):
    if archive := os.environ.get("WAYPOST_KEEP"):
        subprocess.run(["tar", "-cJf", os.path.abspath(archive), "--numeric-owner", *tar_arguments],
                       cwd=folder, check=True)


def start_over_with(test, archive):
    test.doCleanups()
    test.setUp()
    with tarfile.open(archive) as files:
        files.extractall(test.folder)


class Formats(Check):
    def start(self, callout, *more):
        self.next_hop = self.hop()
        self.serve(connector("out", self.next_hop, domains=["example.org"]), UNHURRIED, FOR_AGES,
                   entry("domain", name="example.org", type="external-relay", callout=callout.address), *more)

    def write_folder(self):
        """One of each thing that is stored, with the last of it still in the log."""
        self.start(self.hop(), entry("rule", name="tag", subject="large", set_header="X-Tag: yes"))
        self.cli("queue", "suspend", "out", "--reason", "for the future")
        self.stop()
        self.serve()
        ids = {name: self.send(f"{name}@example.{'net' if name == 'unreachable' else 'org'}", message=message,
                               options=" RET=HDRS ENVID=e1", rcpt_options=" NOTIFY=FAILURE")
               for name, message in MESSAGES.items()}
        self.queue("out", message_count=4)
        self.cli("message", "suspend", ids["suspended"])
        self.cli("message", "remove", ids["removed"])
        self.cli("block", "192.0.2.66")
        self.tracked(ids["removed"], "REMOVE")
        self.stop(signal.SIGKILL)

    def expect_whole(self):
        self.start(self.hop(up=False), entry("domain", name="example.net", type="external-relay"))
        self.assertTrue(self.cli("storage", "check")["healthy"])
        self.assertEqual(self.queue("out", message_count=3)["suspension"]["reason"], "for the future")
        self.assertEqual([block["target"] for block in self.cli("block")], ["192.0.2.66"])
        self.assertIn("message remove", [one["action"] for one in self.cli("audit")])
        ids = {event["subject"]: event["id"] for event in self.cli("track", "--filter", "event -eq 'RECEIVE'")}
        self.assertEqual(ids.keys(), MESSAGES.keys())
        self.client().envelope("small@example.org")  # known from the cache alone
        self.message(ids["suspended"], status="suspended")
        self.cli("message", "redirect", ids["unreachable"], "--connector", "out")
        self.cli("message", "resume", ids["suspended"])
        self.cli("message", "restore", ids["removed"])
        self.cli("queue", "resume", "out")
        for mail in self.next_hop.wait(len(MESSAGES)):
            name = parse(mail.data)["Subject"]
            self.assertTrue(mail.data.endswith(MESSAGES[name]), name)
            self.assertEqual(parse(mail.data)["X-Tag"], "yes" if name == "large" else None)
            self.assertRegex(mail.command + mail.rcpt_commands[0], f"ENVID=e1.*<{name}@.*NOTIFY=FAILURE")
        self.assertEqual(self.next_hop.subjects(), sorted(MESSAGES))

    def test_the_current_one(self):
        self.write_folder()
        data = self.folder / "data"
        keep_if_asked(self.folder, "--exclude=reserve", "--exclude=logs", "--exclude=admin.sock", "data")
        self.assertTrue((KEPT / f"{format_of(data)}.tar.xz").exists(), __doc__)
        self.expect_whole()

    def test_each_that_is_kept_as_it_is_and_after_a_salvage(self):
        for archive, salvaged in itertools.product(sorted(KEPT.glob("*.tar.xz")), (False, True)):
            with self.subTest(archive.name, salvaged=salvaged):
                start_over_with(self, archive)
                if salvaged:
                    self.configure()
                    self.assertEqual(self.cli("storage", "salvage")["lost"], [])
                self.expect_whole()


class FolderStore(Check):
    """data_folders/public/N.tar.xz has format N of folders.db, and is made as above."""

    def start(self):
        self.serve('[folder_store]\nmaildir = "public"\n')

    def expect_whole(self):
        self.start()
        folder = self.cli("folder", "show", "/Teams/Support")
        self.assertEqual((folder["address"], folder["description"], folder["permissions"][0]["level"]),
                         ("help@example.com", "Help", "post"))
        [item] = self.cli("folder", "item", "list", "/Teams/Support")
        self.assertIn("Subject: kept", self.run_cli("folder", "item", "show", "/Teams/Support", item["id"]).stdout)

    def test_the_current_one(self):
        self.start()
        self.cli("folder", "create", "/Teams/Support", "--address", "help@example.com", "--description", "Help",
                 "--permission", "anyone=post")
        ids = [self.send("help@example.com", message=letter(subject)) for subject in ("kept", "deleted")]
        self.drained()
        self.cli("folder", "item", "remove", "/Teams/Support", ids[1])
        self.stop(signal.SIGKILL)
        keep_if_asked(self.folder, "public", "data/folders.db", "data/folders.db-wal")
        self.assertTrue((KEPT / f"public/{format_of(self.folder / 'data', 'folders.db')}.tar.xz").exists())
        self.expect_whole()

    def test_each_that_is_kept(self):
        for archive in sorted(KEPT.glob("public/*.tar.xz")):
            with self.subTest(archive.name):
                start_over_with(self, archive)
                self.expect_whole()


class SmallFiles(WithConsole, FaultCheck):
    """data_folders/small/N.tar.xz has what lies beside the queue, and is made as above when any of it changes form."""

    def start(self, webhook_status, **internet):
        self.receiver, self.mx = Receiver(self), self.hop(host="127.0.0.3")
        self.receiver.status = webhook_status
        self.dns.zone["example.org"] = {"A": ["127.0.0.3"]}
        self.serve(self.console, connector("internet", port=self.mx.port, mta_sts=True, **internet), NO_RETRY,
                   entry("webhook", name="crm", url=self.receiver.url, secret="open-sesame", events=["received"]))

    def order(self):
        message = {"from": SENDER, "to": [SENDER], "subject": "ordered", "text": "Hello"}
        return json.loads(self.http("POST", "/api/v1/messages", message, "sender", Idempotency_Key="order-1").text)

    def expect_whole(self):
        known = json.loads((self.folder / "known.json").read_text())
        self.tokens = known["tokens"]
        self.plan.clock_shift = known["time"] - int(time.time())  # since keys, events and policies expire
        self.start(200)
        self.assertIn(SENDER, [sender for client in self.cli("clients") for sender in client["senders"]])
        self.assertEqual(self.order(), {"id": known["ordered"], "repeated": True})
        self.assertEqual([event["id"] for event in self.receiver.events(2)[:2]], [known["ordered"], known["held"]])
        self.assertIn("dropped", eventually(lambda: [one["Subject"] for one in self.inbox()], "the drop file arrives"))
        self.assertIn("MTA-STS", json.dumps(self.cause(self.send(), "tls_failed")))

    def test_the_current_ones(self):
        authority = Authority(self)
        PolicyHost(self, "example.org", authority.context("mta-sts.example.org")).publish("example.org")
        self.start(500, ca_file=str(authority.file))
        ordered, held = self.order()["id"], self.send()
        self.cause(held, "tls_failed")
        self.inbox(count=1)
        self.assertEqual(self.stop(), 0)
        shutil.rmtree(self.folder / "mail")
        subprocess.run(["sendmail", SENDER], executable=self.command[0], input=letter("dropped"), check=True,
                       env={**os.environ, "WAYPOST_CONFIG": str(self.config)})
        (self.folder / "known.json").write_text(json.dumps(
            {"time": int(time.time()) + 1, "tokens": self.tokens, "ordered": ordered, "held": held}))
        names = "tokens", "mta-sts", "outbox", "idempotency", "clients", "drop"
        kept = [path.relative_to(self.folder) for name in names for path in self.folder.glob(f"data/{name}*")]
        keep_if_asked(self.folder, "--exclude=*-shm", "known.json", *kept)
        self.dns.zone.clear()
        self.expect_whole()

    def test_each_that_is_kept(self):
        for archive in sorted(KEPT.glob("small/*.tar.xz")):
            with self.subTest(archive.name):
                start_over_with(self, archive)
                self.expect_whole()


class Upgrade(Backlog):
    def to_format_1(self):
        self.stop()
        for column in "replaced", "connector", "categorized", "seal", "passage", "sender_proof":
            self.sql(f"ALTER TABLE solution DROP COLUMN {column}")
        for statement in "DROP TABLE copy", "DROP TABLE transfer", "PRAGMA user_version = 1":
            self.sql(statement)

    def test_a_newer_format_is_refused_untouched(self):
        self.fill(3)
        self.stop()
        self.sql("PRAGMA user_version = 999")
        before = (self.data / "queue.db").read_bytes()
        for words in ["serve"], ["storage", "check"], ["storage", "salvage"], ["queue", "list"]:
            self.assertIn("from a newer Waypost", self.run_cli(*words).stderr)
        self.assertTrue((self.data / "queue.db").read_bytes() == before)

    def test_an_older_one_is_read_checked_and_salvaged_without_a_server(self):
        self.fill(12)
        self.to_format_1()
        self.assertEqual(len(self.cli("message", "list")), 12)
        self.assertEqual((self.cli("storage", "check")["message_count"], format_of(self.data)), (12, 1))
        self.cli("storage", "salvage")
        self.serve()
        self.assertEqual(self.release(), set(self.sent))

    def test_a_kill_at_any_point_leaves_the_old_format_or_the_new(self):
        self.fill(12)
        self.to_format_1()
        copies = 60_000  # in Poison, whose rows the upgrade must rewrite
        others = ", ".join(name for (_, name, *_) in self.sql("PRAGMA table_info(solution)")[4:])
        self.sql(f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {copies}) "
                 f"INSERT INTO solution SELECT id, -i, 'Poison', 'suspended', {others} "
                 "FROM n, (SELECT * FROM solution LIMIT 1)")
        self.sql(f"INSERT INTO queue (id, count) VALUES ('Poison', {copies})")
        old, log, formats = shutil.copytree(self.data, self.folder / "old"), self.data / "queue.db-wal", []
        for written in 1, 10_000_000, None:
            shutil.rmtree(self.data)
            shutil.copytree(old, self.data)
            if written:
                self.server = subprocess.Popen([*self.command, "serve"], stderr=subprocess.DEVNULL,
                                               start_new_session=True)
                deadline = time.monotonic() + 60
                while not (log.exists() and log.stat().st_size >= written):
                    self.assertLess(time.monotonic(), deadline, "the upgrade does not begin")
            else:
                self.serve()
                eventually(lambda: "converting the queue: 50000 of 60012 messages" in self.log(), "progress is logged")
                self.assertIn("converting the queue from format 1 to 6", self.log())
            self.stop(signal.SIGKILL)
            formats.append(format_of(self.data))
            self.assertEqual(self.sql("PRAGMA integrity_check"), [("ok",)])
            self.assertEqual(self.sql("SELECT count(*) FROM solution"), [(copies + 12,)])
            self.assertEqual(len(self.sql("PRAGMA table_info(solution)")), {1: 43, 6: 49}[formats[-1]])
            self.serve()
            self.stop()
            self.assertEqual(self.sql("SELECT count(*) FROM solution WHERE NOT categorized"), [(copies,)])
        self.assertEqual((min(formats), formats[-1]), (1, 6))
