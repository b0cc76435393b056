"""Tracking: events, refusals, retention and the purge of a person."""
from rig import SENDER, TLS, Check, entry, eventually, letter, stuffed


class Events(Check):
    def files_with(self, text):
        return [path.name for path in (self.folder / "data/tracking").iterdir() if text in path.read_bytes()]

    def assert_why_admits_a_gap(self, text):
        self.assertRegex(self.run_cli("why", text).stderr,
                         r"or refused in the last [^.]*(second|minute)s?\. Tracking lacks some events")

    def test_each_step_is_an_event(self):
        self.relay(entry("group", address="team@example.com", members=["c@example.com", "gone@example.org"]),
                   entry("mailbox", address="cy@example.com", aliases=["c@example.com"]),
                   script=lambda step, *_: "550 5.1.1 No" if step == "RCPT" else None)
        given = self.send("team@example.com")
        self.drained()
        self.stop()
        events = {event["event"] for event in self.cli("track", "--id", given)}
        self.assertLessEqual({"RECEIVE", "EXPAND", "RESOLVE", "DELIVER", "FAIL", "DSN"}, events)
        self.assertEqual({w["cause"] for w in self.cli("why", "team@example.com")}, {"delivered", "failed"})

    def test_after_a_crash_why_does_not_deny_mail_that_tracking_lacks(self):
        self.relay()
        self.stop()
        self.serve()
        self.assertIn("or refused in the last 30 days. If it", self.run_cli("why", "bob@example.org").stderr)
        self.assertNotIn("did not stop cleanly", self.log())
        self.crash_and_recover()
        self.assertIn("the second before a crash", self.run_cli("why", "bob@example.org").stderr)
        eventually(lambda: "did not stop cleanly" in self.log(), "the crash is logged")

    def test_subjects_can_be_left_out(self):
        self.serve("[tracking]\nsubjects = false")
        self.tracked(self.send(SENDER, message=letter("a diagnosis")), "DELIVER")
        self.assertEqual({event["subject"] for event in self.cli("track")}, {None})
        self.assertEqual(self.files_with(b"a diagnosis"), [])

    def test_a_purge_erases_one_person_from_the_files(self):
        self.relay(script=lambda step, text, _: "550 5.1.1 <Zed@example.org> left" if "Zed" in text else None)
        shared = self.send("Zed@example.org", "bob@example.org")
        self.send(sender="zed@example.org")
        self.drained()
        self.assertGreater(self.cli("track", "purge", "ZED@example.org")["count"], 0)
        self.assertNotIn("zed@", str(self.cli("track")).lower())
        self.tracked(shared, "SEND")
        self.assertEqual(self.files_with(b"ed@example.org"), [])

    def test_old_events_leave_the_disk(self):
        self.serve('[tracking]\nkeep = "4s"')  # long enough to be seen first
        self.tracked(self.send(SENDER, message=letter("fleeting")), "RECEIVE")
        eventually(lambda: not self.cli("track") and not self.files_with(b"fleeting"), "the events are gone")

    def test_the_size_is_bounded(self):
        self.relay('[tracking]\nsize = "256KB"')
        client, many = self.client(), [f"{'x' * 50}{n}@example.org" for n in range(60)]
        ids = []
        for _ in range(10):
            ids += [client.send(*many) for _ in range(8)]
            self.tracked(ids[-1], "SEND")
        eventually(lambda: not self.found("track", "--id", ids[0]), "the oldest events make room")
        self.tracked(ids[-1], "SEND")
        self.assert_why_admits_a_gap(ids[0])
        self.stop()
        self.serve('[tracking]\nsize = "1GB"')
        self.assert_why_admits_a_gap(ids[0])

    def test_why_does_not_deny_mail_from_while_tracking_was_off(self):
        self.serve("[tracking]\nenabled = false")
        given = self.send(SENDER)
        self.drained()
        self.stop()
        self.serve("[tracking]\nenabled = true")
        self.assert_why_admits_a_gap(given)

    def test_a_damaged_file_does_not_silence_why(self):
        self.relay(up=False)
        given = self.send()
        self.tracked(given, "DEFER")
        self.stop()
        for path in (self.folder / "data/tracking").glob("*.db"):
            path.write_bytes(b"junk" * 2000)
        self.serve()
        self.assertEqual([finding["id"] for finding in self.cli("why", given)], [given])
        self.tracked(self.send(SENDER), "DELIVER")
        self.assert_why_admits_a_gap("nobody@example.org")


class Refusals(Check):
    def test_why_finds_each_kind(self):
        self.certificate()
        self.serve(TLS, '[limits]\nmessage_size = "1KB"')
        for source, recipient in ("127.0.0.2", "bob@example.org"), ("127.0.0.3", "nobody@example.com"):
            client = self.client(source=source)
            client.expect("MAIL FROM:<printer@example.com>", "250")
            client.expect(f"RCPT TO:<{recipient}>", "5")
        self.client(source="127.0.0.4").expect("MAIL FROM:<big@example.com> SIZE=9999", "552")
        client = self.client(source="127.0.0.5")
        client.envelope(SENDER)
        client.expect(stuffed(letter("huge", b"text\r\n" * 999)), "552")
        client = self.client(source="127.0.0.6")
        client.expect("STARTTLS", "220")
        client.socket.sendall(b"this is no handshake\r\n")
        for text, advice in {"127.0.0.2": "relay_networks", "nobody@example.com": "mailbox", "127.0.0.4": "limit",
                             "big@example.com": "limit", "127.0.0.5": "limit", "127.0.0.6": "TLS"}.items():
            with self.subTest(text):
                self.assertIn(advice, self.cause(text, "refused")["advice"])
        self.assertEqual(len(self.cli("why", "printer@example.com")), 2)

    def test_advice_follows_the_reply_and_not_the_address(self):
        self.serve()
        client = self.client(source="127.4.3.2")
        client.expect("MAIL FROM:<printer@example.com>", "250")
        client.expect("RCPT TO:<blocked@example.org>", "5")
        self.assertIn("relay_networks", self.cause("127.4.3.2", "refused")["advice"])

    def test_a_flood_is_bounded_and_hides_no_other_client(self):
        self.serve("[limits]\nerrors = 1000")
        for source, count in ("127.0.0.2", 300), ("127.0.0.3", 1):
            client = self.client(source=source)
            client.expect("MAIL FROM:<a@example.net>", "250")
            for n in range(count):
                client.expect(f"RCPT TO:<n{n}@example.org>", "5")
        self.cause("127.0.0.3", "refused")
        self.assertLess(len(self.cli("track")), 100)
