"""The heaviest source is found and blocked."""
import signal

from rig import SENDER, Check


class Block(Check):
    def setUp(self):
        super().setUp()
        self.serve()
        self.cli("queue", "suspend", "local")
        self.noisy = self.client(source="127.0.0.2")
        self.ids = [self.noisy.send(SENDER) for _ in range(3)]
        self.send(SENDER)
        self.queue("local", message_count=4)

    def test_a_block_closes_sessions_holds_mail_and_lasts(self):
        [top] = self.cli("queue", "digest", "--by", "client_ip", "--limit", 1)
        self.assertEqual((top["client_ip"], top["message_count"]), ("127.0.0.2", 3))
        self.assertEqual(self.cli("block", "127.0.0.2", "--dry-run")["count"], 3)
        self.noisy.envelope(SENDER)
        self.assertEqual(self.cli("block", "127.0.0.2", "--reason", "spam")["count"], 3)
        self.assertRegex(self.noisy.reply(), "^(421|$)")
        self.stop(signal.SIGKILL)
        self.serve()
        self.assertRegex(self.client(source="127.0.0.2", greeting=None).banner, "^554")
        self.cli("queue", "resume", "local")
        self.queue("local", message_count=3)
        self.assertIn("spam", self.cause(self.ids[0], "message_suspended")["explanation"])
        self.cli("unblock", "127.0.0.2")
        self.client(source="127.0.0.2").send(SENDER)

    def test_the_advice_lifts_a_block_on_a_network(self):
        self.assertEqual(self.cli("block", "127.0.0.2/31")["count"], 3)
        self.client(source="127.0.0.3", greeting=None)
        advice = self.cause("127.0.0.3", "refused")["advice"]
        self.cli("unblock", advice.partition("waypost unblock ")[2].partition("`")[0])

    def test_status_mentions_a_block(self):
        self.cli("block", "127.0.0.9")
        self.assertIn("block", self.run_cli("status").stdout)

    def test_a_host_name_is_not_silently_taken_for_a_login(self):
        done = self.run_cli("block", "printer.example.com")
        self.assertIn("login", done.stdout + done.stderr)
