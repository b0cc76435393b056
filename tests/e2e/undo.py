"""Removed, failed, expired and delivered mail can be sent again, and NDRs can be copied to an operator."""
import signal
import threading

from rig import NO_RETRY, SENDER, Check, entry, eventually, filler, letter


def refusing(replies):
    return lambda step, text, _: replies.get(text) if step == "RCPT" else None


class Undo(Check):
    def kept(self, queue="Removed"):
        return [message["id"] for message in self.cli("message", "list", "--queue", queue)]

    def test_a_failed_message_is_restored_after_a_crash_for_its_failed_recipient_alone(self):
        replies = {"cy@example.org": "550 5.1.1 No such person"}
        hop = self.relay(script=refusing(replies))
        given = self.send("bob@example.org", "cy@example.org")
        self.inbox(count=1)
        self.drained()
        self.assertIn(f"message restore {given}", self.cause("cy@example.org", "failed")["advice"])
        self.stop(signal.SIGKILL)
        self.serve()
        replies.clear()
        self.assertEqual(self.cli("message", "restore", given, "--dry-run"), {"count": 1})
        self.assertEqual(self.kept(), [given])
        self.cli("message", "restore", "--filter", f"from -eq '{SENDER}'")
        self.cause("cy@example.org", "delivered")
        self.assertEqual(hop.recipients(), ["bob@example.org", "cy@example.org"])
        self.assertEqual(self.run_cli("message", "restore", given).returncode, 1)

    def test_an_expired_message_is_restored(self):
        hop = self.relay(retry='[retry]\nglitch_interval = "200ms"\nexpiry = "500ms"', up=False)
        given = self.send()
        eventually(lambda: self.kept() == [given], "it expires")
        hop.start()
        self.cli("message", "restore", given)
        hop.wait()

    def test_purge_leaves_no_content_on_disk(self):
        self.relay(retry=NO_RETRY, up=False)
        small = self.send(message=letter("a", b"the-secret-word\r\n"))
        large = self.send(message=letter("b", b"the-secret-word\r\n" + filler(2_000_000)))
        self.queue("out", message_count=2)
        self.cli("message", "remove", small)
        self.assertEqual(self.cli("message", "remove", small, large, "--purge"), {"count": 2})
        self.assertEqual(self.kept(), [])
        self.assertEqual(self.run_cli("message", "restore", small).returncode, 1)
        self.assertEqual([path.name for path in (self.folder / "data").rglob("*")
                          if path.is_file() and b"the-secret-word" in path.read_bytes()], [])

    def test_what_is_kept_is_bounded_in_size_and_time(self):
        self.relay('[undo]\nsize = "250KB"', retry=NO_RETRY, up=False)
        ids = [self.send(message=letter("a", filler(100_000))) for _ in range(4)]
        for given in ids:
            self.cli("message", "remove", given)
        eventually(lambda: self.kept() == ids[2:], "the oldest make room")
        self.reload('[undo]\nkeep = "1s"')
        eventually(lambda: not self.kept(), "the others are erased in time")
        self.assertIn("no longer kept", self.cause(ids[3], "removed")["advice"])

    def test_replay_is_off_by_default(self):
        self.serve()
        self.send(SENDER)
        self.drained()
        self.assertEqual(self.kept("Delivered"), [])
        self.assertIn("keep_delivered", self.run_cli("message", "replay", "--filter", "size -gt 0").stderr)

    def test_replay_reaches_only_the_store_that_lost_its_mail(self):
        hop = self.relay('[undo]\nkeep_delivered = "1h"',
                         entry("mailbox", address="cy@example.com", forward_to=["cy@example.org"], keep_copy=True))
        self.send("cy@example.com", "bob@example.org")
        self.drained()
        self.assertEqual(self.cli("message", "replay", "--queue", "local", "--filter", "received -gt '1h ago'"),
                         {"count": 1})
        self.drained()
        self.assertEqual(len(self.inbox("cy", 2)), 2)
        self.assertEqual(hop.recipients(), ["bob@example.org", "cy@example.org"])

    def test_a_second_replay_sends_one_more_copy(self):
        self.serve('[undo]\nkeep_delivered = "1h"')
        self.send(SENDER)
        for _ in range(2):
            self.drained()
            self.cli("message", "replay", "--filter", f"recipient -eq '{SENDER}'")
        self.drained()
        self.assertEqual(len(self.inbox(count=3)), 3)

    def test_the_operator_gets_a_copy_even_if_the_device_has_no_mailbox(self):
        self.relay('[ndr]\ncopy_to = "ops@example.com"', entry("mailbox", address="ops@example.com"),
                   script=refusing({"bob@example.org": "550 5.1.1 No such person"}))
        self.send(message=letter("scan"), sender="scanner@example.com")
        self.drained()
        self.assertEqual([copy["Subject"] for copy in self.inbox("ops", 1)], ["Undeliverable: scan"])

    def test_a_removal_in_delivery_takes_effect_when_the_attempt_fails(self):
        removed = []
        hop = self.relay(script=lambda step, *_: eventually(lambda: removed, "removal") and "451 4.3.0 Later"
                         if step == "." else None)
        given = self.send()
        self.cause(given, "in_delivery")
        removed.append(self.cli("message", "remove", given))
        eventually(lambda: self.kept() == [given], "it is removed")
        self.assertEqual(hop.mail, [])

    def test_a_removal_in_delivery_outlasts_a_crash(self):
        stalled = threading.Event()
        self.addCleanup(stalled.set)
        self.relay(script=lambda step, *_: stalled.wait() and None if step == "CONNECT" else None)
        given = self.send()
        self.cause(given, "in_delivery")
        self.cli("message", "remove", given)
        self.stop(signal.SIGKILL)
        self.serve()
        eventually(lambda: self.kept() == [given], "it is removed")
