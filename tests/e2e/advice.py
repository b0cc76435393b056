"""Advice names the setting that applied and works; restores act on what was chosen; `why` finds what is asked for."""
import re
import shlex
import subprocess
import threading

from rig import FAST_RETRY, NO_RETRY, SENDER, Check, connector, entry, eventually, letter, outcomes
from rig.organization import Organization

MAIL = f"MAIL FROM:<{SENDER}>"


def text_of(report):
    return " ".join(next(report.iter_parts()).get_content().split())


class Refusals(Check):
    def advice(self):
        return self.cause("127.0.0.1", "refused")["advice"]

    def test_each_names_the_key_and_section_whose_change_lets_the_mail_in(self):
        hop = self.hop()
        large, sections = letter(body=b"x\r\n" * 2000), (connector("out", hop), FAST_RETRY)
        self.serve(*sections)
        for sent, (key, tight, wide) in enumerate((
                ("message_size", "4KB", "1MB"), ("senders", ["x@example.com"], [SENDER]),
                ("recipients", "internal", "any"), ("message_rate", "1/1h", "9/1h")), 1):
            with self.subTest(key):
                self.reload(*sections, entry("client", name="printers", addresses=["127.0.0.1"], **{key: tight}))
                self.assertRaises(AssertionError, lambda: [self.send(message=large) for _ in range(2)])
                eventually(lambda: re.search(rf"`{key}.* under \[\[client\]\] printers", self.advice()), key)
                self.reload(*sections, entry("client", name="printers", addresses=["127.0.0.1"], **{key: wide}))
                self.send(message=large)
                hop.wait(sent)

    def test_the_general_size_limit(self):
        self.relay('[limits]\nmessage_size = "4KB"')
        self.client().expect(MAIL + " SIZE=9999", "552")
        self.assertIn("`message_size` under [limits]", self.advice())

    def test_a_domain_whose_mailboxes_are_elsewhere(self):
        hop = self.hop()
        self.serve(connector("out", hop), entry("domain", name="example.net", type="authoritative"))
        self.assertRaises(AssertionError, self.send, "zed@example.net")
        self.assertIn('`type = "internal-relay"` for [[domain]] example.net', self.advice())
        self.reload(connector("out", hop), entry("domain", name="example.net", type="internal-relay"))
        self.send("zed@example.net")
        hop.wait()

    def test_the_flood_brake_alerts_and_its_advice_releases_the_mail(self):
        hop = self.relay('[rate_limits]\nflood_rate = "1/1h"')
        self.send()
        held = self.send()
        self.assertEqual(self.problems("flood")[0]["alert"]["kind"], "flood")
        command, = re.findall(r"`waypost (message resume [^`]+)`", self.cause(held, "message_suspended")["advice"])
        self.cli(*shlex.split(command))
        hop.wait(2)


class Health(Check):
    def test_a_full_mailbox_is_no_fault_of_the_host(self):
        self.relay('[health]\nstall_time = "1ms"', retry=NO_RETRY,
                   script=lambda step, *_: step == "RCPT" and "452 4.2.2 Mailbox full")
        for _ in range(12):
            self.message(self.send(), status="retry")
        status = self.status_report()
        self.assertEqual((status["healthy"], status["verdict"]), (True, "no_deliveries"))

    def test_a_deferring_host_is_still_named_after_a_restart_and_while_stopped(self):
        self.relay('[health]\nstall_time = "1ms"', retry=NO_RETRY,
                   script=lambda step, *_: step == "." and "451 4.3.0 No")
        self.message(self.send(), status="retry")
        self.stop()
        self.assertIn("451 4.3.0 No", self.queue("out", cause="remote_deferred")["last_error"])
        self.serve()
        self.assertTrue(self.problems("remote_deferred")[0]["critical"])

    def test_a_host_that_hangs_after_the_final_dot_is_not_said_to_need_a_retry(self):
        over = threading.Event()
        self.addCleanup(over.set)
        self.relay('[health]\nstall_time = "300ms"', script=lambda step, *_: step == "." and over.wait() and None)
        given = self.send()
        problem = eventually(lambda: [p for p in self.problems("stalled") if "whole message" in p["explanation"]],
                             "a stall")[0]
        self.assertNotIn("queue retry", problem["advice"])
        self.cli("message", "remove", given)
        self.assertIn("message restore", self.cause(given, "message_suspended")["advice"])

    def test_the_time_for_a_stall_is_a_minute(self):
        self.configure()
        self.assertEqual(self.cli("config", "show")["health"]["stall_time"], "1m")

    def test_mistyped_domains_that_linger_are_only_warnings(self):
        hop = self.hop()
        self.dns.zone.update({f"typo{n}.example": "SERVFAIL" for n in range(3)} | {"example.org": {"A": ["127.0.0.1"]}})
        self.serve(connector("mx", port=hop.port), FAST_RETRY, '[health]\nstall_time = "1ms"')
        for n in range(3):
            self.send(f"bob@typo{n}.example")
        eventually(lambda: not self.status_report()["healthy"], "the last three domains have all failed")
        self.send()
        hop.wait()
        self.failed_attempts("mx/typo0.example", self.queue("mx/typo0.example")["retry_count"] + 1)
        self.assertTrue(self.status_report()["healthy"])

    def test_an_included_file_that_comes_changes_or_goes_until_it_is_reloaded(self):
        (self.folder / "aliases").write_text("root: ann\n")
        self.configure(top_level='include = ["*.part"]\naliases_file = "aliases"')
        self.serve()
        part = self.folder / "a.part"
        for change in (lambda: part.write_text("[retry]\n"), lambda: part.write_text(FAST_RETRY), part.unlink,
                       lambda: (self.folder / "aliases").write_text("www: ann\n")):
            self.assertEqual(self.problems("config_changed"), [])
            change()
            self.assertEqual(len(self.problems("config_changed")), 1)
            self.cli("config", "reload")

    def test_taking_a_bad_edit_back_mends_the_failed_reload(self):
        self.relay()
        good = self.config.read_text()
        self.config.write_text(good + "nonsense = 1\n")
        self.run_cli("config", "reload")
        self.assertTrue(self.problems("reload_failed"))
        self.config.write_text(good)
        self.assertEqual(self.status_report()["problems"], [])

    def test_doctor_and_probe_try_a_milter(self):
        milter = self.milter(up=False)
        self.configure(milter.entry())
        self.assertEqual([one["verdict"] for one in self.findings() if one["check"] == "milter"], ["failed"])
        self.assertIn("milter scan does not work", self.run_cli("probe", "scan").stderr)
        milter.start()
        self.assertEqual([one["verdict"] for one in self.findings() if one["check"] == "milter"], ["ok"])
        self.assertTrue(self.cli("probe", "scan")["ok"])


class Reports(Check):
    def test_each_blames_the_right_party(self):
        replies = {
            "554 5.2.0 STOREDRV.Submission.Exception:SendAsDeniedException": "does not allow your own address",
            "550 5.1.8 Access denied, bad outbound sender": "has blocked the account",
            "550 5.1.90 You've reached your daily limit": "provider's limit",
            "554 5.2.2 mailbox full; STOREDRV.Submission.Exception:QuotaExceededException": "provider's limit",
            "554 5.7.1 Relay access denied": "not set up correctly",
            "550 5.4.1 Recipient address rejected: Access denied": "does not know the address",
            "552 5.2.2 Mailbox full": "recipient's mailbox is full"}
        by_address = {f"u{n}@example.org": reply for n, reply in enumerate(replies)}
        self.relay(script=lambda step, text, _: step == "RCPT" and by_address.get(text))
        for address in by_address:
            self.send(address, "bob@example.org")
        for report in self.inbox(count=len(replies)):
            self.assertIn(replies[by_address[next(iter(outcomes(report)))]], text_of(report))

    def test_expiry_at_a_smart_host_does_not_blame_the_address(self):
        self.relay(retry=FAST_RETRY + 'expiry = "1s"', up=False)
        self.send()
        self.assertNotIn("Check the address", text_of(self.inbox(count=1)[0]))


class Restores(Check):
    def bounce(self, *recipients, count=1):
        """The NDRs wait in a suspended queue."""
        self.refuses = True
        self.next_hop = self.relay(script=lambda step, *_: step == "." and self.refuses and "554 5.6.0 No")
        self.cli("queue", "suspend", "local")
        given = [self.send(*recipients) for _ in range(count)]
        self.queue("local", message_count=count)
        self.refuses = False
        return given

    def test_ten_invoices_go_without_ten_ndrs_even_after_a_restart(self):
        self.bounce(count=10)
        self.stop()
        self.serve()
        self.assertIn("withdrew 10 NDRs", self.run_cli("message", "restore", "--queue", "out").stdout)
        self.next_hop.wait(10)
        self.drained()
        self.assertEqual(self.inbox(), [])

    def test_an_ndr_that_has_itself_failed_is_not_restored_with_its_message(self):
        self.refuses = True
        hop = self.relay(script=lambda step, *_: step == "." and self.refuses and "554 5.6.0 No")
        self.send(sender="app@example.net")
        eventually(lambda: len(self.cli("message", "list", "--queue", "Removed")) == 2, "both have failed")
        self.refuses = False
        self.assertEqual(self.cli("message", "restore", "--queue", "out")["count"], 1)
        self.drained()
        self.assertEqual(hop.recipients(), ["bob@example.org"])

    def test_one_recipient_is_restored_and_the_ndr_keeps_the_others(self):
        given, = self.bounce("bob@example.org", "cy@example.org", "di@example.org")
        command, = re.findall(r"`waypost ([^`]+)`", self.cause("cy@example.org", "failed")["advice"])
        self.assertEqual(command, f"message restore {given} --recipient cy@example.org")
        self.cli(*shlex.split(command))
        self.cli("message", "restore", "--filter", "recipient -like 'di@*'")
        self.cli("queue", "resume", "local")
        self.drained()
        self.assertEqual(self.next_hop.recipients(), ["cy@example.org", "di@example.org"])
        self.assertEqual([list(outcomes(report)) for report in self.inbox()], [["bob@example.org"]])

    def test_a_piped_row_restores_that_row_alone(self):
        hop = self.relay(retry=NO_RETRY, script=lambda step, text, _: step == "RCPT" and self.replies.get(text))
        for form in [], ["--json"]:
            self.replies = {"bob@example.org": "550 5.1.1 No", "cy@example.org": "450 4.2.1 Later"}
            given = self.send(*self.replies)
            self.message(given, status="retry")
            self.cli("message", "remove", given)
            self.replies = {}
            listing = self.run_cli("message", "list", "--queue", "Removed", "--filter", "status -eq 'removed'", *form)
            subprocess.run([*self.command, "message", "restore", "-"], input=listing.stdout.encode(), check=True,
                           capture_output=True)
            self.drained()
        self.assertEqual(hop.recipients(), ["cy@example.org"] * 2)

    def test_a_suspension_comes_back_with_its_holder_and_reason(self):
        hop = self.relay(entry("rule", name="invoices", subject="hello", hold="Check the account"))
        given = self.send()
        before = self.message(given, status="suspended")
        self.cli("message", "remove", given)
        self.cli("message", "restore", given)
        after = self.message(given, status="suspended")
        self.assertEqual((after["suspension"], after["queue"]), (before["suspension"], before["queue"]))
        self.cli("message", "resume", given)
        hop.wait()

    def test_a_restore_cancels_a_removal_that_waits_for_the_reply(self):
        gate = threading.Event()
        self.addCleanup(gate.set)
        hop = self.relay(retry=NO_RETRY, script=lambda step, *_: step == "." and gate.wait() and "451 4.3.0 Later")
        given = self.send()
        eventually(lambda: (".", "bob@example.org") in hop.steps, "the final dot is sent")
        self.assertIn("only if the next hop has not taken it", self.run_cli("message", "remove", given).stdout)
        self.assertEqual(self.cli("message", "restore", given)["count"], 1)
        gate.set()
        self.message(given, status="retry", suspension=None)

    def test_a_removal_that_cannot_be_undone_says_so_first(self):
        for undo, reason in ('keep = "0s"', "is not kept"), ('size = "1KB"', "only 1.0 KB"):
            self.stop()
            self.relay("[undo]\n" + undo, retry=NO_RETRY, up=False)
            given = self.send(message=letter(body=b"x\r\n" * 1000))
            self.assertIn(reason, self.run_cli("message", "remove", given, "--dry-run").stderr)
            done = self.run_cli("message", "remove", given)
            self.assertIn("cannot be undone", done.stderr)
            self.assertEqual(done.stdout, "Removed 1 message for good.\n")


class Searches(Check):
    def ids(self, *words):
        return sorted({one["id"] for one in self.found(*words)})

    def test_why_and_track_take_two_addresses_and_a_clients_name(self):
        self.relay(entry("client", name="printers", addresses=["127.0.0.2-127.0.0.9"]))
        wanted = self.stranger().send("cy@example.org", "bob@example.org", sender="o'neil@example.net")
        self.send("di@example.org", sender="o'neil@example.net")
        self.send("bob@example.org")
        self.drained()
        for command in "why", "track":
            for words in (["Printers"], ["o'neil@example.net", "bob@example.org"], ["127.0.0.2/31"],
                          ["bob@example.org, o'neil@example.net;"], ["To: Cy <cy@example.org>; ed@example.org"],
                          ["\u200bcy@example.org\u00a0"], ["SMTP:cy@example.org"], ["MAILTO:cy%40example.org"],
                          ["From: \"O'Neil, Jo\" <O'Neil@example.net>\r\nTo: Bob [mailto:bob@example.org]"]):
                with self.subTest(command=command, words=words):
                    self.assertEqual(self.ids(command, *words), [wanted])
            self.assertEqual(self.ids(command, "from bob@example.org to o'neil@example.net"), [])
        self.assertIn("from o'neil@example.net to bob@example.org +1", self.run_cli("why", "bob@example.org").stdout)

    def test_a_subject_may_come_with_its_name_or_as_a_reply_and_a_refusal_at_mail_is_found(self):
        self.relay(entry("rule", name="no", sender="zed@example.net", reject="Not Zed"))
        wanted = self.send(message=letter("Invoice 1042"))
        for text in "Subject: Invoice 1042", "RE: Invoice 1042", "1042 invoice":
            self.assertEqual(self.ids("why", text), [wanted])
        self.client().expect("MAIL FROM:<zed@example.net>", "550")
        self.assertIn("Not Zed", self.cause("zed@example.net bob@example.org", "refused")["explanation"])

    def test_a_bounce_is_not_shown_as_delivered(self):
        self.relay(script=lambda step, *_: step == "RCPT" and "550 5.1.1 No")
        given = self.send(message=letter("Invoice"))
        self.inbox(count=1)
        self.drained()
        for text in SENDER, "Invoice":
            answer, = self.cli("why", text)
            self.assertEqual((answer["id"], answer["cause"]), (given, "failed"))
            self.assertIn(f"{SENDER} was told", answer["steps"][-1])
        self.assertEqual([one["cause"] for one in self.cli("why", "Undeliverable")], ["report"])

    def test_both_say_when_tracking_is_off(self):
        self.relay("[tracking]\nenabled = false", retry=NO_RETRY, up=False)
        self.send()
        for words in ["why", "bob@example.org"], ["why", "cy@example.org"], ["track"]:
            done = self.run_cli(*words)
            self.assertIn("tracking is off", done.stdout + done.stderr)
            self.assertNotIn("has not reached", done.stderr)


class WholeOrganisation(Organization):
    def test_mail_that_never_touched_this_server_is_found_and_a_silent_server_is_named(self):
        lon, par = self.add(lon="london", par="paris")
        self.link("channel", "london", "paris")
        self.start()
        par.cli("queue", "suspend", "Submission")
        given = par.send("ann@paris.example", message=letter("Lunch"))
        answer, = lon.cli("why", "Lunch")
        self.assertEqual((answer["id"], answer["server"]), (given, "par.test"))
        self.assertIn("--server par.test", answer["advice"])
        self.assertEqual({(one["id"], one["server"]) for one in lon.cli("track", "Lunch")}, {(given, "par.test")})
        par.stop()
        self.assertIn("par.test could not be asked", lon.run_cli("why", "Lunch").stderr)
        eventually(lambda: lon.groups()["paris"]["members"][0]["doubt"], "the topology doubts the stopped server")
