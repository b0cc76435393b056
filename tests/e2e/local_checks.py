"""Mail from sendmail, pickup and the API passes the same checks as mail from a trusted SMTP client."""
import getpass
import json
import os
import subprocess
import threading
import time

from rig import SENDER, entry, eventually, letter, parse
from rig.console import WithConsole
from rig.milter import CONTINUE, DISCARD, TEMPFAIL, add_header, reply

FOLDERS = '[pickup]\ndirectory = "pickup"\nreplay_directory = "replay"\n'
STAMP = [add_header("X-Scanned", "yes"), CONTINUE]
ME = getpass.getuser()


class LocalMail(WithConsole):
    def begin(self, *sections):
        self.pickup = self.folder / "pickup"
        self.next_hop = self.relay(FOLDERS, self.console, *sections)
        eventually((self.folder / "replay").is_dir, "the folders are made")

    def sendmail(self, subject="sendmail", sender=SENDER):
        subprocess.run([self.command[0], "sendmail", "-f", sender, "bob@example.org"], check=True, timeout=30,
                       input=letter(subject, author=sender), env={**os.environ, "WAYPOST_CONFIG": str(self.config)})

    def post(self, subject="api", sender=SENDER, **headers):
        body = {"from": sender, "to": ["bob@example.org"], "subject": subject, "text": "Hello.\n"}
        response = self.http("POST", "/api/v1/messages", body, "sender", **headers)
        return response.status, json.loads(response.text)

    def arrived(self, count):
        return {parse(mail.data)["Subject"]: parse(mail.data)["X-Scanned"] for mail in self.next_hop.wait(count)}

    def refusals(self):
        return self.cli("track", "--filter", "event -eq 'REJECT' -and recipient -eq 'bob@example.org'")

    def reason_in(self, folder):
        return eventually(lambda: "".join(path.read_text() for path in folder.glob("*.bad.txt")), "it is set aside")


class Milters(LocalMail):
    def test_they_see_every_source_but_replay(self):
        milter = self.milter(end=STAMP)
        self.begin(milter.entry())
        self.sendmail()
        self.post()
        (self.pickup / "a.eml").write_bytes(letter("pickup"))
        envelope = f"X-Sender: {SENDER}\r\nX-Receiver: bob@example.org\r\n"
        (self.folder / "replay/a.eml").write_bytes(letter("replay", headers=envelope))
        self.assertEqual(self.arrived(4), {"sendmail": "yes", "api": "yes", "pickup": "yes", "replay": None})
        self.assertEqual([carried[0] for carried in milter.seen("rcpt")], ["<bob@example.org>"] * 3)
        self.assertEqual(milter.macros["{client_addr}"], "127.0.0.1")

    def test_a_file_that_says_it_is_a_strangers_is_checked_and_does_not_look_local(self):
        milter = self.milter(end=STAMP)
        self.begin(milter.entry())
        (self.pickup / "a.eml").write_bytes(letter("pickup", headers="X-Waypost-Stranger: yes\r\n"))
        self.assertEqual((self.arrived(1), milter.macros["{client_addr}"]), ({"pickup": "yes"}, "0.0.0.0"))

    def test_listeners_can_name_the_sources(self):
        self.begin(self.milter(end=STAMP).entry(listeners=["api"]))
        self.sendmail()
        self.post()
        self.assertEqual(self.arrived(2), {"sendmail": None, "api": "yes"})

    def test_a_refusal_sets_a_file_aside_and_is_told_to_a_program(self):
        self.begin(self.milter(end=reply("550 5.7.1 A virus")).entry())
        status, answer = self.post()
        self.assertEqual((status, answer["error"]), (403, "550 5.7.1 A virus; milter scan"))
        (self.pickup / "a.eml").write_bytes(letter())
        self.assertIn("550 5.7.1 A virus; milter scan", self.reason_in(self.pickup))
        self.assertEqual((self.pickup / "a.bad").read_bytes(), letter())
        self.assertEqual(self.cli("message", "list"), [])

    def test_after_a_temporary_refusal_a_file_waits_and_a_key_stays_free(self):
        """Nor does the refused attempt count against the rate."""
        milter = self.milter(end=TEMPFAIL)
        self.begin(milter.entry(), '[rate_limits]\nmessage_rate = "1/1h"\n')
        self.assertEqual(self.post(Idempotency_Key="one")[0], 503)
        (self.pickup / "a.eml").write_bytes(letter("pickup"))
        [problem] = eventually(lambda: self.problems("files_deferred"), "status shows the file")
        self.assertIn("milter scan", problem["explanation"])
        milter.script["end"] = STAMP
        self.assertFalse(self.post(Idempotency_Key="one")[1]["repeated"])
        self.assertEqual(self.arrived(2), {"api": "yes", "pickup": "yes"})
        eventually(lambda: not self.problems("files_deferred"), "the problem has ended")

    def test_a_refusal_names_the_recipient_and_why_finds_it(self):
        self.begin(self.milter(rcpt=reply("550 5.7.1 Not wanted")).entry())
        self.sendmail()
        self.assertIn("Not wanted <bob@example.org>; milter scan", self.reason_in(self.folder / "data/drop"))
        self.post()

        def advice():
            return sorted(answer["advice"] for answer in self.cli("why", "bob@example.org"))
        eventually(lambda: len(self.refusals()) == 2, "both refusals are tracked")
        self.assertEqual([text.split(".")[0] for text in advice()],
                         ["The log and the settings of milter scan tell why it decided so"] * 2)

    def test_a_deferred_file_is_listed_and_keeps_a_drain_from_ending(self):
        milter = self.milter(end=TEMPFAIL)
        self.begin(milter.entry())
        self.sendmail()
        eventually(lambda: len(milter.seen("end")) > 1, "it is tried again")
        [answer] = self.cli("why", "bob@example.org")
        self.assertIn("a file was deferred as", answer["explanation"])
        self.assertEqual(len(self.refusals()), 1)
        self.assertIn("not yet queued", self.run_cli("mailq").stdout)
        self.assertIn("1 file from sendmail or pickup", self.run_cli("drain", "--timeout", "100ms").stdout)
        milter.script["end"] = STAMP
        self.sendmail("during the drain")
        self.assertTrue(self.cli("drain")["drained"])
        self.assertEqual(set(self.arrived(2)), {"sendmail", "during the drain"})

    def test_a_file_that_a_milter_is_slow_with_does_not_delay_others(self):
        released = threading.Event()
        self.addCleanup(released.set)

        def hold_the_slow_one(header):
            if header[1].strip() == "slow":
                released.wait(60)
        milter = self.milter(header=hold_the_slow_one)
        self.begin(milter.entry())
        self.sendmail("slow")
        [problem] = eventually(lambda: self.problems("files_deferred"), "status shows the file")
        self.assertIn("is still being checked", problem["explanation"])
        self.sendmail("quick")
        self.assertEqual(set(self.arrived(1)), {"quick"})
        released.set()
        self.assertEqual(set(self.arrived(2)), {"quick", "slow"})
        eventually(lambda: not list((self.folder / "data/drop").iterdir()), "the files are gone")
        self.assertEqual(len(milter.seen("end")), 2)

    def test_a_file_that_is_discarded_is_removed(self):
        milter = self.milter(end=DISCARD)
        self.begin(milter.entry())
        (self.pickup / "a.eml").write_bytes(letter())
        eventually(lambda: not list(self.pickup.iterdir()), "the file is gone")
        self.tracked(milter.macros["i"], "REMOVE", "discarded by milter scan")
        self.assertEqual(len(milter.seen("end")), 1)


class Limits(LocalMail):
    def test_a_user_entry_limits_the_senders_of_a_unix_user_and_of_a_token(self):
        self.begin(*(entry("user", name=name, senders=[SENDER]) for name in (ME, "token:the-sender")))
        self.sendmail("forged", "ceo@example.com")
        self.assertIn(f"[[user]] {ME}", self.reason_in(self.folder / "data/drop"))
        self.assertEqual(self.post("forged", "ceo@example.com")[0], 403)
        self.sendmail()
        self.post()
        self.assertEqual(set(self.arrived(2)), {"sendmail", "api"})

    def test_the_entry_for_all_logins_leaves_cron_alone(self):
        self.begin(entry("user", name="*", own_address=True))
        self.sendmail()
        self.assertEqual(set(self.arrived(1)), {"sendmail"})

    def test_a_backlog_in_any_order_is_not_a_flood(self):
        self.begin('[rate_limits]\nflood_rate = "2/1m"\n')
        for hours in range(4):
            draft = self.pickup / "draft.tmp"
            draft.write_bytes(letter(str(hours)))
            os.utime(draft, (time.time() - 3600 * hours,) * 2)
            draft.rename(self.pickup / f"{hours}.eml")
            self.assertIn(str(hours), self.arrived(hours + 1))

    def test_a_rate_refuses_a_program_and_makes_files_wait(self):
        self.begin('[rate_limits]\nmessage_rate = "1/1h"\n')
        self.assertEqual([self.post()[0] for _ in range(2)], [200, 503])
        for subject in "first", "second":
            self.sendmail(subject)
        [problem] = eventually(lambda: self.problems("files_deferred"), "status shows the file")
        self.assertIn("Rate limit of 1 message in 60 minutes", problem["explanation"])
        self.assertEqual(set(self.arrived(2)), {"api", "first"})
        self.reload(FOLDERS, self.console, entry("connector", name="out", domains=["*"],
                                                 smart_hosts=[self.next_hop.address]))
        self.assertIn("second", self.arrived(3))
