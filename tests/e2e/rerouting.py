"""Queued mail is redirected or resubmitted, and a reload drops no session."""
import signal
import ssl

from rig import NO_RETRY, TLS, Check, connector, entry, free_port, letter, stuffed


class Redirect(Check):
    def setUp(self):
        super().setUp()
        self.backup = self.hop(up=False)
        self.relay(connector("backup", self.backup, domains=["example.net"]), retry=NO_RETRY, up=False)
        self.given = self.send()
        self.queue("out", status="retry")

    def test_a_redirect_outlasts_a_crash_and_a_reload(self):
        self.assertEqual(self.cli("message", "redirect", self.given, "--connector", "backup", "--dry-run")["count"], 1)
        self.message(self.given, queue="out")
        self.cli("message", "redirect", "--queue", "out", "--connector", "backup")
        self.stop(signal.SIGKILL)
        self.serve()
        self.config.write_text(self.config.read_text() + connector("more", self.backup, domains=["a.example"]))
        self.cli("config", "reload")
        self.queue("backup", status="retry", message_count=1)
        self.backup.start()
        self.cli("queue", "retry", "backup")
        self.backup.wait()

    def test_a_resubmit_ends_a_redirect(self):
        self.assertIn("backup", self.run_cli("message", "redirect", self.given, "--connector", "bakup").stderr)
        self.cli("message", "redirect", self.given, "--connector", "backup")
        self.queue("backup", status="retry", message_count=1)
        self.cli("message", "resubmit", self.given)
        self.message(self.given, queue="out")
        self.tracked(self.given, "REDIRECT")
        self.tracked(self.given, "RESUBMIT")

    def test_mail_is_redirected_out_of_a_suspended_queue(self):
        self.backup.start()
        self.cli("queue", "suspend", "out")
        self.assertEqual(self.cli("message", "redirect", "--queue", "out", "--connector", "backup")["count"], 1)
        self.backup.wait()

    def test_a_suspended_message_stays_so_through_a_resubmit_of_its_queue(self):
        self.cli("message", "suspend", self.given, "--reason", "evidence")
        self.cli("queue", "retry", "out", "--resubmit")
        self.assertIn("evidence", self.cause(self.given, "message_suspended")["explanation"])


class Reload(Check):
    def test_a_session_finishes_its_message_on_a_listener_that_has_gone(self):
        old, new = free_port(), free_port()
        self.serve(entry("listener", name="extra", address=f"127.0.0.1:{old}"))
        client = self.client(old)
        client.envelope("ann@example.com")
        self.reload(entry("listener", name="extra", address=f"127.0.0.1:{new}"))
        client.expect(stuffed(letter()), "250")
        self.client(new).send("ann@example.com")
        self.assertRaises(ConnectionRefusedError, self.client, old)
        self.inbox(count=2)

    def test_a_port_in_use_fails_the_whole_reload(self):
        taken = self.hop()
        self.serve()
        self.configure(connector("out", taken), entry("listener", name="extra", address=taken.address))
        done = self.run_cli("config", "reload")
        self.assertEqual(done.returncode, 2)
        self.assertIn(taken.address, done.stderr)
        self.message(self.send(), queue="Unreachable")

    def test_a_new_certificate_serves_new_sessions_and_a_broken_one_is_refused(self):
        certificate = self.folder / "cert.pem"
        self.certificate()
        self.serve(TLS)
        before = self.client()
        before.starttls(certificate)
        self.certificate()
        self.assertRaises(ssl.SSLError, self.client().starttls, certificate)
        self.cli("config", "reload")
        self.client().starttls(certificate)
        before.expect("EHLO again", "250")
        before.send("ann@example.com")
        (self.folder / "key.pem").write_text("nonsense")
        self.assertEqual(self.run_cli("config", "reload").returncode, 2)
        self.client().starttls(certificate)

    def test_an_open_session_loses_the_right_to_relay(self):
        self.relay()
        client = self.client()
        client.send()
        self.config.write_text(self.config.read_text().replace("127.0.0.1/32", "127.0.0.2/32"))
        self.cli("config", "reload")
        client.expect("MAIL FROM:<ann@example.com>", "250")
        client.expect("RCPT TO:<bob@example.org>", "5")

    def test_a_corrected_smart_host_is_tried_at_once(self):
        self.relay(retry=NO_RETRY, up=False)
        self.send()
        self.queue("out", status="retry")
        hop = self.hop()
        self.reload(connector("out", hop), NO_RETRY)
        hop.wait()
