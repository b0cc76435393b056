"""The sendmail and mailq commands, and the drop folder behind them."""
import os
import shutil
import signal
import subprocess
import time
import unittest

from rig import FAST_RETRY, Check, body_of, connector, eventually, filler, letter, parse
from rig.peers import NOBODY


class SendmailCheck(Check):
    def setUp(self):
        super().setUp()
        self.drop = self.folder / "data/drop"
        for name in "sendmail", "mailq":
            (self.folder / name).symlink_to("waypost")
        shutil.copy(self.command[0], self.folder / "waypost")

    def sendmail(self, *words, text=b"Subject: hi\n\nHello.\n", program="sendmail", code=0, **options):
        done = subprocess.run([self.folder / program, *words], input=text, capture_output=True, timeout=30,
                              env={**os.environ, "WAYPOST_CONFIG": str(self.config)}, **options)
        self.assertEqual(done.returncode, code, done.stderr)
        return (done.stdout + done.stderr).decode()


class Flags(SendmailCheck):
    def test_as_cron_calls_it(self):
        hop = self.relay()
        self.sendmail("-FCron Dæmon", "-i", "-B8BITMIME", "-oem", "-odi", "-oMr", "x", "-h", "5", "bob@example.org",
                      text=b"To: bob\nSubject: job\n\none\n.\ntwo")
        [mail] = hop.wait()
        message = parse(mail.data)
        self.assertRegex(mail.sender, "@relay.example.com$")
        self.assertEqual(mail.recipients, ["bob@example.org"])
        self.assertEqual(message["From"].addresses[0].display_name, "Cron Dæmon")
        self.assertEqual(body_of(mail.data), b"one\r\n.\r\ntwo\r\n")
        self.assertTrue(message["Date"] and message["Message-ID"])

    def test_as_php_calls_it(self):
        hop = self.relay()
        self.sendmail("-t", "-oi", "-f", "www@example.com", "-N", "never", "e@example.org",
                      text=b'To: "Lee, A" <a@example.org>,\r\n b@example.org\nCc: c@example.org\n'
                           b"Bcc: d@example.org\nSubject: s\n\nBcc: stays\n")
        [mail] = hop.wait()
        self.assertEqual((mail.sender, hop.recipients()), ("www@example.com", [f"{n}@example.org" for n in "abcde"]))
        self.assertNotIn(b"d@example.org", mail.data)
        self.assertEqual(body_of(mail.data), b"Bcc: stays\r\n")
        self.assertIn("NOTIFY=NEVER", mail.rcpt_commands[0])

    def test_a_dot_ends_text_without_headers(self):
        hop = self.relay()
        self.sendmail("sendmail", "-f", "", "--", "a@example.org,b@example.org", program="waypost",
                      text=b"just text\n..\n.\nnot this\n")
        [mail] = hop.wait()
        self.assertEqual((mail.sender, len(mail.recipients), body_of(mail.data)), ("", 2, b"just text\r\n..\r\n"))

    def test_smtp_on_standard_input(self):
        hop = self.relay()
        said = self.sendmail("-bs", text=b"".join(
            b"MAIL FROM:<app> ENVID=x\r\nRCPT TO:<bob@example.org>\r\nDATA\r\n" + letter(subject) + b".\r\n"
            for subject in ("one", "two")) + b"QUIT\r\n")
        self.assertEqual([line[:3] for line in said.splitlines()], ["220", *["250", "250", "354", "250"] * 2, "221"])
        self.assertEqual(hop.wait(2)[0].sender, "app@relay.example.com")
        self.assertEqual([body_of(mail.data) for mail in hop.mail], [b"Hello.\r\n"] * 2)

    def test_what_cannot_be_sent_is_refused_at_once(self):
        self.relay('[limits]\nmessage_size = "10KB"\nrecipients = 2')
        self.assertIn("more than 2", self.sendmail("a", "b", "c", code=65))
        self.assertIn("b@@c", self.sendmail("a@example.org,b@@c", code=65))
        self.assertIn("recipient", self.sendmail(code=64))
        self.assertIn("-Z", self.sendmail("-Z", "bob", code=64))
        self.assertIn("no recipient", self.sendmail("-t", code=65))
        self.assertIn("not valid", self.sendmail("a@@b", code=65))
        self.assertIn("not valid", self.sendmail("-f", "a@b.example\r\nRCPT TO:<c@d.example>", "bob", code=65))
        self.assertIn("limit", self.sendmail("-i", "bob", text=filler(100_000), code=65))
        self.assertEqual(list(self.drop.iterdir()), [])


class Stopped(SendmailCheck):
    def test_mail_from_before_the_first_start_is_listed_and_sent(self):
        hop = self.hop()
        self.configure(connector("out", hop))
        self.assertEqual(self.sendmail(program="mailq"), "Mail queue is empty\n")
        large = letter(body=filler(1_000_000))
        self.sendmail("-i", "bob@example.org", text=large)
        self.assertIn("in 1 Request.", self.sendmail("-bp"))
        self.serve()
        self.assertTrue(hop.wait()[0].data.endswith(large))
        self.cli("queue", "suspend", "out")
        self.sendmail("cy@example.org")
        self.assertEqual(self.listed("message", queue="out")["source"], "sendmail")
        self.assertRegex(self.sendmail(program="mailq"),
                         r"\n\w{18}  +\d+ \w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d  \S+@\S+\n +cy@example.org\n")

    def test_each_file_is_queued_exactly_once_however_often_the_server_is_killed(self):
        self.serve(connector("out", self.hop(up=False)))
        self.cli("queue", "suspend", "out")
        self.stop()
        self.sendmail("bob@example.org", text=b"Subject: NUMBER\n\n")
        [pattern] = self.drop.iterdir()
        for number in range(3000):
            (self.drop / f"{number}.mail").write_bytes(pattern.read_bytes().replace(b"NUMBER", b"%d" % number))
        pattern.unlink()
        for pause in range(12):
            self.serve()
            time.sleep(pause * 0.007)  # so that kills fall at every stage of taking a file
            self.stop(signal.SIGKILL)
        self.serve()
        eventually(lambda: not any(self.drop.iterdir()), "the folder is empty", 60)
        self.assertEqual(sorted(int(one["subject"]) for one in self.cli("message", "list")), list(range(3000)))

    def test_only_regular_files_with_one_link_are_taken(self):
        hop = self.hop()
        self.configure(connector("out", hop), FAST_RETRY)
        self.sendmail("bob@example.org")
        [linked] = self.drop.iterdir()
        shutil.copy(linked, self.folder / "elsewhere")
        os.link(linked, self.drop / "second.mail")
        (self.drop / "symbolic.mail").symlink_to(self.folder / "elsewhere")
        os.mkfifo(self.drop / "pipe.mail")
        (self.drop / "folder.mail").mkdir()
        (self.drop / "junk.mail").write_bytes(letter())
        self.sendmail("cy@example.org")
        self.serve()
        eventually(lambda: len(list(self.drop.glob("*.bad.txt"))) == 6, "all are set aside")
        self.drained()
        self.assertEqual(hop.recipients(), ["cy@example.org"])
        self.assertIn("more than one link", (self.drop / "second.bad.txt").read_text())

    def test_the_flood_brake_holds_a_looping_job(self):
        hop = self.relay('[rate_limits]\nflood_rate = "1/1h"')
        for _ in range(2):
            self.sendmail("bob@example.org")
        self.assertEqual(self.listed("message", status="suspended")["suspension"]["by"], "the flood brake")
        self.assertEqual(len(hop.wait()), 1)


@unittest.skipUnless(os.geteuid() == 0, "needs root to become other users")
class OtherUsers(SendmailCheck):
    def test_anyone_can_send_without_reading_the_configuration_or_the_mail_of_others(self):
        hop = self.hop()
        self.configure(connector("out", hop), top_level='run_as = "daemon"')
        shutil.chown(self.config, "daemon")
        self.config.chmod(0o600)
        self.serve()
        self.stop()
        self.sendmail("bob@example.org", user=NOBODY, group=NOBODY, extra_groups=[], umask=0o077)
        [file] = self.drop.iterdir()
        for words in ["cat", file], ["rm", "-f", file], ["cat", self.folder / "data/queue.db"]:
            self.assertNotEqual(subprocess.run(words, user=4711, group=4711, extra_groups=[],
                                               capture_output=True).returncode, 0)
        self.serve()
        [mail] = hop.wait()
        self.assertEqual(mail.sender, "nobody@relay.example.com")
        self.assertIn("from nobody", parse(mail.data)["Received"])
        self.assertEqual(self.cli("clients")[0]["user"], "nobody")
