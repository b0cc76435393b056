"""Delivery by Graph, Entra ID as a directory, and the recipe, against a strict mock of a tenant."""
import base64
import os
import pty
import random
import re
import signal
import subprocess
import threading

from rig import (FAST_RETRY, NO_RETRY, SENDER, Check, connector, entry, eventually, letter, multipart, outcomes, parse,
                 stuffed)
from rig.bounded import Bounded
from rig.graph import CLIENT, LOSE_ANSWER, LOSE_REQUEST, MB, RELAY, Item, Refusal, Tenant


def file_part(name, content, kind="application/pdf", more=""):
    return (f'Content-Type: {kind}\r\nContent-Disposition: attachment; filename="{name}"\r\n{more}'
            "Content-Transfer-Encoding: base64\r\n\r\n").encode() + base64.encodebytes(content).replace(b"\n", b"\r\n")


def scan(size, subject="scan"):
    content = random.Random(size).randbytes(size)
    return content, multipart(b"\r\nSee the scan.", file_part("scan.pdf", content), file_part("small.pdf", b"%PDF"),
                              subject=subject)


def refusing(step, *refusal, at=None):
    def fault(seen, count):
        if seen == step and at in (None, count):
            raise Refusal(*refusal)
    return fault


class GraphCheck(Bounded):
    KEY = []

    def setUp(self):
        super().setUp()
        self.tenant = Tenant(self)
        if not self.KEY:
            self.cli("oauth", "certificate")
            self.KEY += [(name, (self.folder / name).read_bytes()) for name in ("oauth.pem", "oauth.cer")]
        for name, content in self.KEY:
            (self.folder / name).write_bytes(content)
        self.tenant.upload_certificate(self.folder / "oauth.cer")
        self.endpoint = {"api_url": f"{self.tenant.url}/v1.0", "ca_file": "cert.pem"}

    def oauth(self, owner, **keys):
        keys = {"provider": "microsoft", "tenant": "example.com", "client_id": CLIENT, "certificate": "oauth.pem",
                "token_url": f"{self.tenant.url}/token", "ca_file": "cert.pem", **keys}
        return entry(f"{owner}.oauth", **keys).replace("[[", "[").replace("]]", "]")

    def out(self, oauth={}, **keys):
        return connector("out", preset="microsoft365-graph", user=RELAY, **self.endpoint, **keys) + self.oauth(
            "connector", **oauth)


class Envelope(GraphCheck):
    def test_each_recipient_of_the_attempt_gets_one_copy_and_nobody_else_any(self):
        partner = self.hop()
        self.serve(self.out(), connector("partner", partner, domains=["partner.example"]),
                   entry("group", address="team@example.com", members=["di@example.org", "BOB@example.org"]),
                   entry("rule", name="moved", recipient="old@example.org", redirect=["new@example.org"]),
                   '[sandbox]\nallow = ["example.org", "partner.example", "example.com"]')
        headers = ('Cc: "Lee, Zoë" <cy@example.org>, bob@example.org (again), team@example.com\r\n'
                   "cc: staff: ed@partner.example, old@example.org;, =?utf-8?q?eve=40example.net?=\r\n"
                   "Bcc: stale@example.net\r\nResent-To: eve@example.net\r\nSender: other@example.net\r\n")
        given = self.send("bob@example.org", "cy@example.org", "team@example.com", "ed@partner.example",
                          "old@example.org", "real@example.net", "hidden@example.org",
                          message=letter(headers=headers,
                                         to='"Bob <x@example.net>" <bob@example.org>, real@example.net'))
        self.drained()
        self.assertEqual([address.lower() for address in self.tenant.recipients() if address != "BOB@example.org"],
                         [f"{name}@example.org" for name in ("bob", "cy", "di", "hidden", "new")])
        self.assertEqual(len(self.tenant.recipients()), 5)
        first = next(item for item in self.tenant.handed_over if "cy@example.org" in item.recipients())
        self.assertEqual((first.addresses("to"), first.message["Cc"]),
                         (["bob@example.org"], '"Lee, Zoë" <cy@example.org>'))
        self.assertIn("real@example.net", first.message["X-Waypost-To"])
        self.assertEqual((first.message["From"], first.message["Reply-To"]), (RELAY, SENDER))
        self.assertIn("not yet a delivery", str(self.cli("why", given)))

    def test_a_bad_address_fails_alone_whether_or_not_graph_names_it(self):
        self.serve(self.out())
        good = [f"r{n}@example.org" for n in range(6)]
        self.send(*good[:3], "bad@example.org", "odd@example.org", *good[3:])
        self.assertEqual(outcomes(self.inbox(count=1)[0]),
                         {"bad@example.org": ("failed", "5.1.3"), "odd@example.org": ("failed", "5.1.3")})
        self.assertEqual(self.tenant.recipients(), good)

    def test_a_sender_uses_its_own_mailbox_where_that_is_allowed_and_possible(self):
        self.tenant.roles.update({"scan@example.org": {"Mail.Send"}, "ceo@example.org": set(),
                                  "x@example.net": {"Mail.Send"}})
        self.serve(self.out(send_as=["example.org"]), entry("domain", name="example.org", type="external-relay"))
        for author in "scan@example.org", "ceo@example.org", "nas@example.org", "nas@example.org", "x@example.net":
            self.send(sender=author, message=letter(author=f"Device <{author}>"))
            self.drained()
        self.stranger().send(sender="scan@example.org", message=letter(author="scan@example.org"))
        self.assertEqual([(item.mailbox, item.addresses("reply-to")) for item in self.tenant.wait(6)], [
            ("scan@example.org", []), *((RELAY, [author]) for author in (
                "ceo@example.org", "nas@example.org", "nas@example.org", "x@example.net", "scan@example.org"))])
        self.assertEqual(self.tenant.steps["send_mail"], 8)

    def test_a_report_is_from_the_mailbox(self):
        self.serve(self.out())
        self.send("bad@example.org", sender="nas@example.net")
        [report] = self.tenant.wait()
        self.assertEqual((report.addresses("from", "reply-to"), report.recipients()), ([RELAY], ["nas@example.net"]))
        self.assertEqual(outcomes(report.message), {"bad@example.org": ("failed", "5.1.3")})


class LargeMail(GraphCheck):
    def test_every_kind_of_part_arrives_and_413_is_the_signal(self):
        self.tenant.request_limit = 100_000
        self.serve(self.out())
        image, inner = random.Random(1).randbytes(60_000), multipart(b"\r\ninner", file_part("in.pdf", b"x")).replace(
            b"cut", b"inner")
        related = (b'Content-Type: multipart/related; boundary="rel"\r\n\r\n--rel\r\nContent-Type: text/html\r\n\r\n'
                   b'<img src="cid:logo">\r\n--rel\r\n'
                   + file_part("logo.png", image, "image/png",
                               "Content-ID: <logo>\r\n").replace(b"attachment", b"inline")
                   + b"\r\n--rel--\r\n")
        self.send(message=multipart(file_part("=?utf-8?q?Gr=C3=BC=C3=9Fe.pdf?=", image), related,
                                    file_part("empty", b""), b"Content-Type: message/rfc822\r\n\r\n" + inner,
                                    b'Content-Type: text/csv; name="a.csv"\r\n\r\n1,2'))
        [item] = self.tenant.wait()
        self.assertEqual([(file["name"], file["isInline"], content) for file, content in item.files], [
            ("Grüße.pdf", False, image), ("logo.png", True, image), ("empty", False, b""), ("part4.eml", False, inner),
            ("a.csv", False, b"1,2")])
        self.assertEqual([part.get_content_type() for part in item.message.walk()],
                         ["multipart/mixed", "multipart/related", "text/html"])

    def test_a_message_that_is_only_a_file(self):
        self.serve(self.out())
        content = random.Random(2).randbytes(3 * MB - 100)
        for message in multipart(file_part("a.pdf", content)), letter(body=b"")[:-2] + file_part("a.pdf", content):
            self.send(message=message)
            self.drained()
            item = self.tenant.handed_over.pop()
            self.assertEqual(([own for _, own in item.files], item.message.get_body().get_content().strip()),
                             ([content], ""))

    def test_signed_mail_goes_unchanged_or_not_at_all(self):
        self.serve(self.out())
        signature = file_part("smime.p7s", b"signature", "application/pkcs7-signature")
        small, large = (multipart(file_part("a", b"x" * size), signature, subtype="signed") for size in (MB, 4 * MB))
        self.send(message=small)
        self.assertTrue(self.tenant.wait()[0].mime.endswith(small.partition(b"\r\n\r\n")[2]))
        self.send(message=large)
        [report] = self.inbox(count=1)
        self.assertEqual(outcomes(report), {"bob@example.org": ("failed", "5.3.4")})
        self.assertIn("signed or encrypted", self.cause("bob@example.org", "failed")["explanation"])

    def test_each_step_may_fail_in_each_way_and_no_draft_stays(self):
        content, message = scan(3 * MB + 1000)
        self.serve(self.out(), FAST_RETRY)

        def expire():
            self.tenant.tokens.clear()

        for step in "draft", "session", "put", "attach", "send":
            for way in (500, "InternalServerError"), (429, "Throttled", "", "0.05"), LOSE_REQUEST, LOSE_ANSWER, expire:
                def fault(seen, count):
                    if (seen, count) == (step, 1):
                        return (refusing(step, *way)(seen, count) if isinstance(way, tuple)
                                else way() if way is expire else way)

                self.tenant.steps.clear()
                self.tenant.handed_over.clear()
                self.tenant.fault = fault
                self.send(message=message)
                self.drained()
                self.assertEqual([[own for _, own in item.files] for item in self.tenant.handed_over],
                                 [[content, b"%PDF"]], (step, way))
                self.assertEqual(self.tenant.folder("drafts"), [], (step, way))
                self.tenant.items.clear()
            self.stop()  # the limits of a mailbox are counted in memory
            self.serve()

    def test_a_kill_at_each_step_loses_nothing_and_leaves_no_draft(self):
        content, message = scan(3 * MB + 1000)
        self.serve(self.out())
        for step in "draft", "session", "put", "attach", "send":
            reached, killed = threading.Event(), threading.Event()
            self.tenant.fault = lambda seen, _: (seen == step and not reached.is_set()
                                                 and (reached.set() or killed.wait()))
            self.tenant.handed_over.clear()
            self.send(message=message)
            self.assertTrue(reached.wait(10))
            self.stop(signal.SIGKILL)
            killed.set()
            eventually(lambda: not self.tenant.active[RELAY], "the request is over")
            self.serve()
            self.drained()
            self.assertEqual(self.tenant.handed_over[-1].files[0][1], content, step)
            eventually(lambda: not self.tenant.folder("drafts") and not list(self.folder.glob("data/graph-drafts/*/*")),
                       f"no draft after a kill at {step}")

    def test_without_the_permission_for_drafts_only_large_mail_waits(self):
        self.tenant.roles[RELAY] = {"Mail.Send"}
        self.serve(self.out(), NO_RETRY)
        self.assertIn("Mail.ReadWrite", self.cause(self.send(message=scan(4 * MB)[1]), "remote_deferred")["advice"])
        self.send()
        self.tenant.wait()
        self.assertRegex(str(self.findings()),
                         "'warning', 'detail': \"?'?out would take only small mail.*Mail.ReadWrite")


class Limits(GraphCheck):
    def test_four_requests_at_once_however_many_connections_are_allowed(self):
        self.tenant.delay = 0.1
        self.serve(self.out(max_connections=20))
        self.cli("queue", "suspend", "out")
        for _ in range(24):
            self.send()
        self.cli("queue", "resume", "out")
        self.tenant.wait(24)
        self.assertEqual(self.tenant.most_active, 4)

    def test_retry_after_is_a_pace_and_not_a_failure(self):
        self.tenant.fault = refusing("send_mail", 429, "ApplicationThrottled", "Over its limit.", "2.5", at=1)
        self.serve(self.out(), NO_RETRY)
        self.assertIn("ApplicationThrottled", self.cause(self.send(), "paced")["explanation"])
        self.assertTrue(self.status_report()["healthy"])
        self.tenant.wait()

    def test_a_mailbox_sends_thirty_messages_a_minute_whatever_the_connector_allows(self):
        self.serve(self.out(message_rate="none"))
        for _ in range(32):
            self.send()
        self.assertIn("30 messages", self.queue("out", cause="paced", message_count=2)["last_error"])

    def test_an_error_of_the_account_holds_the_queue_and_is_explained(self):
        self.serve(self.out(), NO_RETRY)
        given = self.send()
        self.tenant.wait()
        for refusal, cause, advice in (((403, "ErrorAccessDenied"), "auth_failed", "Mail.Send"),
                                       ((404, "MailboxNotEnabledForRESTAPI"), "auth_failed", "shared mailbox"),
                                       ((403, "ErrorQuotaExceeded"), "remote_deferred", "mailbox is full"),
                                       ((503, "ServiceUnavailable"), "remote_deferred", "Service health")):
            self.tenant.fault = refusing("send_mail", *refusal)
            given = self.send()
            self.assertIn(advice, self.cause(given, cause)["advice"])
            self.tenant.fault = lambda *_: None
            self.cli("queue", "retry", "out")
            self.drained()
        self.assertEqual((len(self.tenant.handed_over), self.inbox()), (5, []))

    def test_its_own_sent_items_are_removed_and_no_others(self):
        for number in range(4):
            self.tenant.keep(Item(RELAY, letter(f"by hand {number}"), "sentitems", sent="2020-01-01"))
        self.serve(self.out(keep_sent="1s"))
        for _ in range(7):
            self.send()
        self.tenant.wait(7)
        eventually(lambda: len(self.tenant.folder("sentitems")) == 4, "Sent Items is emptied")
        self.assertTrue(all(b"by hand" in item.mime for item in self.tenant.folder("sentitems")))


class Login(GraphCheck):
    def test_doctor_sends_nothing_and_explains_what_entra_says(self):
        self.configure(self.out())
        self.assertIn("out would take mail", str(self.findings()))
        self.configure(self.out({"client_id": "other"}))
        self.assertIn("not its Object ID", str(self.findings()))
        self.tenant.certificates.clear()
        self.configure(self.out())
        self.assertIn("Upload it under Certificates", str(self.findings()))
        self.assertEqual(self.tenant.items, {})

    def test_the_key_may_be_in_a_pfx_file_with_a_password(self):
        subprocess.run("openssl pkcs12 -export -in oauth.pem -out app.pfx -passout pass:hush".split(), cwd=self.folder,
                       check=True)
        self.configure(self.out({"certificate": "app.pfx"}))
        self.assertIn("key_password_file", self.run_cli("config", "check").stderr)
        self.configure(self.out({"certificate": "app.pfx", "key_password": "wrong"}))
        self.assertIn("the password is wrong", self.run_cli("config", "check").stderr)
        self.serve(self.out({"certificate": "app.pfx", "key_password": "hush"}))
        self.send()
        self.tenant.wait()

    def test_the_command_replaces_no_key(self):
        self.assertIn("exists", self.run_cli("oauth", "certificate").stderr)
        made = self.cli("oauth", "certificate", "--key", self.folder / "new.pem")
        self.assertEqual((self.folder / "new.pem").stat().st_mode & 0o777, 0o600)
        self.assertNotIn("PRIVATE", open(made["certificate"]).read())


class Directory(GraphCheck):
    def setUp(self):
        super().setUp()
        self.changes = self.tenant.changes
        self.changes["users"] += [{"id": f"u{n}", "mail": f"user{n}@example.org", "proxyAddresses": [
            f"SMTP:user{n}@example.org", f"smtp:alias{n}@example.org", f"SIP:sip{n}@example.org"]} for n in range(5)]
        self.changes["contacts"] += [{"id": "c", "mail": "friend@example.net"}]
        self.changes["groups"] += [{"id": "g", "mail": "team@example.org",
                                    "members@delta": [{"id": "u0"}, {"id": "inner"}]},
                                   {"id": "inner", "mail": None, "members@delta": [{"id": "u1"}, {"id": "g"}]},
                                   {"id": "g", "members@delta": [{"id": "c"}]}]

    def start(self, *more, **keys):
        return self.relay(entry("domain", name="example.org"), *more,
                          entry("directory", name="entra", preset="entra", refresh="1s", **self.endpoint, **keys)
                          + self.oauth("directory"))

    def rcpt(self, name):
        client = self.stranger()
        client.expect("MAIL FROM:<>", "250")
        return client.say(f"RCPT TO:<{name}@example.org>")[:3]

    def comes(self, name, code):
        eventually(lambda: self.rcpt(name) == code, f"{name} gets {code}")

    def test_it_pages_follows_changes_and_starts_over_when_told(self):
        hop = self.start(entry("rule", name="team", sender_in="team@example.org", tag_subject="[team]"))
        self.comes("alias4", "250")
        self.assertEqual([self.rcpt(name) for name in ("USER0+x", "team", "sip0", "nobody")],
                         ["250", "250", "550", "550"])
        self.send("team@example.org", sender="alias1@example.org")
        self.assertEqual((hop.wait()[0].recipients, hop.subjects()), (["team@example.org"], ["[team] hello"]))
        self.changes["users"] += [{"id": "u4", "@removed": {"reason": "changed"}}, {"id": "u3", "jobTitle": "Cook"}]
        self.comes("alias4", "550")
        self.assertEqual(self.rcpt("alias3"), "250")
        self.tenant.oldest_delta = 100
        self.changes["users"][:] = [{"id": "u9", "mail": "user9@example.org"}]
        self.comes("user9", "250")
        self.assertEqual(self.rcpt("user0"), "550")

    def test_groups_are_expanded_if_asked(self):
        hop = self.start(resolve=True)
        self.comes("team", "250")
        self.send("team@example.org")
        self.drained()
        self.assertEqual(hop.recipients(), ["friend@example.net", "user0@example.org", "user1@example.org"])

    def test_the_last_good_copy_serves_through_an_outage_and_a_restart(self):
        self.tenant.fault = refusing("delta", 403, "Authorization_RequestDenied")
        self.start()
        self.assertEqual(self.rcpt("user0"), "451")
        self.assertIn("User.Read.All", str(self.findings()))
        self.tenant.fault = lambda *_: None
        self.comes("user0", "250")
        self.tenant.oldest_delta = 100

        def second_page_fails(step, count):
            if step == "delta" and count % 3 == 0:
                raise Refusal(500)

        self.tenant.steps.clear()
        self.tenant.fault = second_page_fails
        self.stop(signal.SIGKILL)
        self.serve()
        [problem] = eventually(lambda: self.problems("directory_unavailable"), "status knows")
        self.assertEqual((problem["critical"], self.rcpt("alias4"), self.rcpt("nobody")), (False, "250", "550"))


class Recipe(GraphCheck):
    def init(self, *words):
        return self.run_cli("init", "microsoft365", "--force", "--data-dir", "data", "--hostname", "relay.example.com",
                            "--listen", f"127.0.0.1:{self.port}", "--domain", "example.com", *words)

    def start(self, *words):
        for name, _ in self.KEY:
            (self.folder / name).unlink()
        done = self.init("--user", RELAY, "--client-id", CLIENT, *words)
        self.tenant.upload_certificate(self.folder / re.search(r"upload (\S+)\.\n", done.stdout)[1])
        text = self.config.read_text().replace("127.0.0.0/8", "127.0.0.1").replace("aliases_file", "# aliases_file")
        text = text.replace('-graph"\n', f'-graph"\napi_url = "{self.tenant.url}/v1.0"\nca_file = "cert.pem"\n')
        text = text.replace('"microsoft"\n',
                            f'"microsoft"\ntoken_url = "{self.tenant.url}/token"\nca_file = "cert.pem"\n')
        self.config.write_text(re.sub("(?m)^run_as.*", "", text) + f'[dns]\nservers = ["127.0.0.1:{self.dns.port}"]\n')
        self.serve()

    def test_from_init_to_a_scan_of_20_mb_for_600_recipients(self):
        def fault(step, count):
            if step == "put" and count % 5 == 0:
                self.tenant.tokens.clear()
                raise Refusal(429, "ApplicationThrottled", "", "0.2")

        self.start("--devices", "printers=127.0.0.2,127.0.0.3")
        self.assertEqual([each for each in self.findings() if each["verdict"] == "failed"], [])
        self.tenant.fault = fault
        content, message = scan(20 * MB)
        staff = sorted(f"r{number}@example.com" for number in range(600))
        printer = self.stranger()
        printer.expect("MAIL FROM:<scanner@example.com>", "250")
        printer.expect("RCPT TO:<bob@example.org>", "550 5.7.1")
        printer.expect("RSET", "250")
        with self.bounded(megabytes=40):
            printer.envelope(*staff, sender="scanner@example.com")
            printer.expect(stuffed(message), "250")
            items = self.tenant.wait(2, timeout=60)
            self.assertEqual(self.tenant.recipients(), staff)
        self.assertEqual([[own for _, own in item.files] for item in items], [[content, b"%PDF"]] * 2)
        self.assertEqual([item.message.get_body().get_content() for item in items], ["See the scan."] * 2)
        self.assertEqual(self.tenant.folder("drafts"), [])

    def test_outside_mail_waits_at_its_limit_while_inside_mail_goes_on(self):
        self.start("--outside-limit", "3")
        self.send(*(f"r{number}@example.org" for number in range(5)))
        self.queue("outside", cause="paced")
        self.send("cy@example.com")
        self.tenant.wait(2)
        self.assertEqual(len(self.tenant.recipients()), 4)

    def test_only_202_counts_as_handed_over(self):
        self.start()
        self.tenant.fault = refusing("send_mail", 200, "", "")
        self.send()
        self.assertIn("where Graph answers 202", self.queue("outside", status="retry")["last_error"])

    def test_mail_for_both_sides_stays_whole(self):
        self.start()
        self.send("cy@example.com", "bob@example.org", message=letter(to="cy@example.com, bob@example.org"))
        self.drained()
        [item] = self.tenant.wait(1)
        self.assertRegex(item.message["To"], "cy@example.com.*bob@example.org")

    def test_a_slip_in_an_option_is_named(self):
        login = {"--user": RELAY, "--client-id": CLIENT}
        for flag, value in ("--user", "relay"), ("--client-id", "abc"), ("--devices", "scanner"), ("--alerts", "nope"):
            self.assertIn(f"waypost: {flag} ", self.init(*sum((login | {flag: value}).items(), ())).stderr)

    def test_the_answers_choose_the_way_and_each_way_is_valid(self):
        (self.folder / "password").write_text("hush")
        login = "--user", RELAY, "--client-id", CLIENT
        for words, preset, step in ((login, "microsoft365-graph", "Application Mail.Send"),
                                    (("--port-25", "--host", "mx.example.net"), "microsoft365-connector",
                                     "New-Inbound"),
                                    (("--high-volume", "--internal-only", *login), "microsoft365-hve", "High Volume"),
                                    (("--high-volume", "--user", "acs"), "azure-communication", "Azure"),
                                    (("--way", "smtp", *login), "microsoft365", "SMTP.SendAsApp")):
            self.assertIn(step, self.init(*words).stdout)
            self.assertEqual({each["preset"] for each in self.cli("config", "show")["connector"]}, {preset})
            self.assertEqual(self.run_cli("config", "check").returncode, 0, words)
        self.assertRegex(self.init().stderr, "needs --user, --client-id.*New registration")

    def test_at_a_terminal_it_asks(self):
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        os.write(keyboard, f"example.com\ny\n\n\n\n {RELAY}\n{CLIENT}\nnas=10.0.0.7\n\n".encode())
        done = subprocess.run([*self.command, "init", "microsoft365", "--data-dir", "data"], stdin=terminal, text=True,
                              capture_output=True, timeout=30)
        self.assertIn("port 25?", done.stderr)
        shown = self.cli("config", "show")
        self.assertEqual(([each["user"] for each in shown["connector"]], shown["client"][0]["name"]), ([RELAY], "nas"))


class OtherProviders(Check):
    def test_mail_beyond_a_quota_overflows_until_that_connector_is_full_too(self):
        first, second = self.hop(), self.hop()
        self.serve(connector("first", first, recipient_rate="3/1h", overflow="second"),
                   connector("second", second, cost=2, message_rate="2/1h", max_message_size="10KB"))
        self.send(*(f"r{number}@example.org" for number in range(5)))
        self.drained()
        self.assertEqual((len(first.recipients()), len(second.recipients())), (3, 2))
        large = self.send(message=letter(body=b"text\r\n" * 3000))
        self.assertIn("too large for second", self.message(large, status="retry")["last_error"])
        self.tracked(self.send(), "REDIRECT", "overflows to connector second")
        second.wait(2)
        self.assertIn("connector second has reached", self.cause(self.send(), "paced")["explanation"])

    def test_slips_with_presets_and_overflows_are_named(self):
        login = {"user": RELAY, "password": "hush"}
        for section, complaint in ((connector("out", preset="microsoft365-hve", **login), "your own domains"),
                                   (connector("out", preset="microsoft365-graph", **login), "takes no password"),
                                   (connector("out", send_as="*"), "needs preset"),
                                   (connector("out", message_rate="1/1h", overflow="gone"), "is no connector"),
                                   (connector("out", message_rate="1/1h", overflow="out"), "has an overflow itself")):
            self.configure(section)
            self.assertIn(complaint, self.run_cli("config", "check").stderr)

    def test_doctor_warns_of_a_password_for_microsoft(self):
        self.configure(connector("out", preset="microsoft365", user=RELAY, password="hush"))
        self.assertIn("logs in with a password", str(self.findings()))

    def test_ses_gets_one_signature_that_outlasts_its_changes_and_its_throttle_is_a_pace(self):
        replies = ["454 Throttling failure: Maximum sending rate exceeded."]
        hop = self.hop(tls=self.certificate(), extensions=["AUTH PLAIN"], script=lambda step, *_: (
            "235 OK" if step == "AUTH" else replies.pop() if step == "." and replies else None))
        keys = []
        for selector, kind in ("e", "ed25519"), ("r", "rsa"):
            self.cli("dkim", "generate", "example.com", "--selector", selector, "--key", self.folder / selector,
                     "--type", kind)
            keys.append(entry("dkim", domain="example.com", selector=selector, key=selector))
        self.serve(connector("out", hop, preset="ses", user="key", password="hush", ca_file="cert.pem"),
                   NO_RETRY, *keys)
        self.send(message=letter(headers="DKIM-Signature: v=1; d=device.example\r\n"))
        [signature] = parse(hop.wait()[0].data).get_all("DKIM-Signature")
        self.assertIn("rsa-sha256", signature)
        self.assertNotRegex(signature, "[=:]\\s*(date|message-id)")
        self.assertEqual((replies, self.queue("out")["retry_count"]), ([], 0))

    def test_pfx_and_der_serve_wherever_a_certificate_does(self):
        hop = self.hop(tls=self.certificate())
        for command in ("pkcs12 -export -in cert.pem -inkey key.pem -out relay.pfx -passout pass:",
                        "x509 -in cert.pem -outform der -out cert.cer"):
            subprocess.run(["openssl", *command.split()], cwd=self.folder, check=True)
        self.serve('[tls]\ncertificate = "relay.pfx"', connector("out", hop, tls="verify", ca_file="cert.cer"))
        client = self.client()
        client.starttls(self.folder / "cert.pem")
        client.expect("EHLO client.example.net", "250")
        client.send()
        hop.wait()
