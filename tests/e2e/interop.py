"""Other people's mail software, as Debian ships it, on each side of the server."""
import os
import subprocess

from rig import (FAST_RETRY, SENDER, TLS, Check, Dovecot, Postfix, connector, filler, letter, lmtp_store, outcomes,
                 parse)

AWKWARD = letter(body="Grüße\r\n.\r\n..two\r\n".encode() + filler(300_000))


class FromSwaks(Check):
    def test_a_message_over_starttls(self):
        self.certificate()
        hop = self.relay(TLS)
        done = subprocess.run(["swaks", "--server", f"127.0.0.1:{self.port}", "--tls", "--pipeline",
                               "--ehlo", "client.example.net", "--from", SENDER, "--to", "bob@example.org",
                               "--header", "Subject: from swaks"],
                              env={**os.environ, "RES_OPTIONS": "attempts:0"},  # it would look up this machine's name
                              stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        message = parse(hop.wait()[0].data)
        self.assertEqual(message["Subject"], "from swaks")
        self.assertIn("ESMTPS", message["Received"])


class ToPostfix(Check):
    def setUp(self):
        super().setUp()
        self.postfix = Postfix(self)
        self.serve(connector("out", self.postfix), FAST_RETRY)

    def test_it_accepts_and_delivers_several_messages_intact(self):
        for _ in range(3):
            self.send(message=AWKWARD, options="BODY=8BITMIME RET=HDRS ENVID=x1", rcpt_options="NOTIFY=FAILURE")
        self.drained()
        self.assertEqual([data.endswith(AWKWARD) for data in self.postfix.delivered(3)], [True] * 3)

    def test_its_refusal_of_one_recipient_comes_back_in_an_ndr(self):
        self.send("bob@example.org", "gone@example.org")
        self.assertEqual(outcomes(self.inbox(count=1)[0]), {"gone@example.org": ("failed", "5.1.1")})
        self.assertEqual(len(self.postfix.delivered()), 1)


class ToDovecot(Check):
    def test_lmtp_over_tcp_reaches_each_user_that_it_knows(self):
        dovecot = Dovecot(self)
        self.serve(lmtp_store(dovecot.address, "cy", "di", "gone"))
        self.send("cy@example.com", "gone@example.com", "di@example.com", message=AWKWARD, options="BODY=8BITMIME")
        self.assertEqual(outcomes(self.inbox(count=1)[0]), {"gone@example.com": ("failed", "5.1.1")})
        self.drained()
        for user in ("cy", "di"):
            self.assertEqual([data.endswith(AWKWARD) for data in dovecot.fetch(user)], [True], user)

    def test_lmtp_over_a_unix_socket(self):
        dovecot = Dovecot(self)
        self.serve(lmtp_store(str(dovecot.lmtp_socket), "cy"))
        self.send("cy@example.com")
        self.drained()
        self.assertEqual([data.endswith(letter()) for data in dovecot.fetch("cy")], [True])

    def test_it_serves_the_maildir_over_imap(self):
        dovecot = Dovecot(self, mail=self.folder / "mail")
        self.serve()
        self.send(SENDER, message=AWKWARD, options="BODY=8BITMIME")
        self.inbox(count=1)
        dovecot.hand_over(self.folder / "mail")
        self.assertEqual([data.endswith(AWKWARD) for data in dovecot.fetch("ann")], [True])
