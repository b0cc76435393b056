"""What a transport rule does to the mail that it applies to."""
import signal

from rig import NO_RETRY, SENDER, Check, body_of, connector, entry, eventually, filler, letter, outcomes, parse


def rule(name="policy", **settings):
    return entry("rule", name=name, **settings)


class Stopping(Check):
    def test_reject_sends_an_ndr_with_the_text_and_without_the_body(self):
        hop = self.relay(rule(recipient="example.net", subject="hello", reject="Not to competitors"))
        given = self.send("bob@example.org", "cy@example.net", message=letter(body=b"the-price-list\r\n"))
        [ndr] = self.inbox(count=1)
        self.assertEqual(outcomes(ndr), {"cy@example.net": ("failed", "5.7.1")})
        self.assertIn("Not to competitors", ndr.as_string())
        self.assertIn("<hello@example.com>", ndr.as_string())
        self.assertNotIn("the-price-list", ndr.as_string())
        self.drained()
        self.assertEqual(hop.recipients(), ["bob@example.org"])
        self.assertEqual(self.tracked(given, "RULE", "rule policy")["recipients"], ["cy@example.net"])

    def test_a_rule_for_all_mail_spares_the_ndr_and_a_restored_message(self):
        hop = self.relay(rule(reject="Closed"))
        self.assertEqual(self.run_cli("sendmail", "-f", SENDER, "bob@example.org").returncode, 0)
        self.assertRegex(self.inbox(count=1)[0]["Subject"], "^Undeliverable")
        given = self.cause("bob@example.org", "failed")["id"]
        self.drained()
        self.assertEqual(hop.mail, [])
        self.cli("message", "restore", given)
        self.assertEqual(hop.wait()[0].recipients, ["bob@example.org"])

    def test_a_client_s_null_sender_is_not_spared(self):
        hop = self.relay(rule(discard=True))
        self.cause(self.send(sender=""), "removed")
        self.assertEqual(hop.mail, [])

    def test_discard_is_silent_and_can_be_undone(self):
        hop = self.relay(rule(recipient="cy@example.org", discard=True))
        given = self.send("bob@example.org", "cy@example.org")
        self.drained()
        self.assertEqual((hop.recipients(), self.inbox()), (["bob@example.org"], []))
        self.assertIn("policy", self.cause("cy@example.org", "removed")["explanation"])
        self.cli("message", "restore", given)
        hop.wait(2)
        self.assertEqual(hop.recipients(), ["bob@example.org", "cy@example.org"])

    def test_hold_outlasts_a_crash_and_resume_frees_it_with_the_rules_applied_once(self):
        hop = self.relay(rule("copy", bcc="archive@example.org"),
                         rule("review", recipient="cy@example.org", hold="Ask legal", tag_subject="[seen]"))
        given = self.send("bob@example.org", "cy@example.org")
        self.message(given, queue="Submission", status="suspended")
        eventually(lambda: [one["queue"] for one in self.cli("message", "list")] == ["Submission"], "the others leave")
        self.assertEqual(hop.recipients(), ["archive@example.org", "bob@example.org"])
        self.cli("queue", "suspend", "out")  # on disk when it returns, and so are the results before it
        self.stop(signal.SIGKILL)
        self.serve()
        self.cli("queue", "resume", "out")
        held = self.message(given, queue="Submission", status="suspended")
        self.assertEqual((held["suspension"]["by"], held["suspension"]["reason"]), ("rule review", "Ask legal"))
        self.assertIn(f"message resume {given}", self.cause("cy@example.org", "message_suspended")["advice"])
        self.cli("message", "resume", given)
        self.drained()
        self.assertEqual({address: message["Subject"] for address, message in hop.copies().items()},
                         {"archive@example.org": "hello", "bob@example.org": "hello", "cy@example.org": "[seen] hello"})

    def test_a_hold_does_not_let_mail_past_a_later_reject(self):
        hop = self.relay(rule("review", hold="Look first"),
                         rule("ban", recipient="cy@*", subject="hello", reject="Never"))
        given = self.send("bob@example.org", "cy@example.org")
        self.message(given, status="suspended")
        self.cli("message", "resume", given)
        self.drained()
        self.assertEqual(hop.recipients(), ["bob@example.org"])


class Addressing(Check):
    def test_redirect_replaces_the_matching_recipients_and_is_resolved(self):
        hop = self.relay(entry("group", address="desk@example.com", members=[SENDER, "di@example.org"]),
                         rule(recipient="example.net", redirect=["desk@example.com"]))
        self.send("bob@example.org", "cy@example.net", "zed@example.net")
        self.drained()
        self.assertEqual((hop.recipients(), len(self.inbox())), (["bob@example.org", "di@example.org"], 1))

    def test_a_redirect_that_matches_its_own_target_does_not_loop(self):
        hop = self.relay(rule(redirect="cy@example.org"))
        self.send()
        self.drained()
        self.assertEqual(hop.recipients(), ["cy@example.org"])

    def test_bcc_is_unseen_never_bounces_and_is_past_later_rules(self):
        hop = self.relay(rule("copy", bcc=["archive@example.org", "gone@example.org"]), rule(tag_subject="[EXT]"),
                         script=lambda *step: "550 5.1.1 No" if step[:2] == ("RCPT", "gone@example.org") else None)
        self.send()
        self.drained()
        self.assertEqual({address: message["Subject"] for address, message in hop.copies().items()},
                         {"bob@example.org": "[EXT] hello", "archive@example.org": "hello"})
        self.assertNotIn("archive", hop.copies()["bob@example.org"].as_string())
        self.assertIn(("RCPT", "gone@example.org"), hop.steps)
        self.assertEqual(self.inbox(), [])

    def test_a_bcc_who_is_a_recipient_gets_one_copy(self):
        hop = self.relay(rule(bcc="bob@example.org"))
        self.send()
        self.drained()
        self.assertEqual(hop.recipients(), ["bob@example.org"])

    def test_a_resubmit_does_not_run_the_rules_again(self):
        hop, rules = self.hop(), rule(bcc=SENDER, tag_subject="[EXT]")
        self.serve(rules)
        self.message(self.send(), queue="Unreachable")
        self.reload(rules, rule("new", discard=True), connector("out", hop))
        self.drained()
        self.assertEqual((hop.subjects(), len(self.inbox())), (["[EXT] hello"], 1))


class Headers(Check):
    def test_set_and_remove_take_every_header_of_the_name_and_leave_the_rest(self):
        hop = self.relay(rule(set_header=["X-Class: internal", "X-New: Grüße"], remove_header=["x-mailer"]))
        body = b"X-Mailer: text\r\n" + filler(500_000)
        self.send(message=letter(body=body, headers="X-Mailer: a\r\n b\r\nx-class: one\r\nX-Class: two\r\n"
                                                    "X-MAILER: c\r\nX-Kept:  as\r\n\tit is\r\n"))
        [mail] = hop.wait()
        message = parse(mail.data)
        self.assertEqual([message.get_all(name) for name in ("X-Class", "X-New", "X-Mailer")],
                         [["internal"], ["Grüße"], None])
        self.assertIn(b"\r\nX-Kept:  as\r\n\tit is\r\n", mail.data)
        self.assertTrue(mail.data.isascii() and body_of(mail.data) == body)

    def test_a_subject_is_tagged_once_however_it_is_written(self):
        hop = self.relay(rule(tag_subject="[EXT]"))
        for message in (letter("Re: [EXT] price"), letter("=?utf-8?Q?Gr=C3=BC=C3=9Fe?="),
                        letter("=?utf-8?B?W0VYVF0gw6Q=?="), b"To: bob@example.org\r\n\r\nNo subject.\r\n"):
            self.send(message=message)
        hop.wait(4)
        self.assertEqual(hop.subjects(), ["Re: [EXT] price", "[EXT]", "[EXT] Grüße", "[EXT] ä"])

    def test_each_fork_keeps_its_own_headers_through_a_crash(self):
        hop = self.relay(rule(recipient="cy@*", tag_subject="[EXT]", remove_header="X-Secret"), up=False)
        self.send("bob@example.org", "cy@example.org", message=letter(headers="X-Secret: 1\r\n"))
        self.queue("out", message_count=2)
        self.stop(signal.SIGKILL)
        hop.start()
        self.serve()
        self.cli("queue", "retry", "out")
        self.drained()
        self.assertEqual({address: (copy["Subject"], copy["X-Secret"]) for address, copy in hop.copies().items()},
                         {"bob@example.org": ("hello", "1"), "cy@example.org": ("[EXT] hello", None)})


class Delivery(Check):
    def test_higher_priority_overtakes_mail_that_came_first(self):
        hop = self.hop()
        self.serve(connector("out", hop, max_connections=1), NO_RETRY,
                   rule("bulk", subject="low", priority="low"), rule("alarm", subject="high", priority="high"))
        self.cli("queue", "suspend", "out")
        for priority in ("low", "normal", "high"):
            ids = [self.send(message=letter(priority)) for _ in range(4)]
            self.message(ids[-1], queue="out", priority=priority)
        self.queue("out", message_count=12)
        self.cli("queue", "resume", "out")
        last_place = {parse(mail.data)["Subject"]: place for place, mail in enumerate(hop.wait(12))}
        self.assertEqual(sorted(last_place, key=last_place.get), ["high", "normal", "low"])

    def test_connector_overrides_domains_and_mailboxes(self):
        vault = self.hop()
        hop = self.relay(connector("vault", vault, domains=["vault.example"]),
                         rule(subject="secret", connector="vault"))
        self.send("bob@example.org", SENDER, message=letter("secret"))
        self.send("cy@example.org")
        self.drained()
        self.assertEqual((vault.recipients(), hop.recipients(), len(self.inbox())),
                         ([SENDER, "bob@example.org"], ["cy@example.org"], 0))

    def test_mail_for_a_disabled_connector_waits_for_it_and_takes_no_other(self):
        vault = self.hop()
        hop = self.relay(connector("vault", vault, domains=["vault.example"], enabled=False), rule(connector="vault"))
        self.assertIn("vault", self.cause(self.send(), "no_route")["explanation"])
        self.reload(connector("out", hop), connector("vault", vault, domains=["vault.example"]),
                    rule(connector="vault"))
        self.drained()
        self.assertEqual((vault.recipients(), hop.recipients()), (["bob@example.org"], []))
