"""Alerts and webhooks."""
import contextlib
import hashlib
import hmac
import json
import signal
import sqlite3
import threading

from rig import FAST_RETRY, NO_RETRY, TLS, Check, connector, entry, eventually, letter
from rig.console import Receiver, breaches_of_openapi

SECRET = "open-sesame"
QUICK = '[alerts]\ninterval = "100ms"\ndelay = "0s"\n'
DOWN, UP = ("connector", "out", "started"), ("connector", "out", "ended")
MARKABLE, MARK = QUICK + 'suspension_age = "1ms"\n', ("suspension", "queues", "started")


class Notices(Check):
    def setUp(self):
        super().setUp()
        self.receiver = Receiver(self)

    def hook(self, **more):
        return entry("webhook", name="crm", url=self.receiver.url, secret=SECRET, **more)

    def outbox_holds(self, count):
        def stored():
            address = f"file:{self.folder}/data/outbox.db?mode=ro"
            with (contextlib.suppress(sqlite3.OperationalError),  # until the server has made it
                  contextlib.closing(sqlite3.connect(address, uri=True)) as outbox):
                return outbox.execute("SELECT count(*) FROM item").fetchone()[0]

        eventually(lambda: stored() == count, f"{count} item(s) in the outbox")

    def assert_as_described(self):
        self.assertEqual(breaches_of_openapi([("webhook", {"$ref": "#/components/schemas/Events"}, json.loads(body))
                                              for _, body in self.receiver.requests]), "")


class Alerts(Notices):
    def states(self, count):
        return sorted((one["kind"], one["about"], one["state"]) for one in self.receiver.events(count))

    def mark(self):
        """Starts another alert, with MARKABLE. Notices keep their order, so any that was due has come before it."""
        self.cli("queue", "suspend", "Unreachable")
        eventually(lambda: MARK in self.states(0), "the notice of the suspension")

    def test_one_notice_at_the_start_and_one_at_the_end_by_each_way_across_a_restart(self):
        script = 'echo "$WAYPOST_ALERT_KIND $WAYPOST_ALERT_STATE $(cat)" >>paged'
        hop = self.relay(self.hook(events=["alert"]), MARKABLE + 'mail = ["ann@example.com"]\n'
                         f'command = {json.dumps(["sh", "-c", script]).replace("$", "$$")}', up=False)
        self.send()
        self.assertEqual(self.states(1), [DOWN])
        self.assertIn("connection refused", self.inbox(count=1)[0].get_content())
        eventually((self.folder / "paged").exists, "the command has run")
        self.outbox_holds(0)  # a notice that is still being sent at the stop is sent again
        self.stop()
        self.serve()
        self.mark()
        self.assertEqual(self.states(2), [DOWN, MARK])
        hop.start()
        self.assertEqual(self.states(3), [UP, DOWN, MARK])
        self.outbox_holds(0)
        self.drained()
        self.assertEqual(sorted(one["Subject"] for one in self.inbox()),
                         [f"[relay.example.com] {text}" for text in
                          ("Alert: connector (out)", "Alert: suspension (queues)", "Ended: connector (out)")])
        lines = (self.folder / "paged").read_text().splitlines()
        self.assertEqual([line.partition(" {")[0] for line in lines],
                         ["connector started", "suspension started", "connector ended"])
        self.assertRegex(lines[-1], r'^connector ended \{"event_id.*\}$')
        self.assert_as_described()

    def test_a_connector_stays_down_when_its_mail_is_removed(self):
        hop = self.relay(self.hook(events=["alert"]), MARKABLE, '[routing]\nprobe_interval = "500ms"', up=False)
        self.cli("log", "level", "debug")
        given = self.send()
        self.states(1)
        eventually(lambda: "probe of out" in self.log(), "the probes take over")
        self.cli("message", "remove", given)
        probes = self.log().count("probe of out")
        eventually(lambda: self.log().count("probe of out") >= probes + 2, "the probes go on")
        self.mark()
        self.assertEqual(self.states(2), [DOWN, MARK])
        hop.start()
        self.assertEqual(self.states(3), [UP, DOWN, MARK])

    def test_length_age_suspension_and_certificate(self):
        self.certificate()
        sections = self.hook(events=["alert"]), TLS, QUICK + 'ignore = ["configuration", "route"]\n'
        self.serve(*sections)
        given = [self.send() for _ in range(2)]
        self.queue("Unreachable", message_count=2)  # or Submission too might pass the limits
        self.reload(*sections, 'queue_length = 1\nqueue_age = "1s"\nsuspension_age = "1s"')
        self.cli("message", "suspend", given[0])
        self.cli("queue", "suspend", "local")
        self.assertEqual([state[:2] for state in self.states(5)], [
            ("certificate", f"certificate {self.folder}/cert.pem"), ("queue_age", "Unreachable"),
            ("queue_length", "Unreachable"), ("suspension", "messages"), ("suspension", "queues")])

    def test_a_stuck_agent_back_pressure_and_a_credential(self):
        (self.folder / "password").write_text("x\n")
        login = {"user": "me", "password_file": "password"}
        sections = [self.hook(events=["alert"]), QUICK + 'agent_time = "300ms"\nignore = ["configuration"]',
                    self.agent("slow", "sleep 60"),
                    connector("a", self.hop(), **login),
                    connector("b", self.hop(), secret_expires="2020-01-01", **login)]
        self.serve(*sections)
        self.send()
        self.reload(*sections, '[back_pressure]\nfree_disk = "900TB"')
        self.receiver.events(3)
        (self.folder / "password").unlink()
        self.assertEqual([state[:2] for state in self.states(4)], [
            ("agent", "slow"), ("back_pressure", "server"), ("credential", "login of connector a"),
            ("credential", "login of connector b")])

    def test_poison(self):
        self.relay(self.hook(events=["alert"]), QUICK + 'ignore = ["suspension"]')
        self.cli("queue", "suspend", "out")
        given = self.send(message=letter(body=b"x" * 70 + b"\r\n" * 200_000))
        next((self.folder / "data/bodies").iterdir()).unlink()
        self.cli("queue", "resume", "out")
        self.assertEqual(self.states(1), [("poison", "Poison", "started")])
        self.cli("message", "remove", given)
        self.assertEqual(self.states(2)[0], ("poison", "Poison", "ended"))

    def test_one_goes_out_though_nothing_can_be_stored(self):
        (self.folder / "data/outbox.db").mkdir(parents=True)
        self.relay(self.hook(events=["alert"]), QUICK, up=False)
        self.send()
        self.assertEqual(self.states(1), [DOWN])
        self.assertTrue(self.problems("notice_failed"))


class Webhooks(Notices):
    def test_each_result_comes_signed(self):
        replies = {"late@example.org": "451 4.2.0 Later", "gone@example.org": "550 5.1.1 Gone"}
        self.relay(self.hook(), retry=NO_RETRY, script=lambda step, text, _: step == "RCPT" and replies.get(text))
        given = self.send("bob@example.org", *replies, sender="")
        self.assertEqual(sorted((one["type"], one["id"], *one["recipients"]) for one in self.receiver.events(3)),
                         [("deferred", given, "late@example.org"), ("delivered", given, "bob@example.org"),
                          ("failed", given, "gone@example.org")])
        for headers, body in self.receiver.requests:
            signed = headers["Waypost-Timestamp"].encode() + b"." + body
            self.assertEqual(headers["Waypost-Signature"],
                             "sha256=" + hmac.new(SECRET.encode(), signed, hashlib.sha256).hexdigest())
        self.assert_as_described()
        self.assertNotRegex(json.dumps(self.cli("config", "show")), "/hook|" + SECRET)

    def test_events_wait_through_a_failure_and_a_kill_and_come_in_order(self):
        self.receiver.status = 500
        self.serve(self.hook(events=["received"]), FAST_RETRY)
        given = [self.send("ann@example.com") for _ in range(30)]
        self.outbox_holds(30)
        eventually(lambda: self.receiver.tries > 1 and self.problems("notice_failed"), "status names it")
        self.stop(signal.SIGKILL)
        self.receiver.status = 200
        self.serve()
        self.assertEqual([one["id"] for one in self.receiver.events(30)], given)

    def test_one_that_hangs_holds_up_neither_mail_nor_another_nor_the_stop(self):
        self.receiver.gate, other = threading.Event(), Receiver(self)
        self.addCleanup(self.receiver.gate.set)
        hop = self.relay(self.hook(timeout="1h"), entry("webhook", name="other", url=other.url, secret=SECRET))
        for _ in range(20):
            self.send()
        hop.wait(20)
        other.events(20)
        self.assertEqual(self.stop(), 0)
        self.receiver.gate = None
        self.serve()
        self.assertEqual(len({one["event_id"] for one in self.receiver.events(20)}), 20)
